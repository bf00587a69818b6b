"""What the predictions show before any label arrives."""

from typing import Any

from deploy.grafana.panels import STATE_COLOURS, dashed, graph, states
from deploy.grafana.queries import MODEL, gauge, ranked

TITLE = "Before any label"

# These are kept for the total and the versions, under the longest wait alone.
_SCORES = f'{MODEL}, version=~"$version", segment=""'


def panels() -> list[Any]:
    state = ranked("alert_state", "state", list(STATE_COLOURS), _SCORES, 'kind="score_drift"')
    return [
        graph(
            "Score drift (PSI)",
            "How far the recent scores' distribution is from that of the baseline period.",
            {"PSI": gauge("score_psi", _SCORES)},
        )
        .span(12)
        .min(0),
        graph(
            "Estimated AUC",
            "An estimate from the scores alone. It cannot see a change in how labels relate to"
            " scores, so it is no all clear.",
            {"estimate": gauge("estimated_auc", _SCORES)},
        )
        .span(12)
        .decimals(3)
        .override_by_name("estimate", dashed("orange")),
        states("Score drift warning", "It never pages.", {"warning": state}, STATE_COLOURS).span(
            24
        ),
    ]
