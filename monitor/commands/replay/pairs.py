"""Collects a backtest's counted pairs into one Parquet file."""

from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import groupby
from pathlib import Path

import numpy as np

from monitor.engine.attributes import ID, TIME, Attributes, of_numbers
from monitor.engine.history.export import DELAY, LABEL, SCORE, VERSION, WAIT, CountedPairs
from monitor.net.urls import Location
from monitor.outputs.export.parquet import join_files, write_pairs
from monitor.sources.files.workspace import Workspace

_AT_ONCE = 120_000


class PairsFile:
    """`untrue` names the columns that the files gave no values for, and the replay made up.

    A thread writes each part while the next is counted.
    """

    def __init__(self, file: Location, space: Workspace, untrue: Iterable[str]) -> None:
        self._file, self._space, self._untrue = file, space, [*untrue]
        self._held: list[CountedPairs] = []
        self._parts: list[Path] = []
        self._thread = ThreadPoolExecutor(1, "pairs")
        self._writing: Future[None] | None = None

    def add(self, pairs: Iterable[CountedPairs]) -> None:
        self._held += pairs
        if sum(len(each.columns) for each in self._held) >= _AT_ONCE:
            self._wait()
            self._writing, self._held = self._thread.submit(self._write, self._held), []

    def finish(self) -> None:
        self._wait()
        self._write(self._held)
        if not self._parts:
            names = ID, VERSION, TIME, f"{SCORE}0", LABEL, DELAY, WAIT
            write_pairs("", Attributes.none(0).columns(names), self._file)
        else:
            join_files(self._parts, self._file)

    def close(self) -> None:
        self._thread.shutdown()

    def _wait(self) -> None:
        if self._writing:
            self._writing.result()

    def _write(self, held: list[CountedPairs]) -> None:
        held.sort(key=lambda each: each.model)
        for model, own in groupby(held, lambda each: each.model):
            pairs = Attributes.concat([each.columns for each in own])
            columns = pairs.columns(pairs.names)
            columns |= dict.fromkeys(self._untrue, of_numbers(np.full(len(pairs), np.nan)))
            self._parts.append(self._space.new_file())
            write_pairs(model, columns, self._parts[-1], "snappy")
