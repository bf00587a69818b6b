"""Brings a state of format 1 to format 2.

The waiting predictions and labels are copied first, page by page and under new keys, in as many
writes as that takes. One last write changes the rest, deletes the old keys and raises the format.
Until then the old state is whole, and a migration that is killed goes on where it was.

Windows, counters, baselines and firing alerts are kept. A learned baseline that differs from the
pooled AUC by more than the tolerance is corrected and learned again.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from monitor.engine.storage import Changes, Store, decode, encode, fetch
from monitor.state.format_1 import alerts
from monitor.state.format_1.join import OldJoin
from monitor.timespan import DAY, HOUR, NEVER

Old = dict[str, Any]

_PROGRESS_KEY = b"migration"


class _Copied(NamedTuple):
    steps: int
    save: int
    spellings: list[str]


def migrate(store: Store) -> Iterator[tuple[Changes, bool]]:
    """Each write, and whether it is the last."""
    stored, progress, saves = store.read([b"engine", _PROGRESS_KEY, b"saves"])
    if stored is None:
        yield {}, True
        return
    engine = decode(stored, Old)
    models = {
        name: decode(fetch(store, b"model/%d" % n), Old) for name, n in engine["models"].items()
    }
    join = OldJoin(store, engine, models)
    done, save = 0, int(saves or 0)
    last = decode(progress, _Copied) if progress else None
    # After any other save the old release has run again, and what was copied is out of date.
    if last and last.save == save:
        done, join.spellings = last.steps, last.spellings
    for step, copy in enumerate(join.steps()):
        if step >= done:
            save += 1
            stale = {} if step else dict.fromkeys([b"ids/", b"waiting/", b"unmatched/"])
            yield (
                stale | copy() | {_PROGRESS_KEY: encode(_Copied(step + 1, save, join.spellings))},
                False,
            )
    changes: Changes = {_PROGRESS_KEY: None, b"engine": encode(_engine(engine, join))}
    changes |= dict.fromkeys([b"id/", b"predictions/", b"labels/"])
    for model in models.values():
        for track in model["tracks"].values():
            for number in track["groups"]:
                name = f"stream/{model['serial']}/{track['serial']}/{number}"
                changes |= alerts.of_slice(store, name, model["meaning"])
        changes[b"model/%d" % model["serial"]] = encode(_model(model, engine))
    yield changes, True


def _engine(old: Old, join: OldJoin) -> Old:
    strays = {"queue": old["join"]["labels"], "history_began": old["join"]["history_began"]}
    state = {"index": {}, "strays": strays, "spellings": join.spellings}
    gaps = [(start, {"feed": "labels", "until": end}) for start, end in old["gaps"]]
    clocks = {"watermark": old["clock"], "joined_until": old["clock"]}
    return old | clocks | {"join": state, "gaps": gaps}


def _model(old: Old, engine: Old) -> Old:
    """Fields that are no longer known are passed over when it is read."""
    for version in old["outlook"]["versions"].values():
        version["drift"] = alerts.of_scores(version["drift"])
    for delays in old["counts"]["delays"].values():
        delays["milliseconds"] = round(1000 * delays["seconds"])
    cursors = [track["cursor"] for wait, track in old["tracks"].items() if wait]
    return old | {
        "fingerprint": old["meaning"],
        "roster": old["groups"],
        "scores": old["outlook"] | {"bursts": {}},
        "horizons": {
            w: track | {"slices": {"numbers": track["groups"]}}
            for w, track in old["tracks"].items()
        },
        "waiting": old["timeline"] | {"start": min(cursors, default=old["timeline"]["end"])},
        "health": {
            **_feed(old["feed"], engine["gaps"], old["meaning"]["longest_wait"]),
            "late": old["lateness"] | {"recent": old["lateness"]["slices"]},
            "last_unreadable": old["last_unreadable_label"],
            "blind_until": old["blind_until"],
        },
    }


def _feed(old: Old, gaps: list[tuple[int, int]], wait: int) -> Old:
    """Format 1 knew neither sources nor delays, so its one source has no name and any delay."""
    anywhere = {"source": "", "spread": (0, wait)}
    holes = [anywhere | {"began": start, "ended": end} for start, end in gaps]
    if not (old["cadence"] and old["labels"]):
        return {"holes": holes}
    cadence, predictions = old["cadence"], old["predictions_at_last_label"]
    source = {"cadence": cadence, "first": cadence["first"], "labels": old["labels"]}
    silences = filter(None, [*old["outages"], old["silence"]])
    outages = [anywhere | _outage(silence, wait) for silence in silences]
    sources = {"": source | {"predictions": predictions}}
    return {"holes": holes, "feed": {"sources": sources, "outages": outages}}


def _outage(silence: Old, wait: int) -> Old:
    began, ended = silence["began"], silence["ended"]
    return {
        "began": began,
        "overdue": began + silence["patience"],
        "bound": 7 * DAY,
        "exposed": began - wait,
        "heirs_from": NEVER,
        "ended": ended,
        "step_ends": ended + min((ended - began) // 10 + 1, HOUR),
        "backfilled": None if ended == NEVER else ended <= began + wait // 10,
        "step_late": 0,
        "caught_up": 0,
    }
