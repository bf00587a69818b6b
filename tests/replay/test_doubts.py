"""Input that decodes well and means something else: it is read rightly, or doubted aloud."""

import json
import random
import uuid
from datetime import date, timedelta

import pytest
from sklearn.metrics import roc_auc_score

from tests.support.files import csv

RNG = random.Random(0)
TRUTH = [int(RNG.random() < 0.3) for _ in range(120)]
SCORES = [round(0.7 * RNG.random() + 0.25 * label + 0.01, 4) for label in TRUTH]
ROWS = [*zip(SCORES, TRUTH, strict=True)]
AUC = pytest.approx(roc_auc_score(TRUTH, SCORES))


@pytest.fixture
def lines(file):
    return lambda records: file("\n".join(map(json.dumps, records)), "rows.jsonl")


@pytest.fixture
def doubt(replay):
    """The notes of a replay that must offer no baseline."""

    def run(*words):
        report = replay(*words)
        assert report["baselines"] == []
        return " ".join(report["notes"])

    return run


def auc(report):
    assert report["baselines"], report["notes"]
    return report["windows"][0]["auc"]


def ranked(score, names=("ham", "spam")):
    entries = [{"label": names[0], "score": 1 - score}, {"label": names[1], "score": score}]
    return sorted(entries, key=lambda entry: -entry["score"])


@pytest.mark.parametrize("name", ["rows.jsonl", "rows.parquet", "rows.csv"])
def test_one_hot_pairs_are_one_row_each(replay, lines, table, name):
    records = lines({"score": [1 - s, s], "label": [1 - y, y]} for s, y in ROWS)
    report = replay(table(f"FROM '{records}'", f"copy-{name}"))
    assert (auc(report), report["counts"]["pairs"]) == (AUC, len(ROWS))


@pytest.mark.parametrize("ids", [False, True])
def test_one_hot_labels_of_named_classes(replay, doubt, lines, ids):
    rows = [([0.6, 0.3, 0.1], 0), ([0.2, 0.5, 0.3], 1), ([0.1, 0.4, 0.5], 2), ([0.1, 0.6, 0.3], 2)]
    records = [
        {"score": s, "label": [int(y == n) for n in range(3)], **({"id": id} if ids else {})}
        for id, (s, y) in enumerate(rows)
    ]
    hot = replay(lines(records), "--classes", "a,b,c")
    plain = replay(lines({"score": s, "label": "abc"[y]} for s, y in rows), "--classes", "a,b,c")
    assert hot["windows"] == plain["windows"]
    if not ids:
        assert "The labels look one-hot" in doubt(lines(records))


def test_multi_label_rows(replay, doubt, lines):
    rows = lines({"score": [0.1, s, 0.99], "label": [0, y, 1]} for s, y in ROWS)
    assert "The labels look multi-label" in doubt(rows)
    assert auc(replay(rows, "--score", "score[1]", "--label", "label[1]")) == AUC


@pytest.mark.parametrize("sizes", [(40, 40, 40), (1, 2, 3, 4, 110)])
def test_packed_rows_without_ids_stay_packed(replay, lines, sizes):
    cuts = [slice(sum(sizes[:n]), sum(sizes[: n + 1])) for n in range(len(sizes))]
    assert auc(replay(lines({"score": SCORES[c], "label": TRUTH[c]} for c in cuts))) == AUC


@pytest.mark.parametrize(("negative", "none"), [(0, -1), (-1, 0)])
def test_zero_beside_minus_one(replay, doubt, lines, negative, none):
    records = [{"score": s, "label": y or negative} for s, y in ROWS]
    rows = lines(records + [{"score": 0.99, "label": none}] * 5)
    assert "both 0 and -1" in doubt(rows)
    report = replay(rows, "--positive", 1, "--negative", negative)
    assert (auc(report), report["counts"]["rejected_by_reason"]) == (AUC, {"unknown_label": 5})


