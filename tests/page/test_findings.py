"""The page says what is wrong, what to do, and how old its figures are."""

import re
from random import Random

import numpy as np
import pytest
from msgspec.structs import replace
from playwright.sync_api import expect
from sklearn.metrics import roc_auc_score

from monitor.status import SourceStatus
from monitor.timespan import MINUTE
from tests.page.looking import greens
from tests.support.rig import Rig, micros
from tests.support.traffic import apart, in_time_order, joined

pytestmark = pytest.mark.xdist_group("browser")


def post(site, later, **source):
    status = site.rig.status()
    site.holder.post(
        replace(status, source=SourceStatus(**source), taken_at=status.taken_at + later)
    )


def test_each_trouble_has_its_alert_s_name_and_a_next_step_and_the_critical_come_first(
    serve, visit
):
    rng = Random(1)
    events = joined(rng, 9000, 0.2, model="inverted", country="DE")
    events += joined(rng, 9000, 0.9, model="split", country="DE")
    events += joined(rng, 900, 0.5, 0.5, 10, model="split", country="LI")
    unlabelled = joined(rng, 9000, 0.85, model="unlabelled", country="DE")
    events += apart(unlabelled, lambda pair: 5 if pair["time"] < 6000 else None)
    page = visit(serve(Rig(wait="1m", segments=["country"])).feed(in_time_order(events)).url)
    expect(page.locator("#models bdi")).to_have_text(["inverted", "unlabelled", "split"])
    expect(page.locator("#models .loud")).to_have_text(["firing", "blind"])
    expect(page).to_have_title("(2 firing) auc-monitor")
    for model, said in {
        "inverted": "wrong way.*flipped labels.*ModelInverted, critical",
        "unlabelled": "no label since.*Restart the job.*ModelLabelsStopped, critical",
        "split": "country=LI.*Look there.*ModelSliceNoBetterThanRandom, warning",
    }.items():
        page.locator("#models").get_by_text(model, exact=True).first.click()
        expect(page.locator("#verdict .finding")).to_have_text([re.compile(said)])


def test_when_all_segments_break_alike_none_is_singled_out(serve, visit):
    rng = Random(2)
    pairs = joined(rng, 20_000, 0.9) + joined(rng, 2500, 0.7, 20_000)
    events = [pair | {"country": rng.choices("ABCD", [6, 2, 1, 1])[0]} for pair in pairs]
    site = serve(Rig(segments=["country"])).feed(events, step=5000)
    assert site.rig.stream(segment="country=A").drop.state == "firing"
    page = visit(site.url)
    expect(page.locator("#verdict")).to_contain_text("No one version or segment carries the drop")
    expect(page.locator("#verdict")).not_to_contain_text("country=")
    segments = page.locator("#tables .card", has=page.get_by_role("heading", name="Segments"))
    expect(segments).to_contain_text("down with the total")
    expect(segments.locator(".loud")).to_have_count(0)


def test_it_says_when_it_really_told_and_otherwise_would_have(serve, visit):
    rng, levels = Random(3), [0.9, 0.6, 0.92, 0.92, 0.6]
    events = [pair for n, auc in enumerate(levels) for pair in joined(rng, 3000, auc, 3000 * n)]
    site = serve(Rig(alerts={"baseline": 0.9})).feed(events)
    site.rig.engine.note_told(micros(86_400))
    site.rig.restart().engine.note_told(micros(90_000))
    page = visit(site.feed([]).url)
    drops = page.locator("#tables tr", has_text="AUC drop").locator("[data-heading=told]")
    expect(drops).to_have_text(["2023-11-15 22:13", re.compile("^would have told 2023-11-14 23:")])


def test_the_figures_have_one_age_whatever_holds_them_up(serve, visit):
    site = serve(Rig(alerts={"baseline": 0.85})).feed(joined(Random(4), 1000, 0.85))
    post(site, 3 * MINUTE, ready=True, clock_lag=0, lateness={"scored": 4 * MINUTE})
    page, age = visit(site.url), "2023-11-14 22:29:59 UTC, 3 min ago"
    for place in ("#as-of", "#notices", "#pipeline"):
        expect(page.locator(place)).to_contain_text(age)
    expect(page.locator("#notices")).to_contain_text("Counting waits 4 min")
    assert greens(page, "#verdict")

    post(site, 3 * MINUTE, ready=False)
    expect(page.locator("#notices")).to_contain_text(re.compile(f"Catching up.*{age}"))
    assert not greens(page)
    site.close()
    expect(page.locator("#notices")).to_contain_text(re.compile(f"does not answer.*{age}"))


def test_the_demo_says_that_its_clock_is_simulated(serve, visit):
    site = serve(Rig()).feed(joined(Random(5), 100, 0.85))
    post(site, 0, ready=True, simulated=True)
    expect(visit(site.url).locator("#as-of")).to_have_text(re.compile("simulated clock.* UTC$"))


def test_old_rejects_are_dated_and_leave_the_top_of_the_page(serve, visit):
    rng = Random(6)
    events = joined(rng, 600, 0.85)
    events[::2] = [pair | {"score": "oops"} for pair in events[::2]]
    site = serve(Rig()).feed(events, step=100)
    page = visit(site.url)
    expect(page.locator("#notices")).to_contain_text("AUCMonitorRejects")
    site.feed(joined(rng, 3000, 0.85, 600))
    expect(page.locator("#notices")).to_be_empty()
    expect(page.locator("#pipeline")).to_contain_text("(bad_score), the last at 2023-11-14 22:23")


def test_with_a_class_chosen_the_versions_show_its_auc(serve, visit):
    rng, classes = np.random.default_rng(7), ["a", "b", "constructor"]
    labels = rng.integers(3, size=1200)
    scores = rng.normal(size=(1200, 3)) + np.eye(3)[labels] * [0.5, 1.5, 2.5]
    events = [
        {"time": n, "label": classes[label], "score": scores[n].tolist(), "version": n % 2}
        for n, label in enumerate(labels)
    ]
    page = visit(serve(Rig(classes=classes)).feed(events).url)
    for column, name in enumerate(classes):
        page.locator("#classes").get_by_text(name, exact=True).click()
        areas = [roc_auc_score(labels[v::2] == column, scores[v::2, column]) for v in (0, 1)]
        cells = page.locator(f"#tables td[data-heading='AUC of {name}']")
        expect(cells).to_have_text([f"{auc:.3f}" for auc in areas])
