"""The flights as predictions and labels, and when each reaches Kafka. Times are in µs."""

from collections import defaultdict

import numpy as np
import pyarrow.parquet as pq

HOUR = 3600 * 10**6
DAY = 24 * HOUR
WAIT = DAY
LOAD = HOUR // 2  # each feed sends one message to each partition this often
PARTITIONS = 3
PAUSES = 8


class Flights:
    """Scores, outcomes, airports and departure times are the file's. The labels' times are drawn.

    Most labels take a few hours, one in a hundred misses the wait, and two never come. In each
    pause the label job sends nothing for longer than the wait, and then sends all that it owes.
    Labels are dated when they are sent, so only a hold can save those of a pause.

    The scores are shuffled for three days from the start of every other pause, and from a fortnight
    after the others, so that there are drops to compare.
    """

    def __init__(self, path, rng):
        table = pq.read_table(path).sort_by("time")
        count = len(table)
        # Many flights share a minute, and a window of the last N needs one order.
        self.time = table["time"].cast("int64").to_numpy() + 10 * np.arange(1, count + 1)
        self.score = table["score"].to_numpy().astype(float)
        self.label = table["label"].to_numpy()
        self.origin = table["origin"].to_numpy().astype(str)
        self.carrier = table["carrier"].to_numpy().astype(str)
        self.start, self.end = _load_after(self.time[0]) - LOAD, _load_after(self.time[-1])
        starts = np.linspace(self.start, self.end, PAUSES + 2, dtype=int)[1:-1]
        starts += rng.integers(-5 * DAY, 5 * DAY, PAUSES)
        ends = starts + rng.integers(2 * DAY, 4 * DAY, PAUSES)
        self.pauses = list(zip(starts.tolist(), ends.tolist(), strict=True))

        for start in starts + 14 * DAY * (np.arange(PAUSES) % 2):
            broken = (start <= self.time) & (self.time < start + 3 * DAY)
            self.score[broken] = rng.permutation(self.score[broken])

        fate = rng.random(count)
        delay = rng.integers(HOUR, 7 * HOUR, count)
        self.is_told, self.is_late = fate >= 0.02, fate > 0.99
        for start, end in self.pauses:
            # A hold takes even late labels.
            self.is_late &= (self.time < start - 2 * WAIT) | (self.time > end + WAIT)
        self._label_ready = _load_after(self.time + delay + WAIT * self.is_late)
        label_sent = np.where(self.is_told, self._label_ready, 0)
        for start, end in self.pauses:
            label_sent[(start <= label_sent) & (label_sent < end)] = _load_after(end)
        self._sent = {"predictions": _load_after(self.time), "labels": label_sent}

    def messages(self, since, until):
        """(topic, partition, time, rows) of what is sent after one time and up to another."""
        predictions = {"time": self.time, "score": self.score, "origin": self.origin}
        predictions["carrier"] = self.carrier
        for topic, ready, columns in (
            ("predictions", self._sent["predictions"], predictions),
            ("labels", self._label_ready, {"label": self.label}),
        ):
            sent, loads = self._sent[topic], defaultdict(list)
            for n in np.flatnonzero((since < sent) & (sent <= until)).tolist():
                row = {name: column[n].item() for name, column in columns.items()}
                loads[sent[n], ready[n], n % PARTITIONS].append({"id": f"flight-{n}", **row})
            for (time, _, partition), rows in sorted(loads.items()):
                yield topic, partition, time, rows

    def may_be_held(self, clock):
        """While predictions wait for a backfill, the rule alone does not say what is counted."""
        return any(start <= clock < end + WAIT for start, end in self.pauses)


def _load_after(time):
    return (time // LOAD + 1) * LOAD
