"""The page and the report of a replay, in Chromium and Firefox."""

from random import Random

import numpy as np
import pytest
from msgspec.structs import replace
from playwright.sync_api import expect
from sklearn.metrics import roc_auc_score

from monitor.status import SourceStatus
from tests.page.looking import datasets, scrolls_sideways, write_csv
from tests.servers.process import wait_for
from tests.support.rig import START, Rig
from tests.support.traffic import apart, in_time_order, joined

pytestmark = pytest.mark.xdist_group("browser")

CHARTS = ["history", "roc", "precision", "calibration", "scores"]
HOSTILE = ["</script><img src=x onerror=alert(1)>", "<!--<script>", "a&b=#c \"'$style", "W" * 100]


def roc_area(page):
    x, y = datasets(page, "roc")[0][1].T
    return np.trapezoid(y, x)


def auc_of(pairs):
    return roc_auc_score([p["label"] for p in pairs], [p["score"] for p in pairs])


def as_probabilities(pairs):
    return [pair | {"score": float(1 / (1 + np.exp(-pair["score"])))} for pair in pairs]


def test_the_page_follows_a_model_from_nothing_to_an_alert(serve, visit):
    rng = Random(1)
    pairs = joined(rng, 4000, 0.9, country="DE") + joined(rng, 2000, 0.7, 4000, country="DE")
    events = apart(as_probabilities(pairs), lambda _: 5)
    site = serve(Rig(wait="10m", windows=[1000], segments=["country"], alerts={"baseline": 0.9}))
    page = visit(site.url)
    expect(page.locator("#notices")).to_contain_text("waiting for the first prediction")

    site.feed(events[:235], until=120)
    expect(page.locator(".summary")).to_have_text(
        "No AUC yet: 120 predictions are waiting; the first is counted in 8m."
    )
    expect(page.locator("#roc")).to_be_hidden()

    site.feed(events[235:], until=6600)
    expect(page.locator(".figure strong")).to_have_text(f"{auc_of(pairs[-1000:]):.3f}")
    expect(page).to_have_title("(1 firing) auc-monitor")
    expect(page.locator("#tables")).to_contain_text("country=DE")
    for chart in CHARTS:
        expect(page.locator(f"#{chart}")).to_be_visible()
    assert roc_area(page) == pytest.approx(auc_of(pairs[-1000:]), abs=0.003)
    drawn = dict(datasets(page, "history"))
    assert {"AUC", "95% interval", "baseline", "usual range"} <= drawn.keys()
    assert 4000 < drawn["alert firing"][0, 0] - START < 5500


def test_trouble_with_kafka_or_the_monitor_is_not_hidden(serve, visit):
    site = serve(Rig()).feed(joined(Random(2), 100, 0.8))
    source = SourceStatus(ready=False, reachable=False, trouble="no broker answers")
    site.holder.post(replace(site.rig.status(), source=source))
    page = visit(site.url)
    expect(page.locator("#notices")).to_contain_text("no broker answers")
    expect(page.locator(".summary")).to_be_visible()
    site.close()
    expect(page.locator("#notices")).to_contain_text("The monitor does not answer")
    expect(page.locator(".summary")).to_be_visible()


@pytest.mark.parametrize("live", [True, False], ids=["live", "report"])
def test_hostile_names_stay_text_and_fit_a_phone(live, serve, visit, cli, tmp_path):
    rng = Random(3)
    events = in_time_order(
        event
        for name in HOSTILE
        for event in joined(rng, 100, 0.8, model=name, version=name, country=name)
    )
    if live:
        url = serve(Rig(segments=["country"])).feed(events).url
    else:
        file = write_csv(tmp_path / "<b>.csv", events, list(events[0]))
        flags = "--segment", "country", "--time-format", "epoch"
        cli("replay", file, *flags, "--html", tmp_path / "report.html")
        url = (tmp_path / "report.html").as_uri()
    page = visit(url, width=360)
    for name in HOSTILE:
        page.locator("#models").get_by_text(name, exact=True).click()
        expect(page.locator("h2")).to_have_text(name)
        expect(page.locator("td bdi")).to_have_text([name, f"country={name}"])
        assert not scrolls_sideways(page)
    assert page.locator("img, b").count() == 0
    page.reload()
    expect(page.locator("h2")).to_have_text(HOSTILE[-1])


def test_the_policy_stops_a_script_that_is_not_the_page_s_own(serve, browser):
    with browser.new_page() as page:
        page.goto(serve(Rig()).url)
        page.evaluate(
            """() => document.body.append(
                Object.assign(document.createElement("script"), {text: "window.ran = true"}))"""
        )
        assert page.evaluate("window.ran") is None


@pytest.mark.chromium_only
def test_dark_mode_reaches_the_charts(serve, visit):
    page = visit(serve(Rig()).feed(joined(Random(4), 100, 0.8)).url, color_scheme="light")
    expect(page.locator("#roc")).to_be_visible()
    brightness = """() => [
        getComputedStyle(document.body).backgroundColor,
        Chart.getChart("roc").options.scales.x.grid.color,
    ].map(colour => Chart.helpers.color(colour).rgb.g)"""
    assert min(page.evaluate(brightness)) > 200
    page.emulate_media(color_scheme="dark")
    wait_for(lambda: max(page.evaluate(brightness)) < 80, "dark colours")


