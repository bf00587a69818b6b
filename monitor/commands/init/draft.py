"""Puts a config together: the feeds first, and then the rules that their events show."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

from monitor.commands.check.matching import Matching
from monitor.commands.check.remarks import counted, portion, quantile, span
from monitor.commands.check.sampler import Budget, in_parts
from monitor.commands.init import vocabulary
from monitor.commands.init.feeds import Feeds
from monitor.commands.init.filters import Filter, one_or_all
from monitor.commands.init.labels import is_negative, is_pending, is_positive
from monitor.commands.init.survey import Field
from monitor.commands.init.text import Noted, Offered, bare, flow
from monitor.commands.init.topics import Topic
from monitor.config.convert import convert
from monitor.config.rules import build_settings
from monitor.config.schema import Config, ConfigError, listed
from monitor.decode.decoder import Decoder, Selection
from monitor.decode.values import parse_label, plain_text
from monitor.engine.batch import Batch, Feed, Kind
from monitor.engine.blindness import sufficient_wait
from monitor.engine.labels.pairing import are_many_rescored
from monitor.engine.settings import POSITIVE, USUAL_LABELS, Settings
from monitor.stats.arrays import how_many

_ANY_WAIT = "1s"  # Until the wait is known, only an id that is sent twice at once is a repeat.
_OUTLIER = 4  # A label that took so many times as long as 99% of them is not waited for.
_MOST_SEGMENTS, _MOST_ATTRIBUTES, _FEWEST_IN_PATTERN = 3, 12, 4

Draft = dict[str, Any]


def draft(predictions: Topic, labels: Sequence[Topic]) -> Draft:
    feeds, topics = Feeds(predictions, labels), [predictions, *labels]
    # The events are decoded once with any spellings, to see which class the scores stand for.
    trial = _with_classes(feeds, {})
    means = _mean_scores(_decoded(trial | {"wait": _ANY_WAIT}, topics)[1])
    config = _with_classes(feeds, means)
    settings, events = _decoded(config | {"wait": _ANY_WAIT}, topics)
    if feeds.labelled:
        config |= _waiting(settings, events)
    config |= dict(_offers(feeds, config))
    if rejected := how_many(events.kind == Kind.REJECT):
        share = portion(rejected, len(events), "sampled row")
        config["predictions"] = Noted(
            config["predictions"], f"This rejects {share}; `check` says why."
        )
    return config


def _with_classes(feeds: Feeds, means: dict[str, float]) -> Draft:
    """`means` has the mean score of each spelling, once that is known."""
    spellings = {parse_label(text): text for text, _ in feeds.spellings.most_common()}
    pending = [spellings.pop(label) for label in [*spellings] if is_pending(label)]
    rules: Draft = {"pending": one_or_all(pending)} if pending else {}
    if feeds.score.width > 2:
        return feeds.sections(1, {}) | {"classes": _classes(feeds, [*spellings.values()])} | rules
    spellings |= {parse_label(name): name for name in feeds.score.names if "LABEL_" not in name}
    sides = _sides([*spellings], means, feeds.score.is_points)
    for name, side in (("positive", True), ("negative", False)):
        if named := [t for k, t in spellings.items() if sides[k] == side and k not in USUAL_LABELS]:
            rules[name] = one_or_all(named)
    if "positive" in rules:
        rules["positive"] = Noted(rules["positive"], "This is the class that the score is for.")
    of_positives, of_negatives = (
        [means[k] for k in means if sides.get(k) == s] for s in (True, False)
    )
    if of_positives and of_negatives and fmean(of_positives) < fmean(of_negatives):
        kind = Noted if feeds.score.is_points else Offered
        rules["higher_is"] = kind("negative", "The positives have the lower scores.")
    stopped: Filter = {}
    if feeds.labelled and (feeds.has_only_positives or all(sides.values())):
        rules["missing_label"] = Noted("negative", "It seems that only positives are sent.")
        stopped = _without_stopped(feeds)
    return feeds.sections(next(iter(listed(bare(rules.get("positive")))), 1), stopped) | rules


def _sides(labels: list[str], means: dict[str, float], is_points: bool) -> dict[str, bool]:
    """Whether each is positive: by its word, else by its scores, else if it is the rarest."""
    sides = {label: label == labels[-1] for label in labels}
    if len(labels) > 1 and means.keys() >= {*labels} and not is_points:
        middle = (min(means[k] for k in labels) + max(means[k] for k in labels)) / 2
        sides = {label: means[label] > middle for label in labels}
    known = {k: is_positive(k) for k in labels if is_positive(k) or is_negative(k)}
    known |= {k: USUAL_LABELS[k] == POSITIVE for k in labels if k in USUAL_LABELS}
    if len(labels) == 2 and len(known) == 1:
        sides = dict.fromkeys(labels, not any(known.values()))
    return sides | known


def _classes(feeds: Feeds, spellings: list[str]) -> Any:
    if feeds.score.names:
        return [*feeds.score.names]
    if all(text.isdecimal() for text in spellings) and (
        len(spellings) < feeds.score.width or "0" in spellings
    ):
        return [*range(feeds.score.width)]
    if len(spellings) != feeds.score.width:
        raise ConfigError(
            f"{feeds.score.path} has {feeds.score.width} scores, and the sample has"
            f" {counted(len(spellings), 'label')}; name the `classes` in a config of your own"
        )
    for field in feeds.predictions.fields:
        if field.texts.keys() == {*spellings} and (order := _order_by(field, feeds)):
            return Noted(order, f"This is the order of the scores, going by {flow(field.path)}.")
    return Noted(sorted(spellings), "Check that this is the order of the scores.")


def _order_by(predicted: Field, feeds: Feeds) -> list[str]:
    """The classes in the order of the scores, if this field always names the top score's."""
    rows = zip(feeds.predictions[feeds.score.path].values, predicted.values, strict=True)
    tops = {
        (scores.index(max(scores)), plain_text(name))
        for scores, name in rows
        if type(scores) is list and {*map(type, scores)} == {float} and name is not None
    }
    is_one_each = len(tops) == len({place for place, _ in tops}) == feeds.score.width
    return [name for _, name in sorted(tops)] if is_one_each else []


