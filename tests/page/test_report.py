"""The report of a replay, as someone who is sent it reads, saves and prints it."""

import csv
import re
import subprocess
from datetime import datetime
from hashlib import sha256
from random import Random

import numpy as np
import pytest
from playwright.sync_api import expect
from sklearn.metrics import roc_auc_score

from tests.page.looking import datasets, write_csv
from tests.servers.process import need
from tests.support.phones import broken, phones, records
from tests.support.traffic import in_time_order, joined

pytestmark = pytest.mark.xdist_group("browser")

DAY = 86_400
JANUARY = 1_735_689_600  # of 2025


@pytest.fixture
def report(replay, visit, tmp_path):
    """Gives the page and the JSON of a replay."""

    def make(*words, **options):
        result = replay(*words, "--html", tmp_path / "report.html")
        return visit((tmp_path / "report.html").as_uri(), **options), result

    return make


def days(rng, first, last, auc, a_day=100, **fields):
    return joined(rng, (last - first) * a_day, auc, JANUARY + first * DAY, DAY // a_day, **fields)


def write_apart(folder, pairs, delay, columns=()):
    rows = [pair | {"id": n} for n, pair in enumerate(in_time_order(pairs))]
    labels = [row | {"time": row["time"] + delay(row)} for row in rows]
    return [
        write_csv(folder / "scores.csv", rows, ["id", "time", "score", *columns]),
        "--labels",
        write_csv(folder / "labels.csv", labels, ["id", "time", "label"]),
    ]


def minute(iso):
    return iso[:16].replace("T", " ")


def test_it_states_what_it_was_made_from_and_keeps_the_sender_s_secrets(report, tmp_path):
    pairs = days(Random(1), 0, 30, 0.85, a_day=30)
    pairs[::3] = [pair | {"score": "oops"} for pair in pairs[::3]]
    words = write_apart(tmp_path, pairs, lambda row: 3 * DAY if row["id"] % 100 == 1 else 60)
    (config := tmp_path / "config.yaml").write_text(
        "kafka: {bootstrap_servers: inner-host, options: {sasl_plain_password: hunter2}}\n"
        "alerts: {tolerance: 0.02}\n"
    )
    page, _ = report(*words, "--wait", "2d", "--until", "2025-02-10", "--config", config)
    for fact in [
        "scores.csv: 900 rows",
        sha256(words[2].read_bytes()).hexdigest()[:16],
        "predictions from 2025-01-01 00:48 UTC to 2025-01-30 23:12 UTC",
        "--wait 2d --until 2025-02-10T00:00:00Z",
        'alerts: {"tolerance": 0.02}',
    ]:
        expect(page.locator("#about")).to_contain_text(fact)
    expect(page.locator("#notices")).to_contain_text("300 of the 900 rows of scores.csv (33.3%)")
    expect(page.locator("#pipeline")).to_contain_text("no label within the wait6")
    expect(page.locator("#pipeline")).to_contain_text("labels that came late6")
    expect(page.locator("#pipeline")).to_contain_text("scores.csv, line 2")
    text = (tmp_path / "report.html").read_text()
    assert not [secret for secret in (tmp_path.name, "hunter2", "inner-host") if secret in text]


def test_files_from_several_directories_keep_only_the_last(report, tmp_path):
    rows = [pair | {"id": n} for n, pair in enumerate(days(Random(6), 0, 60, 0.85))]
    words = [write_csv(tmp_path / "scores.csv", rows, ["id", "time", "score"]), "--wait", "1d"]
    for folder, part in {"reviews": rows[::2], "claims": rows[1:4000:2]}.items():
        (tmp_path / folder).mkdir()
        words += ["--labels", write_csv(tmp_path / folder / "a.csv", part, ["id", "time", "label"])]
    page, _ = report(*words)
    expect(page.locator("#about")).to_contain_text("reviews/a.csv: 3,000 rows")
    expect(page.locator("#content")).to_contain_text("'claims/a'")
    assert "pytest" not in (tmp_path / "report.html").read_text()


def test_a_drop_has_its_cause_and_the_day_on_which_someone_would_have_been_told(report, tmp_path):
    rng = Random(2)
    pairs = days(rng, 0, 120, 0.9, country="DE") + days(rng, 0, 80, 0.9, country="BR")
    pairs += days(rng, 80, 120, 0.5, country="BR")
    words = write_apart(tmp_path, pairs, lambda _: 60, ["country"])
    page, result = report(*words, "--wait", "1d", "--wait", "14d", "--segment", "country")
    drops = [a for a in result["alerts"] if a["kind"] == "auc_drop" and not a["segment"]]
    early, full = (min(a["alerted_at"] for a in drops if a["wait"] == w) for w in ("1d", "14d"))
    gained = (datetime.fromisoformat(full) - datetime.fromisoformat(early)).days
    assert gained > 10
    expect(page.locator("#verdict .finding")).to_contain_text("country=BR carries")
    expect(page.locator("#verdict")).to_contain_text("Its alert would have fired once.")
    expect(page.locator("#verdict")).to_contain_text(
        f"told at {minute(early)} UTC, by the early look after 1d, {gained}d sooner"
    )
    expect(page.locator("#tables")).to_contain_text(minute(full))
    expect(page.locator("#tables")).to_contain_text(f"{gained} d sooner")


def test_a_version_that_retired_while_firing_is_not_resolved(report, tmp_path):
    rng = Random(3)
    pairs = days(rng, 0, 30, 0.6, version="old") + days(rng, 30, 200, 0.92, version="new")
    file = write_csv(tmp_path / "a.csv", pairs, [*pairs[0]])
    page, _ = report(file, "--baseline", 0.9)
    rows = page.locator("#tables tr").filter(has=page.get_by_text("old", exact=True))
    expect(rows).to_have_text([re.compile(r"3,000.*retired"), re.compile("AUC drop.*retired")])
    assert "alert firing" in dict(datasets(page, "history"))


@pytest.mark.chromium_only
def test_periods_are_shown_and_saved_with_names_that_stay_text(report, tmp_path):
    odd = ["=1+1", "007", "1e5", "-2", "@x", "'q", "TRUE", "Mar-1"]
    plain, rng = ["v2", 'é "a", b', "marketing"], Random(4)
    pairs = [p for name in odd + plain for p in days(rng, 0, 59, 0.8, a_day=4, version=name)]
    file = write_csv(tmp_path / "a.csv", in_time_order(pairs), [*pairs[0]])
    page, result = report(file, "--by", "month")
    february = [p for p in pairs if p["version"] == "007" and p["time"] >= JANUARY + 31 * DAY]
    auc = roc_auc_score([p["label"] for p in february], [p["score"] for p in february])
    page.get_by_label("Version or segment").select_option(label="version 007")
    expect(page.locator(".periods tr").last).to_contain_text(f"2025-02-012025-02-28{auc:.3f}")

    with page.expect_download() as download:
        page.get_by_role("button", name="Save as CSV").click()
    with download.value.path().open(encoding="utf-8-sig", newline="") as saved:
        rows = list(csv.DictReader(saved))
    assert {row["version"] for row in rows} == {"", *plain, *(f"'{name}" for name in odd)}
    assert [(row["start"], float(row["auc"])) for row in rows] == [
        (period["start"], period["auc"]) for period in result["periods"]
    ]


@pytest.mark.chromium_only
def test_printing_from_a_wide_dark_window_loses_nothing(report, tmp_path):
    pdftotext, rng = need("pdftotext", "apt-get install poppler-utils"), Random(5)
    pairs = [
        pair
        for model in ("first", "second")
        for shop in range(12)
        for pair in days(rng, 0, 180, 0.8, a_day=1, model=model, shop=f"{model}{shop:02}")
    ]
    file = write_csv(tmp_path / "a.csv", in_time_order(pairs), [*pairs[0]])
    page, result = report(file, "--segment", "shop", width=2400, color_scheme="dark")
    page.pdf(path=tmp_path / "a.pdf", format="A4")
    text = subprocess.check_output([pdftotext, "-layout", tmp_path / "a.pdf", "-"], text=True)
    for window in result["windows"]:
        assert re.search(f"{window['segment'] or window['model']} .*{window['auc']:.3f}", text)
    assert text.count("AUC over time") == 2
    assert "About this report" in text

    page.set_viewport_size({"width": 690, "height": 900})  # of the paper
    page.emulate_media(media="print")
    expect(page.locator("#paper canvas")).to_have_count(8)  # no calibration for such scores
    right, end, grid = page.locator("#paper canvas").first.evaluate(
        """canvas => {
            const {x} = Chart.getChart(canvas).scales;
            const grid = Chart.helpers.color(x.options.grid.color).rgb.g;
            return [canvas.getBoundingClientRect().right, x.max, grid];
        }"""
    )
    assert right <= 690
    assert end >= JANUARY + 178 * DAY
    assert grid > 200


def test_the_first_screen_and_page_say_how_few_predictions_had_a_label(report, tmp_path):
    rows = [pair | {"id": f"{n:04}"} for n, pair in enumerate(days(Random(2), 0, 10, 0.85))]
    stripped = [row | {"id": int(row["id"])} for row in rows[:720]] + rows[720:]
    scores = write_csv(tmp_path / "scores.csv", rows, ["id", "time", "score"])
    page, _ = report(scores, "--labels", write_csv(tmp_path / "l.csv", stripped, ["id", "label"]))
    said = "280 of 1,000 predictions are counted (28.0%): 720 had no label. 720 labels found no"
    expect(page.locator("#notices")).to_contain_text(said)
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    expect(page.locator("#paper .about").first).to_contain_text(said)


def test_a_doubt_is_on_the_first_screen(report, tmp_path):
    rows = [pair | {"score": int(pair["score"] > 1)} for pair in days(Random(2), 0, 10, 0.85)]
    page, _ = report(write_csv(tmp_path / "rows.csv", rows, ["score", "label"]))
    expect(page.locator("#notices")).to_contain_text("0 or 1")


def test_the_menu_names_the_periods_below_it_and_a_short_one_is_marked(report, tmp_path):
    rng = Random(3)
    rows = [pair | {"shop": rng.choice("ABC")} for pair in days(rng, 3, 150, 0.85, a_day=60)]
    path = write_csv(tmp_path / "rows.csv", rows, ["time", "score", "label", "shop"])
    page, result = report(path, "--segment", "shop", "--by", "week")
    totals = [period["partial"] for period in result["periods"] if not period["segment"]]
    assert totals == [True, *[False] * 20, True]
    menu, table = page.locator(".periods select"), page.locator(".periods table")
    menu.select_option(label="shop=A")
    page.locator(".periods").get_by_text("Show all").click()
    expect(table.locator("tbody tr")).to_have_count(22)
    expect(menu.locator("option:checked")).to_have_text("shop=A")
    last = [period for period in result["periods"] if period["segment"] == "shop=A"][-1]
    expect(table.locator("tbody tr").last).to_contain_text(f"{last['auc']:.3f}")
    expect(table.get_by_text("in part")).to_have_count(2)


def test_a_monthly_job_s_months_are_whole(replay, tmp_path):
    rows = days(Random(4), 0, 5, 0.8)
    rows = [pair | {"time": f"2025-0{1 + n % 5}-01"} for n, pair in enumerate(rows)]
    result = replay(
        write_csv(tmp_path / "r.csv", rows, ["time", "score", "label"]), "--by", "month"
    )
    assert [period["partial"] for period in result["periods"]] == [False] * 5


def test_an_interval_that_is_widened_says_so(report, tmp_path):
    rows = [p | {"user": n} for n, p in enumerate(days(Random(5), 0, 3, 0.8)) for _ in range(16)]
    path = write_csv(tmp_path / "rows.csv", rows, ["score", "label", "user"])
    page, result = report(path, "--group", "user")
    assert result["windows"][0]["widened"] == pytest.approx(4, rel=0.05)
    expect(page.locator("#tables")).to_contain_text("interval widened4.")


@pytest.mark.chromium_only
def test_it_has_figures_without_scripts_and_in_an_older_browser(report, browser, tmp_path):
    path = write_csv(tmp_path / "rows.csv", days(Random(6), 0, 9, 0.8), ["time", "score", "label"])
    page, result = report(path, "--by", "day", java_script_enabled=False)
    expect(page.locator("#plain")).to_contain_text(f"{result['windows'][0]['auc']:.6f}")
    with browser.new_page() as older:
        older.add_init_script("delete Map.groupBy")
        older.goto(page.url)
        expect(older.locator(".periods tbody tr")).to_have_count(9)
        expect(older.locator("#plain")).to_have_count(0)


def test_several_classes_each_have_their_own_drop_and_periods(report, cli, tmp_path):
    rng, classes = np.random.default_rng(7), ["a", "b", "c"]
    labels, times = rng.integers(3, size=18_000), JANUARY + np.arange(18_000) * 864
    margins = rng.normal(size=(18_000, 3)) + 1.8 * np.eye(3)[labels]
    margins[9000:, 2] = rng.normal(size=9000)
    margins[10_000:, 1] -= 0.4 * (labels[10_000:] == 1)
    scores = np.exp(margins) / np.exp(margins).sum(axis=1, keepdims=True)
    rows = [
        {"time": time, "label": classes[label], **dict(zip(classes, own, strict=True))}
        for time, label, own in zip(times, labels, scores, strict=True)
    ]
    path = write_csv(tmp_path / "rows.csv", rows, [*rows[0]])
    words = path, "--classes", "a,b,c", "--score", "a,b,c", "--by", "month"
    page, result = report(*words)
    expect(page.locator("#verdict")).to_contain_text(re.compile(r"Down 0\.\d+ in class 'c'"))
    expect(page.locator("#verdict .finding")).to_contain_text("dropped in class c from 0.9")

    drawn = dict(datasets(page, "history"))
    firing, before = drawn["alert firing"][:, 0], drawn["drop before the alert"][:, 0]
    assert len(firing) == 5
    assert before.max() <= firing.min()

    june = times >= JANUARY + 151 * DAY
    areas = [roc_auc_score(labels[june] == n, scores[june, n]) for n in range(3)]
    assert [*result["periods"][-1]["class_auc"].values()] == pytest.approx(areas)
    expect(page.locator(".periods td[data-heading='AUC of c']").last).to_have_text(
        f"{areas[2]:.3f}"
    )
    expect(page.locator(".periods")).not_to_contain_text("positives")
    said = cli("replay", *words).output
    assert re.search(" +".join(f"{auc:.3f}" for auc in areas), said)
    assert "the positives are the pairs of the rarest" in said
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    expect(page.locator("#paper h3", has_text=re.compile("^Calibration"))).to_have_count(1)


def test_hourly_versions_keep_their_auc_and_do_not_fill_the_terminal(replay, cli, tmp_path):
    pairs = days(Random(8), 0, 10, 0.85, a_day=1440)
    rows = [pair | {"version": f"v{n // 60}"} for n, pair in enumerate(pairs)]
    words = write_csv(tmp_path / "rows.csv", rows, [*rows[0]]), "--window", "12h"
    shown = {window["version"]: window["auc"] for window in replay(*words)["windows"]}
    for hour in range(240):
        own = rows[60 * hour :][:60]
        auc = roc_auc_score([p["label"] for p in own], [p["score"] for p in own])
        assert shown[f"v{hour}"] == pytest.approx(auc)
    said = cli("replay", *words).output
    assert len(said.splitlines()) < 40
    assert "v239" in said
    assert "230 more versions" in said


def test_it_draws_the_leading_attribute_before_and_since(report, tmp_path):
    table = phones()
    table["os"][table["os"] == "android"] = "<b>android</b>"
    rows = records(broken(table, table["os"] == "<b>android</b>"))
    rows = [row | {"time": JANUARY + row["time"]} for row in rows]
    page, result = report(write_csv(tmp_path / "rows.csv", rows, [*table]), "--attribute", "*")
    [cause] = [alert["cause"] for alert in result["alerts"] if alert["kind"] == "auc_drop"]
    first = cause["attributes"][0]
    row = page.locator("#tables .profile tr", has_text="<b>android</b>")
    expect(row).to_contain_text(f"{first['before']:.3f} → {first['since']:.3f}")
    widths = row.locator("rect").evaluate_all("bars => bars.map((bar) => bar.getBBox().width)")
    assert widths[1] / widths[0] == pytest.approx(first["traffic"] / first["traffic_before"], 0.01)


def test_it_has_a_validator_s_table(report, tmp_path):
    rows = [row | {"time": JANUARY + 60 * row["time"]} for row in records(phones(count=9000))]
    path = write_csv(tmp_path / "rows.csv", rows, ["time", "score", "label"])
    page, result = report(path, "--by", "month")
    for place, period in enumerate(result["periods"]):
        row = page.locator("#tables .validation tbody tr").nth(place)
        for heading, key in {"Gini": "gini", "KS": "ks", "PSI": "psi"}.items():
            expect(row.locator(f"[data-heading={heading}]")).to_have_text(f"{period[key]:.3f}")
    expect(page.locator("#tables .validation")).to_contain_text("The PSI is against the pairs from")