def test_the_positive_class_first(replay, doubt, lines):
    rows = lines({"score": [s, 1 - s], "label": "fraud" if y else "legit"} for s, y in ROWS)
    assert "is inverted" in doubt(rows, "--positive", "fraud")
    assert auc(replay(rows, "--positive", "fraud", "--score", "score[0]")) == AUC


def test_the_confidence_of_the_top_class(doubt, lines):
    rows = lines({"out": ranked(s)[:1], "label": y} for s, y in ROWS)
    assert "Every score is 0.5 or more" in doubt(rows, "--score", "out[0].score")


@pytest.mark.parametrize("path", ["out", "out[*].score"])
@pytest.mark.parametrize(
    ("names", "labels", "flags"),
    [
        (("ham", "spam"), ("ham", "spam"), ["--positive", "spam"]),
        (("ham", "spam"), ("ham", "spam"), ["--classes", "spam,ham"]),
        (("1", "0"), (1, 0), ["--positive", "0"]),
        (("LABEL_0", "LABEL_1"), (0, 1), []),
        (("NEGATIVE", "POSITIVE"), (0, 1), []),
    ],
)
def test_scores_by_class_name(replay, lines, path, names, labels, flags):
    rows = lines({"out": ranked(s, names), "label": labels[y]} for s, y in ROWS)
    assert auc(replay(rows, "--score", path, *flags)) == AUC


def test_names_that_say_nothing_leave_the_order(replay, doubt, lines):
    rows = lines({"out": ranked(s), "label": y} for s, y in ROWS)
    for path in ("out[*].score", "out[1].score"):
        assert "not in the order of the classes" in doubt(rows, "--score", path)
    rows = lines({"out": sorted(ranked(s), key=str), "label": y} for s, y in ROWS)
    assert auc(replay(rows, "--score", "out[*].score")) == AUC


def test_a_list_of_rows_is_no_list_of_classes(replay, lines):
    rows = lines(
        [
            {"r": [{"label": 1, "score": s}, {"label": 0, "score": 0}][::n]}
            for s, n in [(1, 1), (2, -1)]
        ]
    )
    report = replay(rows, "--score", "r[*].score", "--label", "r[*].label")
    assert (auc(report), report["counts"]["pairs"]) == (1, 4)


def test_soft_labels(doubt, file):
    rows = file("score,label\n0.9,1.0\n0.1,0.0\n0.4,0.7\n0.6,0.2")
    assert "Labels between 0 and 1 (2 of them)" in doubt(rows)


def test_many_rejects(doubt, lines):
    rows = lines({"score": s if s > 0.2 else None, "label": y} for s, y in ROWS)
    assert "may be a skewed part" in doubt(rows)


def dated(column, spell):
    """A model that is right for 20 days, and then wrong for 20."""
    days = [date(2024, 2, 20) + timedelta(n) for n in range(40)]
    return [
        {column: spell(day), "score": (n + (n >= 20)) % 2, "label": n % 2}
        for n, day in enumerate(days)
    ]


@pytest.mark.parametrize(
    ("column", "spell"),
    [
        ("date", str),
        ("Datum", "{:%d.%m.%Y}".format),
        ("day", "{:%Y/%m/%d}".format),
        ("when", "{:%d %b %Y}".format),
        ("created_at", lambda day: (day - date(1970, 1, 1)).days * 86_400_000),
    ],
)
@pytest.mark.parametrize("step", [1, -1])
def test_newest_first(replay, file, lines, column, spell, step):
    rows = dated(column, spell)[::step]
    for path in (file(csv(rows, column, "score", "label")), lines(rows)):
        report = replay(path, "--window", 10)
        assert report["windows"][0]["auc"] == 0
        assert ("runs newest first" in report["notes"][0]) == (step < 0)


def test_the_latest_label_stands_in_a_file_that_runs_newest_first(replay, file):
    labels = file("id,label,date\na,1,2024-03-02\nb,0,2024-03-01\na,0,2024-03-01", "labels.csv")
    assert auc(replay(file("id,score\na,0.9\nb,0.1"), "--labels", labels)) == 1


