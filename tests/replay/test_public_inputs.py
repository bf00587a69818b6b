"""Inputs modelled on public bug reports. They live outside the project, beside the public data."""

import json

import pytest

from tests.conftest import PUBLIC_DATA

FOLDERS = [PUBLIC_DATA.with_name(name) for name in ("inputs", "more-inputs")]
CASES = [
    case | {"folder": folder / case["name"]}
    for folder in FOLDERS
    if folder.is_dir()
    for case in json.loads((folder / "cases.json").read_text())
]
# Where a warning or a refusal will do, what it must say.
SAYS = {
    "proba-first-text": "is inverted",
    "top-class-confidence": "Every score is 0.5 or more",
    "soft-labels": "Labels between 0 and 1",
    "cell-tensor": "tensor(0.8750)",
    "hard-predictions": "Every score is 0 or 1",
    "parallel-lists-sorted": "always in falling order",
    "sorted-by-score": "is sorted by score",
    "sentinel-score": "The score -999 (40 of them) may stand for no score",
    "time-yyyymm-window": "give --time-format %Y%m.",
    "time-yyyymmddhh": "give --time-format %Y%m%d%H.",
    "time-sas-days": "a count of days",
    "pq-period": "it falls in 1970",
    "time-of-day-silent": "--time date,time",
    "reference-plus-analysis": "of reference.csv are not read",
    "console-key": "a prefix before the JSON",
    "avro-union": "name the path score.double",
    "vw-headerless": "has no header",
    "sagemaker-base64": "is in base64",
    "v2-flat-batch": "one id for several labels",
}


@pytest.mark.skipif(not CASES, reason=f"no inputs in {PUBLIC_DATA.parent}")
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_it_reads_rightly_or_says_why_not(cli, replay, monkeypatch, case):
    monkeypatch.chdir(case["folder"])
    if "or_says" in case and case["name"] in SAYS:
        said = cli("replay", *case["replay"]).output
        assert SAYS[case["name"]] in said
        assert "Baseline for the config" not in said
        assert " fired at " not in said
        return
    report = replay(*case["replay"])
    total, *segments = report["windows"]
    found = total | report["counts"] | {"segments": len(segments)}
    found["in_window"] = total["positives"] + total["negatives"]
    assert {key: found[key] for key in case["expect"]} == pytest.approx(case["expect"])
