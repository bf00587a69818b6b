"""Why a finding is gone, where that is no recovery."""

from monitor.drift.detector import AlertState
from monitor.engine.findings import kinds
from monitor.engine.snapshot import (
    AUC_DROP,
    CALIBRATION_DRIFT,
    LABEL_DRIFT,
    SCORE_DRIFT,
    Finding,
    Snapshot,
)
from monitor.stats.bands import UNKNOWN

_ALERTS = {
    kinds.DROPPED.name: AUC_DROP,
    kinds.GAUC_DROPPED.name: AUC_DROP,
    kinds.SLICE_DROPPED.name: AUC_DROP,
    kinds.CALIBRATION_DRIFTED.name: CALIBRATION_DRIFT,
    kinds.SCORES_DRIFTED.name: SCORE_DRIFT,
    kinds.LABELS_DRIFTED.name: LABEL_DRIFT,
}


def ending_of(finding: Finding, snapshot: Snapshot) -> str:
    """Give "" if it is mended."""
    if not finding.model:
        return ""
    model = next((model for model in snapshot.models if model.name == finding.model), None)
    if model is None or model.is_abandoned:
        return "the model is no longer in use"
    part, alert = (finding.version, finding.segment), _ALERTS.get(finding.name)
    for episode in reversed(snapshot.history[model.name].episodes):
        is_own = (episode.stream.version, episode.stream.segment) == part or alert == SCORE_DRIFT
        if episode.kind == alert and is_own and (ended := episode.ended):
            if ended.new_norm:
                return "the shifted scores have become the norm"
            return "" if ended.after is AlertState.HEALTHY else "its alert has retired or restarted"
    streams = (s for s in model.streams if (s.name.version, s.name.segment) == part)
    has_band = any(w.band not in (None, UNKNOWN) for stream in streams for w in stream.windows)
    is_of_level = kinds.KINDS[finding.name] in kinds.OF_LEVELS
    return "it has no band now" if is_of_level and not has_band else ""
