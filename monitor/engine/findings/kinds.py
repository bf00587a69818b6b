"""The kinds of finding, worst first. `make deploy-files` writes an alert rule for each."""

from collections.abc import Iterable
from dataclasses import dataclass

from msgspec.structs import replace

from monitor.engine.snapshot import Finding, Severity
from monitor.timespan import MINUTE


@dataclass(frozen=True)
class FindingKind:
    name: str
    severity: Severity
    wait: int  # for which it must stand before anyone is told
    linger: int  # for which it must be gone before they are told that it has ended
    meaning: str
    advice: str
    explained_by: tuple["FindingKind", ...] = ()  # any of these, in the same model

    @property
    def is_of_models(self) -> bool:
        return self.name.startswith("Model")

    def found(self, model: str, since: int, summary: str, advice: str = "", **part: str) -> Finding:
        finding = Finding(self.name, self.severity, model, since, summary, advice or self.advice)
        return replace(finding, **part)


DROPPED = FindingKind(
    "ModelAUCDropped",
    Severity.CRITICAL,
    wait=2 * MINUTE,
    linger=2 * MINUTE,
    meaning="The model ranks worse than its baseline, by more than its tolerance.",
    advice="Check its features. If they are sound, it has probably gone stale, so retrain it.",
)
GAUC_DROPPED = FindingKind(
    "ModelGAUCDropped",
    Severity.CRITICAL,
    wait=3 * MINUTE,
    linger=2 * MINUTE,
    meaning="It ranks each user's or request's own rows worse than it used to.",
    advice="Look for features of the items that went empty or stale.",
    explained_by=(DROPPED,),
)
INVERTED = FindingKind(
    "ModelInverted",
    Severity.CRITICAL,
    wait=5 * MINUTE,
    linger=2 * MINUTE,
    meaning="Negatives score higher than positives.",
    advice="Look for flipped labels or the wrong score column, or set `higher_is`.",
    explained_by=(DROPPED,),
)
RANDOM = FindingKind(
    "ModelNoBetterThanRandom",
    Severity.CRITICAL,
    wait=5 * MINUTE,
    linger=2 * MINUTE,
    meaning="The scores say next to nothing about the labels.",
    advice="Look for a constant or fallback score, empty features, or ids that pair wrong rows.",
    explained_by=(DROPPED, INVERTED),
)
PREDICTIONS_STOPPED = FindingKind(
    "ModelPredictionsStopped",
    Severity.CRITICAL,
    wait=5 * MINUTE,
    linger=2 * MINUTE,
    meaning="The model has been quiet for far longer than usual.",
    advice="Check its service and its producer, and whether its events now carry another name.",
)
BLIND_FOR_HOURS = FindingKind(
    "ModelBlindForHours",
    Severity.CRITICAL,
    wait=MINUTE,
    linger=15 * MINUTE,
    meaning="For hours a drop could not have been seen, so the model may have failed meanwhile.",
    advice="Mend its labels.",
    explained_by=(DROPPED, PREDICTIONS_STOPPED),
)
LABELS_STOPPED = FindingKind(
    "ModelLabelsStopped",
    Severity.CRITICAL,
    wait=5 * MINUTE,
    linger=2 * MINUTE,
    meaning="Its label feed is dead, and predictions are being held for a backfill.",
    advice="Restart the job that sends its labels, and have it send what it missed.",
    explained_by=(BLIND_FOR_HOURS,),
)
LAGGING = FindingKind(
    "AUCMonitorLagging",
    Severity.CRITICAL,
    wait=10 * MINUTE,
    linger=2 * MINUTE,
    meaning="No model is being judged, and standing alerts are held.",
    advice="Open /readyz and the log, which say why.",
)
SUSPICIOUS = FindingKind(
    "ModelAUCSuspicious",
    Severity.WARNING,
    wait=15 * MINUTE,
    linger=15 * MINUTE,
    meaning="The label may leak into the features, or follow from the score.",
    advice="Look for label leakage: a feature that is known only after the outcome.",
)
SLICE_DROPPED = FindingKind(
    "ModelSliceAUCDropped",
    Severity.WARNING,
    wait=10 * MINUTE,
    linger=MINUTE,
    meaning="One version or segment ranks worse than its baseline.",
    advice="Stop that version's rollout, or check that segment's features.",
    explained_by=(DROPPED, INVERTED, RANDOM),
)
SLICE_RANDOM = FindingKind(
    "ModelSliceNoBetterThanRandom",
    Severity.WARNING,
    wait=10 * MINUTE,
    linger=MINUTE,
    meaning="One version or segment ranks by chance, or the wrong way.",
    advice="Look there for a constant or fallback score, empty features, or flipped labels.",
    explained_by=(DROPPED, INVERTED, RANDOM),
)
LABELS_LATE = FindingKind(
    "ModelLabelsLate",
    Severity.WARNING,
    wait=15 * MINUTE,
    linger=15 * MINUTE,
    meaning="The pairs that are counted may be a biased sample.",
    advice="Unless one load was late, make the labels quicker or lengthen `wait`.",
    explained_by=(LABELS_STOPPED,),
)
SOURCE_SILENT = FindingKind(
    "ModelLabelSourceSilent",
    Severity.WARNING,
    wait=15 * MINUTE,
    linger=5 * MINUTE,
    meaning="The pause is far longer than usual. Predictions that come to need its labels wait.",
    advice="If nobody expects the pause, restart that job and have it send what it missed.",
    explained_by=(LABELS_STOPPED,),
)
LABELS_DRIFTED = FindingKind(
    "ModelLabelDrift",
    Severity.WARNING,
    wait=15 * MINUTE,
    linger=5 * MINUTE,
    meaning="A job that sends labels may have failed, and that can move the AUC by itself.",
    advice="Check the job that sends those. If the change is meant, set `alerts.learn_from`.",
    explained_by=(LABELS_STOPPED,),
)
BLIND = FindingKind(
    "ModelBlind",
    Severity.WARNING,
    wait=15 * MINUTE,
    linger=5 * MINUTE,
    meaning="It has no band. If a drop could not be seen for 6 hours, it pages.",
    advice="Mend its labels.",
    explained_by=(BLIND_FOR_HOURS, LABELS_STOPPED, LABELS_LATE, LABELS_DRIFTED),
)
UNDEFINED = FindingKind(
    "ModelAUCUndefined",
    Severity.WARNING,
    wait=30 * MINUTE,
    linger=5 * MINUTE,
    meaning="Its predictions fall due, but with labels of one class or with none.",
    advice="If negatives are never sent, set `missing_label: negative`. Otherwise compare the ids.",
    explained_by=(BLIND_FOR_HOURS, LABELS_STOPPED, BLIND),
)
CALIBRATION_DRIFTED = FindingKind(
    "ModelCalibrationDrift",
    Severity.WARNING,
    wait=15 * MINUTE,
    linger=5 * MINUTE,
    meaning="Its probabilities are off, so whatever is priced by them is too. It may rank well.",
    advice="If the true rate has moved, recalibrate it. Otherwise check its inputs and scaling.",
    explained_by=(DROPPED, INVERTED, RANDOM, LABELS_STOPPED, LABELS_LATE, LABELS_DRIFTED),
)
SCORES_DRIFTED = FindingKind(
    "ModelScoreDrift",
    Severity.WARNING,
    wait=10 * MINUTE,
    linger=5 * MINUTE,
    meaning="Its inputs may have changed. Only labels can tell whether it ranks worse.",
    advice="Look for a broken feature. If there is none, it may just have new users.",
    explained_by=(DROPPED, INVERTED, RANDOM, CALIBRATION_DRIFTED),
)
UNMATCHED = FindingKind(
    "AUCMonitorLabelsUnmatched",
    Severity.WARNING,
    wait=15 * MINUTE,
    linger=15 * MINUTE,
    meaning="Many labels have ids that no prediction had.",
    advice="Compare the ids and model names of the two feeds, and look for missing predictions.",
)
REJECTS = FindingKind(
    "AUCMonitorRejects",
    Severity.WARNING,
    wait=10 * MINUTE,
    linger=15 * MINUTE,
    meaning="A producer may have changed its format.",
    advice="The log names the topic and the field. Mend the producer, or `fields` in the config.",
)
AT_LIMIT = FindingKind(
    "AUCMonitorAtLimit",
    Severity.WARNING,
    wait=5 * MINUTE,
    linger=15 * MINUTE,
    meaning="Some models, versions, segments or pairs are not being watched.",
    advice="Raise it under `limits`. If there are far too many, a field probably points at an id.",
)
RELOAD_FAILED = FindingKind(
    "AUCMonitorReloadFailed",
    Severity.WARNING,
    wait=10 * MINUTE,
    linger=2 * MINUTE,
    meaning="The old config is still in force, and the next restart may fail.",
    advice="The log says why. Mend the file, try it with `auc-monitor check`, and reload.",
)

OF_LEVELS = INVERTED, RANDOM, SUSPICIOUS, SLICE_RANDOM
KINDS = {kind.name: kind for kind in globals().values() if isinstance(kind, FindingKind)}
_PLACES = {name: place for place, name in enumerate(KINDS)}


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    """Also marks each finding that another explains."""
    found = [*findings]
    present = {(finding.model, finding.name) for finding in found}

    def marked(finding: Finding) -> Finding:
        names = (kind.name for kind in KINDS[finding.name].explained_by)
        by = next((name for name in names if (finding.model, name) in present), None)
        return replace(finding, explained_by=by)

    return sorted(map(marked, found), key=gravity)


def gravity(finding: Finding) -> tuple[bool, bool, int]:
    """Give a key that sorts the worst first."""
    is_lesser = finding.severity is not Severity.CRITICAL
    return is_lesser, finding.explained_by is not None, _PLACES[finding.name]
