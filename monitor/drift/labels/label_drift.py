"""Weighs the labels of a stream of due predictions, block by block.

The recent blocks are weighed together, back to the last sudden change in how many predictions get
a label of each class. So a lasting shortage is measured well, and its start and its end show at
once. A block teaches the usual table when it is no longer recent, unless it is in doubt or
the model has become worse.

A block is as long as the drop test's, which needs three to fire. So a shortage is known before the
drop that it would cause. While nothing changes, blocks are merged and weighed less often.

Pairs in doubt are tested against the baseline plus the labels' effect, and teach it nothing. A
change that lasts 28 days lowers the baseline by its effect, until the labels come back.
"""

import math
from functools import reduce
from typing import NamedTuple

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from monitor.drift.blocks import OF_EACH_CLASS
from monitor.drift.distinct import DistinctIds
from monitor.drift.labels import table
from monitor.drift.labels.blocks import FEWEST_ROWS, OpenTable, TableBlock
from monitor.drift.labels.change import LabelChange, change_of
from monitor.drift.labels.doubts import Doubt, Doubts, ended_at
from monitor.drift.labels.shortage import ranks_worse, weigh
from monitor.drift.labels.table import NEGATIVES, POSITIVES
from monitor.drift.labels.thinning import TINY, Shortage
from monitor.stats.arrays import Floats
from monitor.timespan import DAY, NEVER

_MOST_ROWS = 100_000  # in a block
_WARM_UP, _TO_END = 8, 6  # blocks. Fewer might show no shortage by chance.
_MOST_MERGED, _MOST_RECENT = 6, 10
_MEMORY, _LEAST_MEMORY = 90 * DAY, 200  # of the usual table, as a span and in blocks
_SLIGHT, _NOTABLE, _SUDDEN = 2.5, 9.0, 20.0  # G statistics
_Z_TO_BEGIN, _Z_TO_GO_ON = (4.5, 4.0), (2.0, 1.0)  # of the effect, and of its sign among negatives
_LEAST_MOVED, _MOST_MOVED = 0.5, 2.5  # times the effect
_PRECISION = 0.003  # of an effect
_NEXT_TO_NONE = 0.02  # of a class's labels
_MOSTLY_GONE = 0.3  # of a kind's or a class's
_NEW_AGAIN = 0.03  # An accepted effect that has moved by so much is new trouble.
_LONGEST_REST = 7 * DAY  # without any label, as where only weekdays are labelled
_MOST_DOUBTS = 200
NEW_NORMAL_AFTER = 28 * DAY


class LabelRules(NamedTuple):
    missing_is_negative: bool
    tolerance: float  # the effect that is harmless
    useless: float  # the AUC below which a model is no better than random
    classes: tuple[str, str]  # the names of the negatives and the positives
    sources: list[str]


class Trouble(Struct, frozen=True):
    """The shortage that stands now."""

    change: LabelChange
    effect: float
    has_pairs: bool  # Neither class has lost all its labels.
    hides_drops: bool
    accepted: float | None = None  # its effect when it became the new normal


class Tables(Struct):
    """The large part of the test, which changes only when a block closes."""

    usual: Floats = field(default_factory=lambda: table.empty().astype(float))
    blocks: float = 0.0  # in the usual table, faded as it is
    is_learned: bool = False
    is_worse: bool = False  # The recent blocks rank clearly worse than the usual table.
    recent: list[TableBlock] = field(default_factory=list)


