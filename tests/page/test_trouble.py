"""The live page must not look well when all is not, nor show one thing under another's name."""

import re
from random import Random

import numpy as np
import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from monitor.status import SourceStatus
from tests.page.looking import datasets, greens, overflowing, scrolls_sideways
from tests.support.rig import START, Rig
from tests.support.traffic import apart, in_time_order, joined

pytestmark = pytest.mark.xdist_group("browser")


def test_a_firing_early_look_is_opened_and_the_headline_follows_the_choice(serve, visit):
    rng = Random(1)
    events = apart(joined(rng, 4000, 0.9) + joined(rng, 2000, 0.6, 4000), lambda _: 5)
    site = serve(Rig(wait=["1m", "1h"], windows=[500, 2000], alerts={"baseline": 0.9})).feed(events)
    page = visit(site.url)
    expect(page.locator("#windows [aria-current=true]")).to_have_text("last 500 pairs, wait 1m")
    assert "alert firing" in dict(datasets(page, "history"))
    for wait, place, size in [("1m", 0, "500"), ("1h", 0, "500"), ("1h", 1, "2,000")]:
        page.locator("#windows").get_by_text(name := f"last {size} pairs, wait {wait}").click()
        auc = site.rig.figures(place, wait=wait).auc
        expect(page.locator(".figure")).to_contain_text(name)
        expect(page.locator(".figure strong")).to_have_text(f"{auc:.3f}")
        expect(page.locator(".summary")).to_contain_text(re.compile(f"{auc:.0%} .* down 0.[23]"))


def test_a_firing_class_is_opened(serve, visit):
    rng, classes = np.random.default_rng(2), ["a", "b", "c"]
    labels = rng.integers(3, size=5000)
    scores = rng.normal(size=(5000, 3)) + 1.8 * np.eye(3)[labels]
    scores[3000:, 2] = rng.normal(size=2000)
    events = [
        {"time": n, "label": classes[label], "score": scores[n].tolist()}
        for n, label in enumerate(labels)
    ]
    rig = Rig(classes=classes, windows=[1000], alerts={"baseline": [0.89] * 3})
    page = visit(serve(rig).feed(events).url)
    expect(page.locator("#classes [aria-current=true]")).to_have_text("c")
    expect(page.locator(".figure")).to_contain_text(f"class c {rig.figures().classes['c'].auc:.3f}")


def test_only_a_model_with_nothing_wrong_is_green_and_the_header_counts_the_rest(serve, visit):
    rng = Random(3)
    events = joined(rng, 500, 0.9, model="silent", country="DE")
    for name, auc in {"fine": 0.9, "inverted": 0.2}.items():
        events += joined(rng, 500, auc, start=9500, model=name)
    events += joined(rng, 9000, 0.9, start=1000, model="split", country="DE")
    events += joined(rng, 6000, 0.9, start=1000.5, model="split", country="BR")
    events += joined(rng, 750, 0.6, start=7000.5, step=4, model="split", country="BR")
    late = joined(rng, 3000, 0.9, start=7000, model="late", country="DE")
    events += apart(late, lambda pair: 90 if pair["time"] % 3 else 5)
    given = {"alerts": {"baseline": 0.8}}
    models = dict.fromkeys(["fine", "split", "silent", "late"], given)
    page = visit(
        serve(Rig(wait="1m", segments=["country"], models=models)).feed(in_time_order(events)).url
    )
    expect(page.locator("#tally")).to_have_text(
        "5 models, 1 firing, 1 blind, 1 silent, 1 with a warning"
    )
    said = {
        "inverted": r"wrong way: its AUC is at most 0\.2",
        "split": r"for country=BR dropped from 0\.[89]\d+ to 0\.[56]",
        "silent": "no prediction for 1?[0-9]+[mh]",
        "late": "% of the labels of late missed the wait",
    }
    for name, warning in said.items():
        page.locator("#models").get_by_text(name, exact=True).first.click()
        expect(page.locator("#verdict")).to_contain_text(re.compile(warning))
        expect(page.locator("#model")).to_be_visible()
        assert not greens(page, "#verdict") + greens(page, "#models [aria-current=true]")
        assert name == "split" or not greens(page, "#tables")
    assert greens(page, "#models")[0] == "healthy"


