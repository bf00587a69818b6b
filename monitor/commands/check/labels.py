"""What a sample says about the join: coverage, delays, the wait, and repeated ids."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from monitor.commands.check.matching import Matching, ModelSample
from monitor.commands.check.remarks import (
    Remark,
    counted,
    fact,
    portion,
    quantile,
    quoted,
    span,
    warning,
)
from monitor.engine.blindness import sufficient_wait
from monitor.engine.labels.late import MOST_LATE
from monitor.engine.labels.pairing import are_many_rescored
from monitor.engine.rows import NO_LABEL
from monitor.engine.settings import NEGATIVE
from monitor.engine.wording.labels import RESCORED_ADVICE
from monitor.timespan import iso, rounded_down

_MOST_UNLABELLED = 0.05
_PERCENTS = {"median": 50, "95%": 95, "99%": 99, "longest": 100}


class Reach(NamedTuple):
    """How much of the topics a sample holds."""

    all_predictions: bool
    all_labels: bool  # Only labels after the sampled predictions matter.
    labels_until: int  # every label up to this time was read


def join_remarks(matching: Matching, reach: Reach) -> Iterator[Remark]:
    if not reach.all_predictions:
        yield fact("the sample is a slice of the predictions, and the labels from then on")
    if not reach.all_labels:
        yield fact(f"labels were read up to {iso(reach.labels_until)}; --seconds reads further")
    if not matching.labels:
        yield warning("the sample has no labels")
        return
    found = f"{portion(matching.matched, matching.labels, 'label')} find a prediction"
    if not reach.all_predictions:
        found += " in the slice; the others may belong to predictions outside it"
    yield fact(found)
    few = not matching.matched or (reach.all_predictions and matching.matched < matching.labels / 2)
    if few and matching.awaited_id:
        yield warning(
            f"{'few labels find' if matching.matched else 'no label finds'} a prediction. Compare"
            f" the ids, such as {quoted(matching.unmatched_id)} on a label and"
            f" {quoted(matching.awaited_id)} on a prediction, and any `model` on the labels"
        )


def trimmed_remarks(left_out: Mapping[str, range]) -> Iterator[Remark]:
    for topic, times in left_out.items():
        yield warning(
            f"topic {topic} was trimmed, and its labels reach back only to {iso(times.stop)}. A"
            f" first start would leave out the predictions before that, about {span(len(times))}"
            " of them, for the models that it serves"
        )


def model_remarks(model: ModelSample, reach: Reach) -> Iterator[Remark]:
    classes = Counter({label: n for label, n in model.joined.items() if label != NO_LABEL})
    names = model.rules.class_names
    if model.joined:
        counts = ", ".join(f"{classes[place]:,} {name}" for place, name in enumerate(names))
        yield fact(f"{model.joined.total():,} already joined: {counts}")
    if model.awaiting:
        delays: dict[int, list[int]] = {}
        for prediction in model.awaiting:
            for label, delay in prediction.delays.items():
                delays.setdefault(label, []).append(delay)
        classes.update(delays.keys())
        if model.rules.missing_is_negative and not all(p.delays for p in model.awaiting):
            classes[NEGATIVE] += 1
        yield from _waiting(model, {names[c]: sorted(delays[c]) for c in sorted(delays)}, reach)
    if len(classes) == 1:
        [only] = classes
        could_assume = model.awaiting and only != NEGATIVE and not model.rules.classes
        advice = "; if only those are sent, set `missing_label: negative`" if could_assume else ""
        yield warning(f"an AUC needs two classes, and the sample has only {names[only]}{advice}")
    yield from _repeats(model)


def _waiting(model: ModelSample, delays: dict[str, list[int]], reach: Reach) -> Iterator[Remark]:
    labelled = sum(bool(prediction.delays) for prediction in model.awaiting)
    yield fact(f"{portion(labelled, len(model.awaiting), 'prediction')} have a label")
    times = sorted(prediction.time for prediction in model.awaiting)
    median_time = quantile(times, 50)
    longest, typical = (rounded_down(reach.labels_until - t) for t in (times[0], median_time))
    if delays:
        yield from _table(delays, model.rules.longest_wait)
    younger = "" if typical == longest else f", nor over {typical} for half of its predictions"
    yield fact(f"delays over {longest} cannot be seen in this sample{younger}")
    if delays and not (_is_rescored(model) or model.rules.counts_each):
        yield from _timeliness(model, [delay for some in delays.values() for delay in some])
        yield _suggestion(model, delays, median_time, reach.labels_until - median_time)


def _is_rescored(model: ModelSample) -> bool:
    """Where many ids are scored again, the delays are of wrong pairs, and no wait would do."""
    is_unsaid = model.rules.repeats is None and bool(model.awaiting)
    return is_unsaid and are_many_rescored(model.conflicting, model.predictions)


def _table(delays: dict[str, list[int]], wait: int) -> Iterator[Remark]:
    rows = [["label delay", "labels", *_PERCENTS, "after the wait"]]
    for name, ordered in delays.items():
        spans = [span(quantile(ordered, percent)) for percent in _PERCENTS.values()]
        late = sum(delay > wait for delay in ordered) / len(ordered)
        rows.append([name, f"{len(ordered):,}", *spans, f"{late:.1%}"])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *cells in rows:
        yield fact("  ".join(["", name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]))


def _timeliness(model: ModelSample, delays: list[int]) -> Iterator[Remark]:
    wait = model.rules.waits[-1]
    if early := sum(delay < 0 for delay in delays):
        yield fact(
            f"{portion(early, len(delays), 'label')} are dated up to {span(-min(delays))} before"
            " their prediction. They count, but may show clock skew between the producers"
        )
    late = sum(delay > wait.micros for delay in delays)
    if late > MOST_LATE * len(delays):
        yield warning(
            f"{portion(late, len(delays), 'label')} miss the wait of {wait.text}, so the AUC would"
            " be biased"
        )


def _suggestion(
    model: ModelSample, delays: dict[str, list[int]], median_time: int, followed_for: int
) -> Remark:
    """A sample shows only the labels that have come, so what it lacks can only add to the wait."""
    rules = model.rules
    slowest = max(quantile(ordered, 99) for ordered in delays.values())
    wait = sufficient_wait(slowest).text
    older = [prediction for prediction in model.awaiting if prediction.time <= median_time]
    unlabelled = sum(not prediction.delays for prediction in older) / len(older)
    if unlabelled > _MOST_UNLABELLED and not rules.missing_is_negative:
        doubt = f"{unlabelled:.0%} of the older predictions have no label, and may yet get one"
    elif followed_for < max(2 * slowest, rules.longest_wait) and (
        unlabelled or rules.missing_is_negative
    ):
        doubt = "the sample is too short to show slower labels"
    else:
        return fact(f"suggested wait: {wait} (the config has {rules.waits[-1].text})")
    return fact(f"suggested wait: at least {wait} (the config has {rules.waits[-1].text}); {doubt}")


def _repeats(model: ModelSample) -> Iterator[Remark]:
    if not model.repeated_id:
        yield fact("no id is scored more than once")
        return
    fate = "the first stands" if model.awaiting else "each is counted"
    yield fact(f"ids are scored more than once, such as {quoted(model.repeated_id)}:")
    if model.duplicates:
        yield fact(f"  {counted(model.duplicates, 'repeat')} with the same score; {fate}")
    if model.rescored:
        which = "as `repeats: each` says" if model.rules.counts_each else "after the wait"
        yield fact(f"  {counted(model.rescored, 'repeat')} {which}; each is counted")
    if model.conflicting:
        conflict = f"{counted(model.conflicting, 'repeat')} with a different score; {fate}"
        if _is_rescored(model):
            yield warning(f"{conflict}, so the model would have no band. {RESCORED_ADVICE}")
        elif model.rules.repeats:
            yield fact(f"  {conflict}")
        else:
            yield warning(
                f"{conflict}. Does `fields.id` name one prediction? If it names a customer who is"
                " scored again and again, set `repeats: each`"
            )
