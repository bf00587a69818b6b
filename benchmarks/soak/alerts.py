"""The alerts that the monitor must raise: those of one replay of the right pairs, ready joined."""

from datetime import datetime

import numpy as np

from benchmarks.soak.flights import WAIT
from monitor import backtest


def expected_drops(flights):
    """Each as its segment, and the seconds at which it fires and resolves."""
    pairs = flights.is_told & ~flights.is_late
    table = {name: getattr(flights, name)[pairs] for name in ("score", "label", "origin")}
    table["time"] = flights.time[pairs].astype("datetime64[us]")
    alerts = backtest(table, segment="origin").to_dict()["alerts"]
    return {_episode(alert) for alert in alerts if alert["kind"] == "auc_drop"}


def differences(expected, episodes, clock):
    """A line for each drop that differs, and for any `label_drift`."""
    counted_until = (clock - WAIT) // 10**6
    due = {
        (segment, fired, resolved if resolved and resolved <= counted_until else None)
        for segment, fired, resolved in expected
        if fired <= counted_until
    }
    found = {_episode(episode) for episode in episodes if episode["kind"] == "auc_drop"}
    return [
        *(f"the drop {_in_words(*drop)} is missing" for drop in due - found),
        *(f"the drop {_in_words(*drop)} should not be there" for drop in found - due),
        *(f"label_drift fired: {e['labels']}" for e in episodes if e["kind"] == "label_drift"),
    ]


def _episode(alert):
    return alert["segment"], _seconds(alert["fired_at"]), _seconds(alert["resolved_at"])


def _seconds(time):
    """The report spells times out, and the status page counts them."""
    return time and int(datetime.fromisoformat(time).timestamp() if isinstance(time, str) else time)


def _in_words(segment, *times):
    fired, resolved = (time and np.datetime64(time, "s") for time in times)
    return f"of {segment or 'the total'} from {fired} to {resolved}"
