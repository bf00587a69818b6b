"""How often a drop's cause is found among the attributes of real flights, and 30 of noise."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import duckdb
import numpy as np
from numpy.random import Generator

from benchmarks.alerts.untidy import DATA
from benchmarks.tables import Table, count
from monitor.commands.replay.backtest import Request, replay
from monitor.config.schema import ModelSection
from monitor.engine.snapshot import AUC_DROP, Episode

_BEFORE, _SINCE, _NOISE = 60_000, 30_000, 30

Flights = dict[str, np.ndarray]
Fault = Callable[[Flights, Generator], Flights]  # It gives the columns that it changes.


@cache
def _flights() -> Flights:
    files = (f"'{DATA / name}.parquet'" for name in ("flights", "flights_attributes"))
    columns = "* REPLACE (epoch(time::TIMESTAMP) AS time, dep_delay::DOUBLE AS dep_delay)"
    rows = duckdb.sql(f"SELECT {columns} FROM {' POSITIONAL JOIN '.join(files)}").fetchnumpy()
    return {name: np.asarray(column) for name, column in rows.items()}


def _swapped(rows: Flights, rng: Generator, chosen: np.ndarray) -> Flights:
    return {"score": np.where(chosen, rng.permutation(rows["score"]), rows["score"])}


def _carrier(rows: Flights, rng: Generator) -> Flights:
    return _swapped(rows, rng, rows["carrier"] == rng.choice(["UA", "B6", "EV", "DL", "AA"]))


def _airport(rows: Flights, rng: Generator) -> Flights:
    return _swapped(rows, rng, rows["origin"] == rng.choice(["EWR", "JFK", "LGA"]))


def _distances(rows: Flights, rng: Generator) -> Flights:
    low, high = np.quantile(rows["distance"], rng.uniform(0, 0.75) + np.array([0, 0.25]))
    return _swapped(rows, rng, (low <= rows["distance"]) & (rows["distance"] <= high))


def _blanks(rows: Flights, rng: Generator) -> Flights:
    is_blank = rng.random(len(rows["score"])) < 0.3
    return {
        "score": np.where(is_blank, rows["score_schedule"], rows["score"]),
        "dep_delay": np.where(is_blank, np.nan, rows["dep_delay"]),
    }


def _all_swapped(rows: Flights, rng: Generator) -> Flights:
    return _swapped(rows, rng, rng.random(len(rows["score"])) < 0.2)


def _all_noisy(rows: Flights, rng: Generator) -> Flights:
    chances = rows["score"].clip(1e-9, 1 - 1e-9)
    odds = chances / (1 - chances) * np.exp(rng.normal(0, 2.5, len(chances)))
    return {"score": odds / (1 + odds)}


def _all_stale(rows: Flights, rng: Generator) -> Flights:
    """Unlike the last two, this is none of the ways of getting worse that the search allows for."""
    is_stale = rng.random(len(rows["score"])) < 0.3
    return {"score": np.where(is_stale, rows["score_schedule"], rows["score"])}


def _all_jittered(rows: Flights, rng: Generator) -> Flights:
    """Nor is this."""
    return {"score": rows["score"] + rng.normal(0, 0.3, len(rows["score"]))}


FAULTS: dict[str, tuple[Fault, str | None]] = {
    "a carrier's scores are random": (_carrier, "carrier"),
    "an airport's are": (_airport, "origin"),
    "those of a quarter of the distances are": (_distances, "distance"),
    "`dep_delay` is blank in 30% of rows": (_blanks, "dep_delay"),
    "all alike: 20% of scores are random": (_all_swapped, None),
    "all alike: noise in the logits": (_all_noisy, None),
    "all alike: noise in the probabilities": (_all_jittered, None),
    "all alike: 30% of scores lack the delay": (_all_stale, None),
}


def broken_flights(fault: Fault, rng: Generator) -> Flights:
    """Real months in their order, of which the last is faulty."""
    start = rng.integers(len(_flights()["score"]) - _BEFORE - _SINCE)
    rows = {name: column[start:][: _BEFORE + _SINCE] for name, column in _flights().items()}
    for name, column in fault(rows, rng).items():
        rows[name] = np.concatenate([rows[name][:_BEFORE], column[_BEFORE:]])
    del rows["score_schedule"]
    for number in range(_NOISE):
        numbers = rng.normal(size=_BEFORE + _SINCE)
        rows[f"noise_{number}"] = numbers if number % 2 else (3 * numbers).round().astype(str)
    return rows


def drop_of(rows: Flights) -> Episode | None:
    path, every_column = Path("flights"), ModelSection(attributes="*")
    snapshot = replay(Request([path], overrides=every_column, frames={path: rows})).snapshot
    drops = (e for e in snapshot.history["default"].episodes if e.kind == AUC_DROP)
    return next((drop for drop in drops if drop.fired.pair > _BEFORE), None)


def on_flights(rng: Generator, runs: int) -> Table:
    yield "fault", "fired", "right as it fired", "right at the end", "a change was named"
    for name, (fault, truth) in FAULTS.items() if DATA.exists() else ():
        drops = [drop_of(broken_flights(fault, rng)) for _ in range(runs)]
        fired = [*filter(None, drops)]
        rights = (
            count(
                [next((c.attribute for c in e.attributes.carriers), None) == truth for e in causes]
            )
            for causes in ([drop.fired.cause for drop in fired], [drop.cause for drop in fired])
        )
        changes = count([bool(drop.cause.attributes.changes) for drop in fired])
        yield name, count([*map(bool, drops)]), *rights, changes
