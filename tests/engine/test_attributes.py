"""Causes among fields that make no series."""

import json
import re
from random import Random

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from benchmarks.alerts import causes
from monitor import backtest
from monitor.engine.attribute_log import AttributeLog
from monitor.engine.attributes import Attributes, of_numbers, of_texts
from monitor.engine.storage import Document, Extent, Storage
from tests.support.phones import broken, late, phones, records
from tests.support.rig import MemoryStore, Rig, feed_in_pieces
from tests.support.traffic import apart


def cause(table, kind="auc_drop", **flags):
    alerts = backtest(table, **{"attribute": "*"} | flags).to_dict()["alerts"]
    [found] = [a["cause"] for a in alerts if a["kind"] == kind and not a["segment"]]
    return found


def test_a_value_is_named_with_its_traffic_and_its_aucs():
    table = phones()
    table = broken(table, is_android := table["os"] == "android")
    found = cause(table)
    [first] = found["attributes"]
    assert (first["attribute"], first["where"], found["changes"]) == ("os", "os=android", [])
    assert first["share"] > 0.85 and first["traffic"] == pytest.approx(0.35, abs=0.03)
    for key, rows in ("before", ~late(table)), ("since", late(table)):
        truth = roc_auc_score(*(table[name][rows & is_android] for name in ("label", "score")))
        assert first[key] == pytest.approx(truth, abs=0.04)
    assert found["summary"].startswith("The rows where os=android carry")
    assert {part["label"] for part in found["profiles"][0]["parts"]} == {"android", "ios", "web"}


def test_a_range_is_named_even_if_its_numbers_are_sent_as_text():
    table = phones()
    table = broken(table, (table["amount"] >= 300) & (table["amount"] < 600))
    prices = np.array([f"${amount:,.2f}" for amount in table["amount"]])
    for amounts in (table["amount"], table["amount"].astype(str), prices):
        where = cause(table | {"amount": amounts})["attributes"][0]["where"]
        ends = re.fullmatch(r"(\d+) <= amount < (\d+)", where).groups()
        assert [*map(int, ends)] == pytest.approx([300, 600], abs=50)


def test_two_conditions_are_named_together():
    table = phones(count=120_000)
    table = broken(table, (table["os"] == "ios") & (table["country"] == "BR"))
    [first] = cause(table)["attributes"]
    assert sorted(first["where"].split(" and ")) == ["country=BR", "os=ios"]


def emptied(table, share):
    """The model then takes the age for 20."""
    is_empty = late(table) & (np.random.default_rng(2).random(len(table["age"])) < share)
    logits = np.log(table["score"] / (1 - table["score"])) - 0.12 * (table["age"] - 20) * is_empty
    return table | {
        "age": np.where(is_empty, np.nan, table["age"]),
        "score": 1 / (1 + np.exp(-logits)),
    }


def test_an_empty_feature_carries_the_drop_and_is_a_change():
    found = cause(emptied(phones(), 0.4))
    assert found["attributes"][0]["where"] == "age is missing"
    [change] = found["changes"]
    assert re.fullmatch(r"missing in (3[6-9]|4[0-3])% of rows, up from 0%", change["summary"])


def test_score_drift_names_the_empty_feature_before_any_label():
    events = [{k: v for k, v in e.items() if k != "label"} for e in records(emptied(phones(), 0.8))]
    rig = Rig(wait="30d", attributes="*").feed(events[:33_000])
    said = rig.said("ModelScoreDrift")
    assert re.search(r"With it, age is missing in \d\d% of rows, up from 0%\.", said)
    assert said.endswith("Find out why age has changed.")


