"""What a reader of the figures should know about the rows behind them."""

from collections import Counter
from collections.abc import Iterator

from monitor.commands.replay.reading import Files
from monitor.engine.settings import Settings
from monitor.engine.snapshot import ModelView, Snapshot, StreamView
from monitor.engine.wording.figures import describe
from monitor.stats.bands import DEFAULT_EDGES

INVERTED_BELOW = DEFAULT_EDGES[0]


def main_total(model: ModelView) -> StreamView:
    """Give a model's total at its longest wait."""
    return [stream for stream in model.streams if stream.name.is_total][-1]


def measured_aucs(stream: StreamView) -> list[float | None]:
    """Give the AUC of a stream's fullest window, or with several classes, that of each."""
    figures = max((window.figures for window in stream.windows), key=lambda f: f.pairs)
    return [of_class.auc for of_class in figures.classes.values()] or [figures.auc]


def on_ranking(settings: Settings, snapshot: Snapshot) -> Iterator[str]:
    for model in snapshot.models:
        areas = measured_aucs(main_total(model))
        if any(area is not None and area < INVERTED_BELOW for area in areas):
            advice = (
                "The scores may be in another order than the classes."
                if settings.rules(model.name).classes
                else "If a higher score means the negative class, as scorecard points do, give"
                " --higher-is negative. Of two scores in a row, the second is taken for the"
                " positive class, and a path such as score[0] names the first."
            )
            yield f"The ranking of model {model.name!r} is inverted. {advice}"


def on_shadows(settings: Settings, snapshot: Snapshot) -> Iterator[str]:
    for model in snapshot.models:
        rules = settings.rules(model.name)
        if rules.shadows and not any(rules.is_shadow(s.name.version) for s in model.streams):
            yield f"No version of model {model.name!r} is named {' or '.join(rules.shadows)}."
        for stream in model.streams:
            if stream.shadow_pairs and stream.name.wait == model.waits[-1].name:
                yield (
                    f"{stream.shadow_pairs:,} of the {stream.pairs:,} pairs of"
                    f" {describe(stream.name)} are a shadow's, and so not in the total. If it"
                    " served them, name the other version with --shadow."
                )


def on_labels(settings: Settings, snapshot: Snapshot, files: Files) -> Iterator[str]:
    missing = sum((Counter(file.missing_labels(settings)) for file in files.labels), Counter[str]())
    for spelling, count in missing.items():
        yield (
            f"The label {spelling!r} ({count:,} of them) was read as no label;"
            " if it is a class, name it with --negative or --classes."
        )
    counts = snapshot.counts
    unmatched = counts.unmatched_labels + counts.labels_before_history + counts.labels_too_late
    if not unmatched or files.labels is files.predictions:
        return
    if unknown := min(files.labels_of_unknown_ids(), unmatched):
        predictions, labels = files.predictions[0], files.labels[0]
        rejected = sum(file.rejects.counts.total() for file in files.predictions)
        of_rejects = (
            f" They may be for those that were rejected ({rejected:,})." if rejected else ""
        )
        yield (
            f"Some labels ({unknown:,}) match no prediction.{of_rejects} Ids are text, so 042 is"
            f" not 42; the files begin with {predictions.first_id()!r} and {labels.first_id()!r}."
        )
    if unmatched > unknown:
        yield (
            f"Some labels ({unmatched - unknown:,}) have a prediction's id, but came over twice the"
            " wait after it or over a wait before it, or name another model."
        )