class LabelDrift(Struct):
    """The `label_drift` test of one column of scores."""

    block: OpenTable = field(default_factory=OpenTable)
    block_rows: int = FEWEST_ROWS
    is_armed: bool = False
    trouble: Trouble | None = None
    doubts: Doubts = ()
    normal_from: int = -NEVER  # Earlier doubts are only history.
    labelled_at: int = 0  # the end of the latest block that had a label

    def observe(self, block: TableBlock, tables: Tables, rules: LabelRules) -> None:
        recent = tables.recent
        self.labelled_at = block.ended if any(block.outcomes[1:]) else self.labelled_at
        if len(block.table) > len(tables.usual):
            tables.usual = table.grown(tables.usual, len(block.table))
            for each in recent:
                each.table = table.grown(each.table, len(block.table))
        if not tables.is_learned:
            self._warm_up(block, tables, rules)
            return
        if len(recent) > 2 and recent[-1].parts < _MOST_MERGED and not _changes(recent[-1], block):
            recent[-1].merge(block)
            if not _changes(recent[-2], recent[-1]):
                return
        else:
            recent.append(block)
        # A young table needs its blocks sooner.
        most = int(tables.blocks / _MOST_MERGED / 2) + 3 if not self.trouble else _MOST_RECENT
        for _ in range(max(len(recent) - min(most, _MOST_RECENT), _last_change(recent, _SUDDEN))):
            oldest = recent.pop(0)
            if not (tables.is_worse or (self.doubts and oldest.ended < self.doubts[-1].end)):
                self._learn(oldest, tables, rules)
        self._judge(tables, rules)

    def end_trouble(self, time: int) -> None:
        self.trouble, self.doubts = None, ended_at(self.doubts, time)

    def _warm_up(self, block: TableBlock, tables: Tables, rules: LabelRules) -> None:
        if any(block.outcomes[1:]):
            self._learn(block, tables, rules)
        enough = _rarest(tables.usual, rules) >= _WARM_UP * OF_EACH_CLASS
        tables.is_learned = enough or bool(tables.usual.sum() >= _WARM_UP * _MOST_ROWS)
        self.is_armed |= tables.is_learned

    def _learn(self, block: TableBlock, tables: Tables, rules: LabelRules) -> None:
        kept = 1 - min((block.ended - block.began) / _MEMORY, block.parts / _LEAST_MEMORY)
        tables.usual = kept * tables.usual + block.table
        tables.blocks = kept * tables.blocks + block.parts
        # A class that has hardly shown as yet must not make the next block endless.
        rows = OF_EACH_CLASS * tables.usual.sum() / (_rarest(tables.usual, rules) + 5)
        self.block_rows = int(min(max(rows, FEWEST_ROWS), _MOST_ROWS))

    def _judge(self, tables: Tables, rules: LabelRules) -> None:
        recent, start = tables.recent, tables.recent[0].began
        # Trouble begins within a block, which then understates it.
        blocks = recent[1:] if self.trouble and len(recent) > 1 else recent
        found = np.sum([block.table for block in blocks], axis=0, dtype=float)
        found /= _rows_an_id(blocks, found.sum())
        tables.is_worse = ranks_worse(tables.usual, found, rules.missing_is_negative)
        shortage = weigh(tables.usual, found, rules.missing_is_negative)
        trouble = shortage and self._trouble_in(shortage, tables, rules)
        if trouble and not (self.trouble and _are_alike(self.trouble, trouble)):
            doubts = *ended_at(self.doubts, start), Doubt(start, NEVER, trouble.effect)
            self.trouble, self.doubts = trouble, doubts[-_MOST_DOUBTS:]
        elif self.trouble and not trouble and sum(block.parts for block in blocks) >= _TO_END:
            self.end_trouble(start)

    def _trouble_in(self, shortage: Shortage, tables: Tables, rules: LabelRules) -> Trouble | None:
        effect, kept, usual = shortage.effect, shortage.kept, tables.usual.sum(axis=1)
        since, now = tables.recent[0].began, tables.recent[-1].ended
        least, most = sorted(
            (usual[kinds] @ kept[kinds] + TINY) / (usual[kinds].sum() + TINY)
            for kinds in (NEGATIVES, POSITIVES)
        )
        has_pairs = bool(least >= _NEXT_TO_NONE)
        if not has_pairs and most < _MOSTLY_GONE:
            # No pair is wrong, and so this is trouble only once there has long been none.
            if now - self.labelled_at < _LONGEST_REST:
                return None
        elif has_pairs and not self._matters(shortage, rules):
            return None
        left = kept[POSITIVES][usual[POSITIVES] > _NEXT_TO_NONE * usual[POSITIVES].sum()]
        flatters = effect > 0 and bool(left.min(initial=1) < _MOSTLY_GONE)
        hides_drops = not has_pairs or flatters or shortage.level + effect < rules.useless
        accepted = None
        if old := self.trouble:
            is_new = old.accepted is not None and abs(effect - old.accepted) > _NEW_AGAIN
            since, accepted = (now, None) if is_new else (old.change.since, old.accepted)
        # An AUC that the labels flatter never gets its band back by waiting.
        if accepted is None and effect < 0 and now - since >= NEW_NORMAL_AFTER:
            accepted = effect
        change = change_of(usual / usual.sum(), kept, since, rules.classes, rules.sources)
        return Trouble(change, effect, has_pairs, hides_drops, None if hides_drops else accepted)

    def _matters(self, shortage: Shortage, rules: LabelRules) -> bool:
        z, least_sign = _Z_TO_GO_ON if self.trouble else _Z_TO_BEGIN
        if abs(shortage.effect) <= max(rules.tolerance, z * shortage.error):
            return False
        moved = shortage.moved / shortage.effect
        if shortage.sign is not None and (shortage.sign < least_sign or moved > _MOST_MOVED):
            return False  # Positives have become scarce, or something else is at work.
        # Trouble begins only once the AUC has really moved that way.
        return bool(self.trouble) or moved > _LEAST_MOVED


def _rarest(usual: Floats, rules: LabelRules) -> float:
    unlabelled, negatives, positives = table.outcomes(usual)
    return min(positives, negatives + unlabelled if rules.missing_is_negative else negatives)


def _rows_an_id(blocks: list[TableBlock], rows: float) -> float:
    """The scorings of one id share their outcome, and so are only one piece of evidence."""
    sketches = [block.ids for block in blocks if block.ids]
    ids = reduce(DistinctIds.merge, sketches).count if sketches else 0
    return max(rows / ids, 1) if ids else 1


def _changes(earlier: TableBlock, later: TableBlock) -> bool:
    before, now = (block.outcomes[0] / sum(block.outcomes) for block in (earlier, later))
    return bool(_last_change([earlier, later], _SLIGHT if now > before else _NOTABLE))


def _last_change(blocks: list[TableBlock], least: float) -> int:
    """The place from which the blocks' outcomes differ most from those before, or 0 if none do."""
    earlier = [0.0, 0.0, 0.0]
    later = [sum(counts) for counts in zip(*(block.outcomes for block in blocks), strict=True)]
    best, place = _likelihood(later) + least / 2, 0
    for end, block in enumerate(blocks[:-1], 1):
        for outcome, count in enumerate(block.outcomes):
            earlier[outcome] += count
            later[outcome] -= count
        apart = _likelihood(earlier) + _likelihood(later)
        if apart > best:
            best, place = apart, end
    return place


def _likelihood(counts: list[float]) -> float:
    rows, logarithm = sum(counts), 0.0
    for count in counts:
        if count:
            logarithm += count * math.log(count / rows)
    return logarithm


def _are_alike(old: Trouble, new: Trouble) -> bool:
    return (
        replace(new, change=old.change, effect=old.effect) == old
        and abs(new.effect - old.effect) <= _PRECISION
    )
