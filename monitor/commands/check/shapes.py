"""What a sample of a topic's records says of the config's `fields`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from msgspec import structs

from monitor.commands.check.remarks import Remark, warning
from monitor.decode.advice import wrapping
from monitor.decode.decoder import Decoder, Selection
from monitor.decode.fields import LIKELY_WEIGHTS, FieldSource, getter, matcher, paths_of
from monitor.decode.packing import Record
from monitor.decode.paths import HEADERS, KEY
from monitor.decode.shapes import RecordSample, label_doubts, score_doubts
from monitor.engine.batch import Batch, Feed, Kind, Reason
from monitor.stats.arrays import Floats, grouped

_MOST_RECORDS = 200
_MOST_SCORES = 20_000  # the latest of each model
_ABSENT = object()
_BLAMED = {
    Reason.BAD_ID: "id",
    Reason.BAD_SCORE: "score",
    Reason.NEEDS_CLASSES: "score",
    Reason.BAD_TIME: "time",
    Reason.BAD_WEIGHT: "weight",
    Reason.NO_LABEL: "label",
    Reason.UNKNOWN_LABEL: "label",
}


class Shapes:
    """Keeps a topic's first records and latest scores, to find fields that are named wrongly."""

    def __init__(self, decoder: Decoder) -> None:
        self._decoder = decoder
        self._records: list[Record] = []
        self._scores: dict[str, Floats] = {}
        self._labels: Counter[str] = Counter()

    @property
    def room(self) -> int:
        return _MOST_RECORDS - len(self._records)

    def note(self, records: Sequence[Any], batch: Batch) -> None:
        self._records += [record for record in records if type(record) is dict]
        self._labels.update(batch.label[batch.kind <= Kind.LABEL].tolist())
        scored = batch[batch.kind <= Kind.JOINED]
        for code, rows in grouped(scored.model.codes):
            model, own = scored.model.values[code], scored.score[rows, 0]
            self._scores[model] = np.append(self._scores.get(model, []), own)[-_MOST_SCORES:]

    def lacking(self, record: Any, reason: Reason) -> list[str]:
        """The paths that a record was rejected for not having."""
        paths = self._blamed(record, reason)
        return [f"`{path}`" for path in paths if getter(path)(record, _ABSENT) is _ABSENT]

    def wrapped(self, record: Any, reason: Reason) -> str | None:
        """What hides the value that a record was rejected for."""
        paths = self._blamed(record, reason)
        return next(filter(None, (wrapping(p, getter(p)(record, None)) for p in paths)), None)

    def _blamed(self, record: Any, reason: Reason) -> list[str]:
        key = _BLAMED.get(reason)
        return [
            path
            for selection in self._decoder.selections
            if key and self._own(selection, [record])
            for path in _needed(getattr(selection.fields, key) or key)
        ]

    def remarks(self) -> Iterator[Remark]:
        settings = self._decoder.settings
        texts = [*label_doubts(self._labels, settings.default)]
        for model, scores in self._scores.items():
            if not settings.rules(model).classes:
                texts += score_doubts(scores)
        for selection in self._decoder.selections:
            if records := self._own(selection, self._records):
                texts += self._not_found(selection, records)
                if selection.feed is Feed.PREDICTIONS:
                    texts += self._doubts(selection, records)
        return map(warning, dict.fromkeys(texts))

    def _own(self, selection: Selection, records: Sequence[Any]) -> list[Record]:
        """Labels on a topic of predictions are rare, and hard to tell, so they are not judged."""
        feeds = {each.feed for each in self._decoder.selections if not each.where}
        if selection.feed is Feed.LABELS and not selection.where and len(feeds) > 1:
            return []
        matches = matcher({p: v for p, v in selection.where.items() if not p.startswith(HEADERS)})
        return [record for record in records if type(record) is dict and matches(record)]

    def _not_found(self, selection: Selection, records: list[Record]) -> Iterator[str]:
        named = [(f"fields.{k}", field) for k, field in structs.asdict(selection.fields).items()]
        if selection.feed is Feed.PREDICTIONS:
            named.append(("segments", self._decoder.settings.default.segments))
        for key, field in named:
            for path in _needed(field):
                get = getter(path)
                if all(get(record, _ABSENT) is _ABSENT for record in records):
                    yield f"`{key}` names `{path}`, which none of the first messages has"

    def _doubts(self, selection: Selection, records: list[Record]) -> Iterator[str]:
        fields = selection.fields
        for name in LIKELY_WEIGHTS:
            is_unused = fields.weight is None and name not in self._decoder.paths
            if is_unused and any(name in record for record in records):
                yield (
                    f"the field `{name}` is not used; if it holds sample weights, name it in"
                    " `predictions.fields.weight`"
                )
        if not (isinstance(fields.id, FieldSource) or isinstance(fields.score, tuple)):
            paths = [next(paths_of(getattr(fields, k)), k) for k in ("id", "score", "label")]
            yield from RecordSample(records, *paths).doubts(self._decoder.settings.default)


def _needed(field: Any) -> list[str]:
    """Give a field's paths into a message's value, unless a constant stands in."""
    if isinstance(field, FieldSource) and field.constant is not None:
        return []
    return [path for path in paths_of(field) if not path.startswith((KEY, HEADERS))]