@pytest.mark.parametrize(("early", "late"), [("01/02/24", "03/02/24"), ("20240201", "20240203")])
def test_ambiguous_dates_are_a_doubt_only_if_they_go_back(replay, doubt, file, early, late):
    rows = "date,score,label\n{},0.9,1\n{},0.1,0"
    assert "try --time 'date'" in doubt(file(rows.format(late, early)))
    assert auc(replay(file(rows.format(early, late)))) == 1


def test_a_date_that_is_a_feature_leaves_the_rows_in_their_order(replay, file):
    rows = dated("born", lambda day: date(1991 + day.day * 7 % 13, 1, 1))
    report = replay(file(csv(rows, "born", "score", "label")), "--window", 10)
    assert report["windows"][0]["auc"] == 0
    assert "row order is time order" in report["notes"][0]


@pytest.mark.parametrize(
    "spell",
    [
        lambda day: f"{day:%d. %b %Y}".replace("Mar", "Mär"),
        lambda day: f"{day:%d %b %Y}".replace("Mar", "Mrz"),
        lambda day: f"{day} 10:00 {'GMT' if day.month < 3 else 'BST'}",
    ],
)
def test_words_that_would_cost_a_stretch_of_time(complaint, file, spell):
    said = " ".join(complaint(file(csv(dated("time", spell), "time", "score", "label"))).split())
    assert "line 12: the time" in said
    assert "nor can 29 more" in said


@pytest.mark.parametrize("flag", ["--score", "--label", "--time", "--weight", "--until"])
def test_a_repeated_flag(complaint, file, flag):
    assert "was given a and b" in complaint(file("a,b\n1,1"), flag, "a", flag, "b")


@pytest.mark.parametrize("name", ["labels.csv", "labels.jsonl", "labels.parquet"])
@pytest.mark.parametrize("ids", ["id", "id,day"])
def test_only_uuids_join_in_either_case(replay, file, table, name, ids):
    made = [str(uuid.UUID(int=RNG.getrandbits(128))) for _ in range(2)] + ["aB", "a" * 36]
    scores = file("id,day,score\n" + "".join(f" {id},x,0.{n}\n" for n, id in enumerate(made)))
    labels = table(f"SELECT upper(unnest({made})) AS id, 'x' AS day, 1 AS label", name)
    counts = replay(scores, "--labels", labels, "--id", ids)["counts"]
    assert (counts["pairs"], counts["unmatched_labels"]) == (2, 2)


@pytest.mark.parametrize("name", ["copy.csv", "copy.jsonl", "copy.parquet"])
def test_padding_and_accents_do_not_split_a_segment(replay, lines, table, name):
    cities = ["Québec", "Que\N{COMBINING ACUTE ACCENT}bec", " Québec\N{NO-BREAK SPACE}"]
    rows = lines({"score": 0.5, "label": 1, "city": city} for city in cities)
    windows = replay(table(f"FROM '{rows}'", name), "--segment", "city")["windows"]
    assert [(w["segment"], w["positives"]) for w in windows] == [("", 3), ("city=Québec", 3)]


def scored(scores, labels=TRUTH):
    return "score,label\n" + "".join(f"{s},{y}\n" for s, y in zip(scores, labels, strict=False))


def test_predicted_classes_for_scores(doubt, file):
    assert "Every score is 0 or 1" in doubt(file(scored(map(round, SCORES))))


SCALES = {
    "probabilities": lambda s: s,
    "points": lambda s: round(300 + 550 * s),
    "logits": lambda s: round(12 * s - 6, 1),
}


@pytest.mark.parametrize(
    ("scale", "sentinel"),
    [("probabilities", -999), ("probabilities", -1), ("points", 0), ("points", 9999)],
)
def test_a_sentinel_for_no_score(doubt, file, scale, sentinel):
    scores = [sentinel] * 5 + [*map(SCALES[scale], SCORES[5:])]
    assert f"The score {sentinel} (5 of them) may stand for" in doubt(file(scored(scores)))