def test_label_drift_has_its_own_name(serve, visit):
    pairs = joined(Random(4), 30_000, 0.85)
    events = apart(pairs, lambda pair: None if pair["time"] > 24_000 and pair["label"] else 5)
    page = visit(serve(Rig(wait="1m")).feed(events, step=10_000).url)
    expect(page.locator("#tables")).to_contain_text("Label drift")
    expect(page.locator("#tables")).not_to_contain_text("Score drift")
    assert not greens(page, "#verdict")


def test_the_line_is_broken_by_a_pause_and_ends_with_the_last_pair(serve, visit):
    rng = Random(9)
    events = joined(rng, 3000, 0.85) + joined(rng, 3000, 0.85, start=9000)
    page = visit(serve(Rig()).feed(events, until=50_000, step=100).url)
    expect(page.locator("#history-note")).to_contain_text("The line ends at")
    time, auc = dict(datasets(page, "history"))["AUC"].T
    assert time[np.isnan(auc)] - START == pytest.approx([3000], abs=120)
    assert time[-1] - START == pytest.approx(12_000, abs=120)


def test_a_link_to_what_is_not_there_says_so(serve, visit):
    site = serve(Rig()).feed(joined(Random(5), 100, 0.8, model="fraud"))
    page = visit(f"{site.url}#model=frawd")
    expect(page.locator("#notices")).to_have_text('There is no model named "frawd".')
    expect(page.locator("#verdict")).to_be_hidden()
    page.locator("#models a").click()
    expect(page.locator("#roc")).to_be_visible()
    page.goto(f"{site.url}#model=fraud&window=7d")
    expect(page.locator("#notices")).to_contain_text('no window "last 7d"')


def test_a_click_while_the_monitor_is_down_shows_no_other_model_s_figures(serve, visit):
    rng = Random(6)
    events = joined(rng, 300, 0.7, model="one") + joined(rng, 300, 0.9, model="two")
    site = serve(Rig()).feed(in_time_order(events))
    page = visit(site.url)
    expect(page.locator("#roc")).to_be_visible()
    site.close()
    page.locator("#models").get_by_text("two").click()
    expect(page.locator("#notices")).to_contain_text("The monitor does not answer")
    expect(page.locator("h2")).to_have_text("two")
    expect(page.locator(".figure strong")).to_have_text(f"{site.rig.figures(model='two').auc:.3f}")
    expect(page.locator("#model")).to_be_hidden()
    expect(page.locator("#pipeline")).not_to_contain_text("predictions")
    assert not greens(page)


@pytest.mark.parametrize(
    ("trouble", "cause"),
    [
        ("KafkaTimeoutError: Unable to bootstrap from ['a:9092']", ""),
        ("no broker answers: KafkaConnectionError: [Errno 111]", ": no broker answers"),
    ],
)
def test_figures_frozen_by_an_outage_say_their_age(trouble, cause, serve, visit):
    site = serve(Rig()).feed(joined(Random(7), 100, 0.85))
    source = SourceStatus(ready=False, reachable=False, trouble=trouble, clock_lag=720_000_000)
    status = site.rig.status()
    site.holder.post(replace(status, source=source, taken_at=status.taken_at + 720_000_000))
    page = visit(site.url)
    expect(page.locator("#notices")).to_have_text(
        f"Cannot read from Kafka{cause}. These figures are of 2023-11-14 22:14:59 UTC, 12 min ago."
    )
    expect(page.locator("#as-of")).to_have_text("Figures as of 2023-11-14 22:14:59 UTC, 12 min ago")
    expect(page.locator("#pipeline")).to_contain_text(trouble)
    assert not greens(page)


@pytest.mark.parametrize("width", [360, 780, 1000, 1400])
def test_long_version_names_fit(width, serve, visit):
    rng, names = Random(8), [f"sha256:{digit * 64}" for digit in "ab"]
    events = joined(rng, 2000, 0.9, version=names[0]) + joined(rng, 2000, 0.6, version=names[1])
    events += joined(rng, 50, 0.8, start=1950, model="other")
    site = serve(Rig(alerts={"baseline": 0.9})).feed(in_time_order(events))
    page = visit(site.url, width=width)
    expect(page.locator("#tables")).to_contain_text(f"against {names[0]}")
    assert not scrolls_sideways(page)
    assert not overflowing(page)
