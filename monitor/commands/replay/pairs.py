"""Collects a backtest's counted pairs into one Parquet file."""

from collections.abc import Iterable
from itertools import groupby
from pathlib import Path

import numpy as np

from monitor.engine.attributes import ID, TIME, Attributes, of_numbers
from monitor.engine.history.export import DELAY, LABEL, SCORE, VERSION, WAIT, CountedPairs
from monitor.net.urls import Location
from monitor.outputs.export.parquet import join_files, write_pairs
from monitor.sources.files.workspace import Workspace

_AT_ONCE = 250_000


class PairsFile:
    """`untrue` names the columns that the files gave no values for, and the replay made up."""

    def __init__(self, file: Location, space: Workspace, untrue: Iterable[str]) -> None:
        self._file, self._space, self._untrue = file, space, [*untrue]
        self._held: list[CountedPairs] = []
        self._parts: list[Path] = []

    def add(self, pairs: Iterable[CountedPairs]) -> None:
        self._held += pairs
        if sum(len(each.columns) for each in self._held) >= _AT_ONCE:
            self._write_held()

    def finish(self) -> None:
        self._write_held()
        if not self._parts:
            names = ID, VERSION, TIME, f"{SCORE}0", LABEL, DELAY, WAIT
            write_pairs("", Attributes.none(0).columns(names), self._file)
        else:
            join_files(self._parts, self._file)

    def _write_held(self) -> None:
        self._held.sort(key=lambda each: each.model)
        for model, own in groupby(self._held, lambda each: each.model):
            pairs = Attributes.concat([each.columns for each in own])
            columns = pairs.columns(pairs.names)
            columns |= dict.fromkeys(self._untrue, of_numbers(np.full(len(pairs), np.nan)))
            self._parts.append(self._space.new_file())
            write_pairs(model, columns, self._parts[-1])
        self._held = []
