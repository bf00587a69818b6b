"""Brings a state of format 2 up to date, in one write. Mostly label health is stored differently.

Format 2 did not note the scores of each kind of label, so `label_drift` learns its table afresh.
Until it has, a change that was firing stands.
"""

from collections.abc import Iterator
from statistics import median_high
from typing import Any

import numpy as np

from monitor.engine.storage import Changes, Store, decode, encode, fetch
from monitor.stats.arrays import Floats
from monitor.timespan import DAY, HOUR, NEVER, Span

Old = dict[str, Any]

_BINS = 128  # of delays then, and of lags now
_UNKNOWN_EFFECT = -0.2  # With it, a window has no band while over 5% of its pairs are in doubt.


def migrate(store: Store) -> Iterator[tuple[Changes, bool]]:
    """Each write, and whether it is the last."""
    [stored] = store.read([b"engine"])
    if stored is None:
        yield {}, True
        return
    engine = decode(stored, Old)
    engine["join"]["unmatched"] = engine["join"].pop("strays")
    changes: Changes = {b"engine": encode(engine)}
    for serial in engine["models"].values():
        model = decode(fetch(store, b"model/%d" % serial), Old)
        model["slices"] = model.pop("roster")
        rules, now = model["fingerprint"], engine["joined_until"]
        model["health"] = _health(model["health"], rules, now)
        for horizon in model["horizons"].values():
            horizon["labels"] = _labels(horizon.pop("census", {}), len(rules["classes"]) or 1)
            if cause := (slices := horizon.get("slices", {})).get("cause"):
                slices["explanations"] = {
                    "auc_drop": {"cause": cause, "lasted": slices["explained_for"]}
                }
        changes[b"model/%d" % serial] = encode(model)
        changes |= _episodes(store, model, now)
    yield changes, True


def _health(old: Old, rules: Old, now: int) -> Old:
    wait, feed = rules["longest_wait"], old.get("feed", {})
    sources = {name: _source(each, wait) for name, each in feed.get("sources", {}).items()}
    totals = np.sum([(0, 0), *(each["labels"] for each in sources.values())], axis=0).tolist()
    for source in sources.values():
        latest = source["last"], source["predictions"], totals, source["labels"]
        source |= {"latest": latest, "marks": [(source["first"],), latest]}
    pauses, losses = [], old["holes"]
    scorings = old.get("recurrence", {}).get("periods", {})
    for outage in feed.get("outages", ()):
        heirs_from, ended = outage["heirs_from"], outage["ended"]
        if any(heirs_from < source["first"] < ended for source in sources.values()):
            continue
        if outage["backfilled"] is False and rules["missing_is_negative"]:
            losses.append(outage)
            continue
        pause = _pause(outage, sources[outage["source"]], wait)
        if pause["overdue"] < now:
            pauses.append(pause)
            if ended == NEVER:
                sources[outage["source"]] |= {"is_paused": True, "missed_from": pause["began"]}
    return old | {
        "feed": feed | {"totals": totals, "sources": sources, "pauses": pauses},
        "gaps": old | {"losses": losses},
        "late": _late(old["late"], wait or HOUR),
        "expired": old.get("overlong", {}),
        "pairing": {"scorings": {period: counts[:2] for period, counts in scorings.items()}},
    }


def _source(old: Old, wait: int) -> Old:
    cadence, lags = old["cadence"], np.zeros((2, _BINS))
    gap = max(cadence["ordinary_today"], median_high(cadence["longest_by_day"] or [0]))
    if "delays" in old:
        # A lag is a delay less the silence before the label, which is about the usual gap.
        delays = ((np.arange(_BINS) + 0.5) / _BINS) ** 2
        bins = (np.sqrt((delays - gap / wait).clip(0)) * _BINS).astype(np.int64)
        counts = decode(encode(old["delays"]["counts"]), Floats)
        lags = np.array([np.bincount(bins, each, _BINS) for each in counts])
    classes = lags.sum(axis=1) + 1e-9
    return {
        "first": old["first"],
        "last": cadence["last"],
        "predictions": old["predictions"],
        "labels": np.round(old["labels"] * classes / classes.sum()).astype(int).tolist(),
        "last_row": old["predictions"] - 1,
        "lags": lags,
        "usual_pause": (gap, cadence["last"]),
        "longest_hold": 7 * DAY,
    }


def _pause(outage: Old, source: Old, wait: int) -> Old:
    overdue, ended = max(outage["exposed"] + wait, outage["overdue"]), outage["ended"]
    last, predictions, totals, labels = source["latest"]
    rate, share = sum(labels) / max(predictions, 1), labels[1] / max(totals[1], 1)
    pause = outage | {
        "began": last,
        "overdue": overdue,
        "costly": overdue,
        "longest_lag": outage["spread"][1],
        "rate": rate,
        "usual": (1, totals[1] / max(predictions, 1), share, predictions, totals[1]),
        "is_alone": share >= 0.9,
    }
    if ended == NEVER:
        return pause
    # A backfill is under way. Its debt is what the pause's share of the history was owed.
    length = ended - outage["began"]
    owed = max(sum(labels) * length / max(last - source["first"], length), 20.0)
    return pause | {
        "began": outage["began"] - 1,
        "resumed": ended,
        "ends": outage["step_ends"] + (min(length // 10, HOUR) if outage["step_late"] else 0),
        "owed": owed,
        "written_off": outage["caught_up"] - owed,
    }


def _late(old: Old, wait: int) -> Old:
    """Its recent labels become one cohort, which fell due as the last of them came."""
    spells = [(start - wait, end if end == NEVER else end - wait) for start, end in old["periods"]]
    late = {"spells": spells, "times_biased": old["times_biased"]}
    if not old["recent"]:
        return late
    began, labels, missed, delays = zip(*old["recent"], strict=True)
    cohort = (began[-1] - wait - 1) // max(wait // 8, 1)
    return late | {"cohorts": {cohort: [sum(labels), sum(missed), max(delays)]}}


def _labels(census: Old, columns: int) -> Old:
    """A change that did not bias the AUC is no longer an alert, and so it ends."""
    if not census:
        return {}
    drift = census["drift"]
    found = [*(each["change"] for each in drift["shortfalls"]), *drift["changes"].values()]
    changes = [change for change in found if change and change["biases"]]
    test = {
        "is_armed": bool(drift["shortfalls"]),
        "doubts": [(start, end, _UNKNOWN_EFFECT) for start, end in census["tainted"]],
    }
    if change := max(changes, key=lambda change: change["holds"], default=None):
        facts = {"effect": _UNKNOWN_EFFECT, "has_pairs": not change["holds"], "hides_drops": True}
        test["trouble"] = facts | {"change": change}
    return census | {"tests": [test] * columns}


def _episodes(store: Store, model: Old, now: int) -> Changes:
    key = b"history/%d/episodes" % model["serial"]
    [stored] = store.read([key])
    if stored is None:
        return {}
    episodes = decode(stored, list[Old])
    for episode in episodes:
        if episode["kind"] == "label_drift" and not episode["ended"]:
            wait = episode["stream"]["wait"]
            horizon = model["horizons"].get(Span.parse(wait).micros if wait else 0, {})
            if not any("trouble" in test for test in horizon.get("labels", {}).get("tests", ())):
                facts = {"before": "firing", "after": "healthy", "told": now}
                episode["ended"] = (
                    episode["fired"] | facts | {"time": horizon.get("last_time", now)}
                )
    return {key: encode(episodes)}