def test_calibration_drift_names_the_rows_too():
    table = phones(count=80_000)
    table["score"] = table["score"] / np.where(late(table) & (table["os"] != "ios"), 3, 1)
    found = cause(table | {"is_ios": table["os"] == "ios"}, "calibration_drift")["attributes"][0]
    assert found["where"] == "is_ios=false"
    assert (found["before"], found["since"]) == pytest.approx((1, 1 / 3), abs=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_nothing_is_named_when_all_rows_get_worse_alike(seed):
    """Counters and calendars always change, and one user's rows are all alike."""
    table, rng = phones(seed), np.random.default_rng(seed)
    table = broken(table, (rng.random(500) < 0.4).repeat(80))
    times = table["time"]
    table |= {"serial": times * 3, "hour": times // 3600 % 24, "day": (times // 86_400).astype(str)}
    table |= {f"of_user_{n}": rng.normal(size=500).repeat(80) for n in range(10)}
    found = cause(table)
    assert (found["attributes"], found["changes"]) == ([], [])
    assert found["summary"].startswith("No one version, segment or attribute carries the drop")


def test_an_address_is_never_shown_even_if_it_is_the_cause(tmp_path):
    table = phones()
    is_bot = late(table) & (table["os"] == "web")
    table = broken(table, is_bot)
    table |= {"email": np.where(is_bot, "bot@example.org", table["email"]), "os": table["country"]}
    table["phone"] = np.where(
        is_bot, 4915112345678, 4915100000000 + 997 * np.arange(40_000) % 10**7
    )
    report = backtest(table, attribute="*")
    report.save_html(tmp_path / "report.html")
    shown = json.dumps(report.to_dict()) + (tmp_path / "report.html").read_text() + str(report)
    assert "auc_drop" in shown and not re.search("example.org|4915112345678|request-", shown)


def test_a_busy_value_among_rare_ones_or_an_address_is_blamed_but_not_shown():
    table = phones()
    table = broken(table, is_busy := table.pop("os") == "android")
    for others in table["email"], "ann@example.org":
        found = cause(table | {"email": np.where(is_busy, "bob@example.org", others)})
        assert re.match(r"The rows where email=\(its .*common value.*\) carry", found["summary"])
        assert "example.org" not in json.dumps(found)


def test_a_version_in_a_text_file_keeps_its_zero(tmp_path):
    table = phones()
    is_new = late(table) & (table.pop("os") == "android")
    table = broken(table, is_new) | {"app": np.where(is_new, "4.10", "4.1")}
    pd.DataFrame(table).to_csv(tmp_path / "scores.csv", index=False)
    assert cause(tmp_path / "scores.csv")["attributes"][0]["where"] == "app=4.10"


def test_a_drop_without_a_cause_tells_of_the_setting():
    assert "Set `attributes`" in cause(broken(phones(), True), attribute=None)["summary"]


def test_batches_and_restarts_change_nothing():
    events = apart(records(emptied(phones(count=16_000), 0.8)), lambda pair: 100)
    config = {"wait": ["2m", "1h"], "attributes": ["os", "a*"]}
    whole = Rig(**config).feed(events, until=200_000)
    pieces = feed_in_pieces(Rig(**config), events, 200_000, Random(0), longest=1500)
    for alerts in ("alerts", "score_alerts", "calibration_alerts"):
        ours, theirs = (sorted(getattr(rig, alerts), key=repr) for rig in (whole, pieces))
        assert ours == theirs and any(c.cause and c.cause.attributes.changes for c in ours)
    pieces.save()
    assert not [key for key in pieces.store.values if b"/carried/" in key]


def test_an_attribute_that_is_asked_for_late_does_not_seem_to_have_appeared():
    table = phones()
    events = apart(records(broken(table, table["os"] == "web")), lambda pair: 100)
    rig = Rig(wait="1d", attributes="os").feed(events[:58_000])
    rig.restart(attributes=["os", "amount"], segments="country").feed(
        events[58_000:], until=500_000
    )
    said = rig.said("ModelAUCDropped")
    assert "os=web" in said and "amount" not in said


def test_nothing_is_kept_unless_it_is_asked_for():
    events = apart(records(phones(count=3000)), lambda pair: 100)

    def stored(rig):
        return [key for key in rig.restart().store.values if re.search(b"carried|attributes", key)]

    assert not stored(Rig(wait="1h").feed(events))
    rig = Rig(wait="1h", attributes="os").feed(events[:3000])
    assert stored(rig) and not stored(rig.restart(attributes=None).feed(events[3000:]))
    assert rig.feed(until=50_000).figures() == Rig(wait="1h").feed(events, until=50_000).figures()


def test_too_many_attributes_are_a_finding_and_cost_no_pair():
    events = [
        e | {"f": {f"{e['id']}-{n}": n for n in range(9)}} for e in records(phones(count=900))
    ]
    rig = Rig(attributes="f.*", limits={"attributes": 5})
    rig.feed(events[:880]).scrape()
    rig.feed(events[880:])
    assert rig.figures().pairs == rig.scrape().value("overflow_total", limit="attributes") == 900
    assert "limits.attributes" in rig.said("AUCMonitorAtLimit", "")


def test_the_log_gives_back_what_it_was_given():
    rng, store, extent, given = Random(0), MemoryStore(), Extent(), []
    for _ in range(40):
        storage = Storage(store)
        log = AttributeLog(Document(storage, "owner", None), "log", extent)
        for _ in range(8):
            new = np.arange(len(given), len(given) + rng.choice([0, 1, 30, 256, 700]))
            columns = {"n": of_numbers(new), "text": of_texts([*map(str, new)])}
            log.extend(Attributes.of(dict(rng.sample([*columns.items()], 2)), len(new)))
            given += new.tolist()
            log.drop_before(rng.choice([0, 0, log.end, rng.randint(0, log.end)]))
            if rng.random() < 0.4:
                store.write(storage.take_changes())
            start, end = sorted(rng.randint(log.start, log.end) for _ in range(2))
            numbers, texts = log.rows(start, end).columns(["n", "text"]).values()
            assert numbers.numbers.tolist() == given[start:end]
            assert [int(texts.texts[code]) for code in texts.codes] == given[start:end]
        store.write(storage.take_changes())
        assert len(store.values) <= len(log) // 256 + 3


@pytest.mark.parametrize("fault", [*causes.FAULTS][1:5])
def test_on_real_flights(fault, public_data):
    make, truth = causes.FAULTS[fault]
    drop = causes.drop_of(causes.broken_flights(make, np.random.default_rng(1)))
    assert [each.attribute for each in drop.cause.attributes.carriers][:1] == [truth][: bool(truth)]