def test_each_of_several_classes_has_its_curves(serve, visit):
    rng, classes = np.random.default_rng(5), ["low", "<i>mid</i>", "high"]
    labels = rng.integers(3, size=900)
    scores = np.exp(rng.normal(size=(900, 3)) + np.eye(3)[labels] * [0.3, 1, 2.5])
    scores /= scores.sum(axis=1, keepdims=True)
    events = [
        {"time": n, "label": classes[label], "score": scores[n].tolist()}
        for n, label in enumerate(labels)
    ]
    page = visit(serve(Rig(classes=classes)).feed(events).url)
    for column, name in enumerate(classes):
        auc = roc_auc_score(labels == column, scores[:, column])
        page.locator("#classes").get_by_text(name, exact=True).click()
        expect(page.locator("#roc-note")).to_contain_text(f"{auc:.3f}")
        assert roc_area(page) == pytest.approx(auc, abs=0.003)
        page.locator("#scores").hover()
        tooltip = "Chart.getChart('scores').tooltip.body?.[0].lines[1] ?? ''"
        wait_for(lambda: page.evaluate(tooltip).startswith(f"{name}: "), "the tooltip")  # noqa: B023


@pytest.mark.parametrize("scores", [(0.5, 0.5), (7, 7), (-1.7e308, 1.7e308), (0, 5e-324)])
def test_odd_scores_are_drawn_without_an_error(scores, serve, visit):
    events = [{"time": n, "label": n % 2, "score": scores[n % 2]} for n in range(40)]
    page = visit(serve(Rig()).feed(events).url)
    expect(page.locator("#pipeline")).to_contain_text("predictions40")


def test_two_hundred_models_can_be_filtered_and_a_long_table_unfolds(serve, visit):
    rng = Random(6)
    events = [e for n in range(200) for e in joined(rng, 30, 0.8, model=f"model-{n}")]
    events += [e for n in range(20) for e in joined(rng, 30, 0.8, model="model-137", shop=n)]
    page = visit(serve(Rig(segments=["shop"])).feed(in_time_order(events), step=10_000).url)
    expect(page.locator("#models a")).to_have_count(200)
    page.get_by_label("Filter models").fill("137")
    page.locator("#models a").click()
    page.get_by_text("Show all 21").click()
    expect(page.locator("td bdi")).to_have_count(21)  # One is for no shop.
    expect(page.locator("h2")).to_have_text("model-137")


@pytest.mark.parametrize("form", ["joined", "untimed", "paired", "paired with a wait"])
def test_the_report_shows_when_an_alert_would_have_fired(form, replay, visit, tmp_path):
    rng = Random(7)
    levels = [0.9, 0.6, 0.92]
    pairs = [pair for n, auc in enumerate(levels) for pair in joined(rng, 6000, auc, 6000 * n)]
    rows = [pair | {"id": pair["time"], "time": START + pair["time"]} for pair in pairs]
    columns = {"joined": ["time", "score", "label"], "untimed": ["score", "label"]}
    words = [write_csv(tmp_path / "a.csv", rows, columns.get(form, ["id", "time", "score"]))]
    if form.startswith("paired"):
        words += ["--labels", write_csv(tmp_path / "b.csv", rows, ["id", "time", "label"])]
    words += ["--baseline", 0.9, *(["--wait", "1h"] if form.endswith("wait") else [])]
    report = replay(*words, "--html", tmp_path / "report.html")
    assert report == replay(*words)

    page = visit((tmp_path / "report.html").as_uri(), offline=True)
    expect(page.locator("#verdict")).to_contain_text("Its alert would have fired once.")
    expect(page.locator(".figure strong")).to_have_text(f"{report['windows'][0]['auc']:.3f}")
    drawn = dict(datasets(page, "history"))
    origin = 0 if form == "untimed" else START
    fired, resolved = drawn["alert firing"][[0, 2], 0] - origin
    [alert] = [alert for alert in report["alerts"] if alert["kind"] == "auc_drop"]
    assert 6000 < fired < 12_000 < resolved
    assert fired == pytest.approx(alert["fired_at_pair"], abs=2)
    time, auc = min(drawn["last 10,000 pairs"], key=lambda p: abs(p[0] - origin - 13_000))
    end = int(time - origin)
    assert auc == pytest.approx(auc_of(pairs[end - 10_000 : end]), abs=0.001)


def test_the_report_counts_bad_rows_and_never_replaces_its_input(cli, visit, tmp_path):
    file = tmp_path / "a.csv"
    file.write_text(text := "score,label\n0.9,1\n0.1,0\noops,1\n")
    assert "would overwrite" in cli("replay", file, "--html", file).output
    assert file.read_text() == text
    assert "no directory" in cli("replay", file, "--html", tmp_path / "no" / "a.html").output
    cli("replay", file, "--html", tmp_path / "a.html")
    page = visit((tmp_path / "a.html").as_uri())
    expect(page.locator("#pipeline")).to_contain_text("1 rejected (bad_score)")
    expect(page.locator("#pipeline")).to_contain_text("line 4")


def test_the_address_names_the_model_and_a_link_keeps_the_focus(serve, visit):
    site = serve(Rig(windows=[100, 200])).feed(joined(Random(9), 300, 0.8, model="fraud"))
    page = visit(site.url)
    expect(page).to_have_url(f"{site.url}#model=fraud")
    link = page.locator("#windows a").last
    link.focus()
    page.keyboard.press("Enter")
    expect(link).to_have_attribute("aria-current", "true")
    expect(link).to_be_focused()


def test_a_canary_that_is_clearly_worse_is_not_called_healthy(serve, visit):
    rng = Random(10)
    events = joined(rng, 4000, 0.9, version="old") + joined(rng, 1500, 0.83, 2500.5, version="new")
    page = visit(serve(Rig()).feed(in_time_order(events)).url)
    row = page.locator("#tables tr", has=page.locator("td[data-heading=version]", has_text="new"))
    expect(row.locator("td[data-heading=alert]")).to_have_text("worse")
