"""Drives the engine through the sorted rows, and its watermark to the end."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from itertools import chain

import numpy as np
from msgspec import structs

from monitor.commands.replay.pairs import PairsFile
from monitor.commands.replay.request import Request
from monitor.engine.admission.bursts import starts_with_burst
from monitor.engine.batch import Batch
from monitor.engine.settings import ENDLESS, Settings
from monitor.engine.snapshot import Snapshot
from monitor.sources.files.merge import Sorted, merged, read_ahead
from monitor.sources.files.times import EARLIEST
from monitor.state.scratch import scratch_engine
from monitor.timespan import DAY, NEVER

_POINTS = 250
_LONGEST_BY = {"day": 45 * DAY, "week": 270 * DAY, "month": 4 * 366 * DAY, "quarter": NEVER}


def play(
    request: Request,
    settings: Settings,
    predictions: Sorted,
    labels: Sorted | None,
    pairs: PairsFile | None,
) -> Snapshot:
    wait, total = settings.longest_wait, predictions.rows + (labels.rows if labels else 0)
    batches, span = predictions.batches, predictions.span[1] - predictions.span[0]
    endless = wait if wait == ENDLESS.micros else 0
    if labels and endless and not settings.counts_each:
        batches = chain(_dated(labels, EARLIEST), batches)
    elif labels and not (settings.timed and len(labels.first_times)):
        # Labels without times follow every scoring.
        batches = chain(batches, _dated(labels, predictions.span[1]))
    elif labels:
        batches = merged(batches, labels.batches)
    by = request.by
    if request.charts and settings.timed and not by:
        by = next(by for by, longest in _LONGEST_BY.items() if span <= longest)
    settings = replace(
        settings, starts_with_burst=starts_with_burst(predictions.first_times), by=by
    )

    with scratch_engine(settings) as engine, closing(read_ahead(batches)) as coming:

        def hand_over() -> None:
            if pairs:
                pairs.add(engine.take_pairs())

        engine.chart_step = span // _POINTS + 1 if request.charts else 0
        done, last = 0, EARLIEST
        for batch in coming:
            last = int(batch.time[-1])
            engine.advance(batch, last)
            hand_over()
            done += len(batch)
            request.on_progress("Replaying", done / total)
        until = last if request.until is None else request.until
        has_more = engine.advance(None, until + 1 + endless, rounds=1)
        while has_more:
            hand_over()
            has_more = engine.advance(None, None, rounds=1)
        engine.flush()
        hand_over()
        snapshot = engine.snapshot()
    return structs.replace(snapshot, clock=snapshot.clock and snapshot.clock - endless)


def _dated(labels: Sorted, time: int) -> Iterator[Batch]:
    return (structs.replace(batch, time=np.full(len(batch), time)) for batch in labels.batches)
