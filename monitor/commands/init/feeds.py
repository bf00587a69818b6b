"""The sections of the predictions and of the labels, for the kinds of message that were found."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from monitor.commands.init import vocabulary
from monitor.commands.init.filters import Filter, filter_for, one_or_all
from monitor.commands.init.ids import Link, links, second_part, tells_apart
from monitor.commands.init.labels import Outcome, outcome_in, plausible_labels
from monitor.commands.init.scores import SURE, Score, scores_in
from monitor.commands.init.survey import Field, Survey
from monitor.commands.init.text import Noted, Offered, flow
from monitor.commands.init.topics import Topic
from monitor.config.schema import ConfigError
from monitor.decode.fields import LIKELY_WEIGHTS

_MOST_KINDS = 3  # of one feed in one topic
_MOST_OTHERS = 3

Section = dict[str, Any]


class Scored(NamedTuple):
    """One kind of message with scores."""

    survey: Survey
    scores: list[Score]
    where: Filter


class Labelled(NamedTuple):
    """One kind of message with outcomes."""

    topic: Topic
    survey: Survey
    links: list[Link]
    outcome: Outcome
    where: Filter


class Feeds:
    def __init__(self, predictions: Topic, labels: Sequence[Topic]) -> None:
        self._topic = predictions
        self.scored, unscored = _scored(predictions)
        self.score = self.scored[0].scores[0]
        self.predictions = self.scored[0].survey
        if self.scored[1:]:
            self.predictions = Survey([r for kind in self.scored for r in kind.survey.records])
        self.labelled: list[Labelled] = []
        self.own_labels: list[Field] = []  # of predictions that come joined
        for topic in labels:
            self._add_labels(topic, Survey(topic.records), [])
            if not any(kind.topic is topic for kind in self.labelled):
                raise ConfigError(
                    f"no field of topic {topic.name} has the values of one of {predictions.name},"
                    " in the sample; so no label could find its prediction"
                )
        if not labels:
            self._add_labels(predictions, unscored, self.predictions.records)
        if not self.labelled:
            self.own_labels = self._joined_labels()

    @property
    def spellings(self) -> Counter[str]:
        fields = [kind.outcome.labels[0] for kind in self.labelled if kind.outcome.labels]
        return sum((field.texts for field in (*fields, *self.own_labels[:1])), Counter[str]())

    @property
    def has_only_positives(self) -> bool:
        """Some source does."""
        return any(not kind.outcome.labels for kind in self.labelled)

    def sections(self, positive: Any, stopped: Filter) -> dict[str, Any]:
        """`stopped` leaves out the predictions that could never get a label."""
        found = {"predictions": one_or_all([self._of_scores(k, stopped) for k in self.scored])}
        if self.labelled:
            found["labels"] = one_or_all([self._of_labels(k, positive) for k in self.labelled])
        return found

    def _add_labels(self, topic: Topic, survey: Survey, others: Sequence[Any]) -> None:
        for _ in range(_MOST_KINDS):
            ours = [self.labelled[0].links[0].ours] if self.labelled else self.predictions.fields
            if not (found := links(ours, survey)):
                return
            own, survey = survey.split(value is not None for value in found[0].theirs.values)
            outcome = outcome_in(own, self.score.names, [found[0].theirs.path])
            # Among other kinds of message, one that says nothing is not taken for a positive.
            if others and not (outcome.labels or outcome.only):
                return
            where = filter_for(own, Survey([*others, *survey.records]))
            self.labelled.append(Labelled(topic, own, found, outcome, where))
            others = [*others, *own.records]

    def _joined_labels(self) -> list[Field]:
        """A label that a threshold on the score gives exactly is the predicted class."""
        survey = self.predictions
        fields = [field for field in survey.fields if field.is_category]
        fields = [f for f in fields if not _follows(f, survey[self.score.path])]
        if labels := plausible_labels(fields, self.score.names, 2):
            return labels
        raise ConfigError(
            f"topic {self._topic.name} has scores but no labels; name their topic with --labels"
        )

    def _id_parts(self, kind: Labelled) -> tuple[str, str] | None:
        link = kind.links[0]
        own = link._replace(theirs=kind.survey[link.theirs.path])
        return second_part(own, self.predictions, kind.survey)

    def _row_suffix(self) -> str | None:
        """A request with one id may hold several rows."""
        suffixes = [kind.links[0].suffix for kind in self.labelled if kind.links[0].suffix]
        has_rows = any(
            _has_lists(label) and not _has_lists(kind.links[0].theirs)
            for kind in self.labelled
            for label in kind.outcome.labels[:1]
        )
        return next(iter(suffixes), "-" if has_rows else None)

    def _id(self, paths: list[str], part: str | None, suffix: str | None) -> Noted:
        def spelled(path: str) -> Any:
            if suffix:
                return {"path": path, "row_suffix": suffix}
            return [path, part] if part else path

        first, *others = dict.fromkeys(paths)
        return Noted(spelled(first), others=(*map(spelled, others[:_MOST_OTHERS]),))

    def _of_scores(self, kind: Scored, stopped: Filter) -> Section:
        fields: Section = {}
        if self.labelled:
            first = self.labelled[0]
            parts, paths = self._id_parts(first), [link.ours.path for link in first.links]
            fields["id"] = self._id(paths, parts and parts[0], self._row_suffix())
        fields["score"] = _first_of([score.path for score in kind.scores])
        if self.own_labels:
            fields["label"] = _first_of([field.path for field in self.own_labels])
        near = kind.survey[kind.scores[0].path].words | vocabulary.AROUND_MODELS
        names = _names(kind.survey, near)
        if self.labelled and not names and not self._id_parts(self.labelled[0]):
            names = _rivals(kind.survey, self.labelled[0].links[0].ours.path)
        for name, paths in names.items():
            fields[name] = _first_of(paths)
        for field in kind.survey.fields:
            if field.path.rpartition(".")[2] in LIKELY_WEIGHTS:
                fields.setdefault("weight", Offered(field.path, "If it is a sample weight."))
        where: Any = kind.where | stopped
        if stopped:
            where = Noted(where, "The others were stopped, and so could never get a label.")
        return _section(self._topic, where, fields, kind.survey)

    def _of_labels(self, kind: Labelled, positive: Any) -> Section:
        link, parts = kind.links[0], self._id_parts(kind)
        paths = [each.theirs.path for each in kind.links]
        suffix = None if link.suffix else self._row_suffix()
        fields: Section = {"id": self._id(paths, parts and parts[1], suffix)}
        where: Any = kind.where
        if kind.outcome.labels:
            fields["label"] = _first_of([field.path for field in kind.outcome.labels])
        else:
            flags = (*(field.path for field in kind.outcome.passed_over[:_MOST_OTHERS]),)
            fields["label"] = Noted({"constant": positive}, "No field looks like a label.", flags)
        if kind.outcome.only:
            field, values = kind.outcome.only
            others = flow([text for text in field.texts if text not in values])
            where = Noted(
                where | {field.path: one_or_all(values)}, f"The sample also has {others}."
            )
        return _section(kind.topic, where, fields, kind.survey)


def _scored(topic: Topic) -> tuple[list[Scored], Survey]:
    """The kinds of message with scores, and the other messages."""
    left, kinds = Survey(topic.records), list[tuple[Survey, list[Score]]]()
    while len(kinds) < _MOST_KINDS and (scores := scores_in(left)):
        if kinds and scores[0].merit < SURE:
            break
        best = scores[0]
        own, left = left.split(best.fits)
        kinds.append((own, [score for score in scores if score.fits == best.fits]))
    if not kinds:
        paths = flow([field.path for field in left.fields if field.texts][:30])
        raise ConfigError(f"no field of topic {topic.name} looks like a score; it has {paths}")
    found = []
    for own, scores in kinds:
        others = [r for other, _ in kinds if other is not own for r in other.records]
        found.append(Scored(own, scores, filter_for(own, Survey([*left.records, *others]))))
    return found, left


def _names(survey: Survey, near: frozenset[str]) -> dict[str, list[str]]:
    """The paths of the model and of its version. A phone's model or an app's version is neither."""
    found: dict[str, list[str]] = {}
    for field in (field for field in survey.fields if field.is_category):
        own = field.words - near
        if own & vocabulary.VERSIONS and own <= vocabulary.VERSIONS | vocabulary.MODELS:
            found.setdefault("version", []).append(field.path)
        elif own and own <= vocabulary.MODELS:
            found.setdefault("model", []).append(field.path)
    for paths in found.values():
        paths.sort(key=lambda path: "model" not in path.lower())
    return dict(sorted(found.items()))


def _rivals(survey: Survey, id: str) -> dict[str, list[str]]:
    """Whatever it is called, a field names the model if its values take turns on the same ids."""
    paths = [
        field.path
        for field in survey.fields
        if field.is_category
        and tells_apart(field, survey[id])
        and sum(a != b for a, b in pairwise(field.values)) > 10 * len(field.texts)
    ]
    return {"model": paths} if paths else {}


def _section(topic: Topic, where: Any, fields: Section, survey: Survey) -> Section:
    for field in [field for field in survey.fields if field.is_time][:1]:
        fields["time"] = Offered(field.path, "Without this, the Kafka timestamp counts.")
    format = None if topic.format_name == "json" else topic.format_name
    section = {"topic": topic.name, "format": format, "where": where, "fields": fields}
    return {key: value for key, value in section.items() if value}


def _first_of(paths: list[str]) -> Noted:
    return Noted(paths[0], others=tuple(paths[1 : 1 + _MOST_OTHERS]))


def _has_lists(field: Field) -> bool:
    return list in map(type, field.values)


def _follows(label: Field, score: Field) -> bool:
    pairs = zip(score.values, map(str, label.values), strict=True)
    in_order = [text for _, text in sorted(p for p in pairs if type(p[0]) in (int, float))]
    return sum(a != b for a, b in pairwise(in_order)) == 1