@pytest.mark.parametrize(
    "spell",
    [
        *SCALES.values(),
        lambda s: min(round(1200 * s), 999),
        lambda s: max(round(30 * s - 15), -9),
        lambda s: -34.5 if s < 0.1 else 4 * s,
        lambda s: 0 if s < 0.3 else 1000 * s,
        lambda s: 0 if s < 0.1 else 0.6 + s / 3,
        lambda s: round(2 * s) - 1,
    ],
)
def test_healthy_scales_raise_no_doubt(replay, file, spell):
    assert auc(replay(file(scored(map(spell, SCORES))))) > 0.6


@pytest.mark.parametrize("step", [1, -1])
def test_a_file_sorted_by_score_raises_no_alert(replay, file, step):
    rng = random.Random(1)
    scores = sorted(rng.random() for _ in range(20_000))[::step]
    labels = [int(rng.random() < score**3) for score in scores]
    report = replay(file(scored(scores, labels)))
    assert (report["alerts"], report["baselines"]) == ([], [])
    assert report["windows"][0]["auc"] == pytest.approx(roc_auc_score(labels, scores))
    [note] = report["notes"]
    assert "is sorted by score" in note


def test_each_model_may_be_sorted_by_itself(doubt, lines):
    rows = ({"model": m, "score": s, "label": y} for m in "ab" for s, y in sorted(ROWS))
    assert "is sorted by score" in doubt(lines(rows))


def test_sorting_does_no_harm_with_times_or_few_rows(replay, file, lines):
    timed = [{"time": 1.7e9 + n, "score": s, "label": y} for n, (s, y) in enumerate(ROWS)]
    assert auc(replay(lines(sorted(timed, key=lambda row: row["score"])))) == AUC
    assert auc(replay(file(scored(*zip(*sorted(ROWS[:40]), strict=True))))) > 0.6


@pytest.mark.parametrize("path", ["p", "p[1]"])
def test_lists_sorted_best_first(doubt, lines, path):
    rows = lines({"p": sorted([s, 1 - s], reverse=True), "label": y} for s, y in ROWS)
    assert "always in falling order" in doubt(rows, "--score", path)


def test_the_names_beside_falling_lists_tell_whether_they_were_sorted(replay, doubt, lines):
    def rows(names):
        outputs = [({"p": [1 - s / 4, s / 4], "names": names(y)}, y) for s, y in ROWS]
        return lines({"out": out, "label": y} for out, y in outputs)

    varying = rows(lambda y: ["spam", "ham"] if y else ["ham", "spam"])
    assert "always in falling order" in doubt(varying, "--score", "out.p")
    assert auc(replay(rows(lambda y: ["ham", "spam"]), "--score", "out.p")) == AUC


def test_a_ranked_list_of_rows_is_no_doubt(replay, lines):
    cuts = [sorted(ROWS[n : n + 4], reverse=True) for n in range(0, len(ROWS), 4)]
    records = (
        {"id": [f"{n}-{k}" for k in range(4)], "score": [s for s, _ in cut]}
        | {"label": [y for _, y in cut]}
        for n, cut in enumerate(cuts)
    )
    assert auc(replay(lines(records))) == AUC


def test_labels_that_go_unread_beside_a_file_of_labels(replay, doubt, file):
    earlier = file("id,score,label\na,0.9,1\nb,0.1,0\n", "earlier.csv")
    later, labels = file("id,score\nc,0.8\nd,0.2\n"), file("id,label\nc,1\nd,0\n", "labels.csv")
    assert "earlier.csv are not read" in doubt(earlier, later, "--labels", labels)
    both = replay(earlier, later, "--labels", labels, "--labels", earlier)
    assert (auc(both), both["counts"]["pairs"]) == (1, 4)
    assert "not read" not in " ".join(both["notes"])


def test_predicted_classes_beside_a_file_of_labels_are_only_noted(replay, file):
    labels = file("id,label\na,1\nb,0\n", "labels.csv")
    report = replay(file("id,score,label\na,0.4,0\nb,0.1,0\n"), "--labels", labels)
    assert auc(report) == 1
    assert "rows.csv are not read" in report["notes"][0]