def _without_stopped(feeds: Feeds) -> Filter:
    """A blocked payment would otherwise pass for a good one."""
    link = feeds.labelled[0].links[0]
    told = {id for kind in feeds.labelled for id in kind.links[0].theirs.texts}
    for field in (field for field in feeds.predictions.fields if field.is_category):
        pairs = zip(link.ours.values, map(plain_text, field.values), strict=True)
        labelled = {text for id, text in pairs if plain_text(id) in told}
        stopped = {text for text in field.texts if vocabulary.STOPPED.match(text.lower())}
        if stopped and stopped.isdisjoint(labelled):
            return {field.path: [*(text for text in field.texts if text not in stopped), None]}
    return {}


def _decoded(config: Draft, topics: list[Topic]) -> tuple[Settings, Batch]:
    """The sample's events, as `run` would read them."""
    given, batches = convert(bare(config), Config), []
    settings = build_settings(given)
    feeds = (Feed.PREDICTIONS, given.predictions), (Feed.LABELS, given.labels)
    for topic in topics:
        selections = [
            Selection(feed, section.fields, section.where)
            for feed, sections in feeds
            for section in listed(sections)
            if section.topic == topic.name
        ]
        decoder = Decoder(settings, selections=selections, format=topic.format, source=topic.name)
        parts = in_parts(decoder.decode, topic.messages, Budget.schema_seconds)
        batches += [batch for _, batch, _ in parts]
    return settings, Batch.concat(batches)


def _mean_scores(events: Batch) -> dict[str, float]:
    """By the latest label of each id."""
    labels, scored = events[events.kind == Kind.LABEL], events[events.kind <= Kind.JOINED]
    label_of = dict(zip(labels.id[:, 0].tolist(), labels.label.tolist(), strict=True))
    columns = scored.id[:, 0].tolist(), scored.label.tolist(), scored.score[:, 0].tolist()
    scores = defaultdict(list)
    for id, own, score in zip(*columns, strict=True):
        scores[own or label_of.get(id, "")].append(score)
    return {label: fmean(own) for label, own in scores.items()}


def _waiting(settings: Settings, events: Batch) -> Draft:
    """The wait, and whether ids are scored again within it."""
    predictions = events[events.kind <= Kind.JOINED]
    matching = Matching(settings, predictions, defaultdict(str))
    matching.add_labels(events[events.kind == Kind.LABEL], dict)
    awaiting = [each for model in matching.models.values() for each in model.awaiting]
    delays = sorted(abs(delay) for each in awaiting for delay in each.delays.values())
    if not delays:
        return {"wait": Noted("1d", "This is a guess: no sampled label found its prediction.")}
    longest = min(delays[-1], _OUTLIER * quantile(delays, 99))
    seen_for = int(events.time.max()) - quantile(sorted(each.time for each in awaiting), 50)
    note = f"The slowest label took {span(delays[-1])}."
    note += " Slower ones could not show yet." if seen_for < 2 * longest else ""
    rules = {"wait": Noted(sufficient_wait(longest).text, note)}
    rescored = sum(model.conflicting + model.rescored for model in matching.models.values())
    if are_many_rescored(rescored, len(predictions)):
        rules["repeats"] = Noted("each", "Ids are scored again.", ("first",))
    return rules


def _offers(feeds: Feeds, config: Draft) -> Iterator[tuple[str, Offered]]:
    """Fields that are not read otherwise, and are neither ids nor times."""
    used = repr(bare(config["predictions"]))
    scores = tuple(score.path for kind in feeds.scored for score in kind.scores)
    fields = [
        field
        for field in feeds.predictions.fields
        if len(field.texts) > 1
        and not (field.is_time or field.is_in_envelope or "id" in field.name_words)
        and not (repr(field.path) in used or any(p.startswith(field.path) for p in scores))
        and not field.path.startswith(scores)
        and (field.is_category or any(type(value) in (int, float) for value in field.values))
    ]
    segments = [f.path for f in fields if f.is_category and str in map(type, f.values)]
    if segments:
        yield "segments", Offered(segments[:_MOST_SEGMENTS], "Each value gets an AUC and an alert.")
    parents = Counter(field.path.rpartition(".")[0] for field in fields)
    paths = dict.fromkeys(
        f"{parent}.*" if parent and parents[parent] >= _FEWEST_IN_PATTERN else field.path
        for field in fields
        for parent in [field.path.rpartition(".")[0]]
    )
    if paths:
        yield "attributes", Offered([*paths][:_MOST_ATTRIBUTES], "These may explain a drop.")
