"""Whether the chosen model's predictions and labels arrive and join."""

from typing import Any

from deploy.grafana.panels import STATE_COLOURS, graph, states
from deploy.grafana.queries import MODEL, WAIT, gauge, ranked, rate
from monitor.engine.blindness import BlindReason

TITLE = "Predictions and labels of $model"

_SIGHT = {"watched": "green"} | {
    reason.value: "yellow" if reason is BlindReason.RECOVERING else "red" for reason in BlindReason
}


def panels() -> list[Any]:
    delays = rate("label_delay_seconds_bucket", MODEL, by="class, le", over="1d")
    blind = ranked("blind", "reason", list(_SIGHT), WAIT)
    drift = ranked("alert_state", "state", list(STATE_COLOURS), WAIT, 'kind="label_drift"')
    return [
        states(
            "Could a drop be seen",
            "If not, the model has no band, and this gives the reason.",
            {"verdict": f"{blind} or 0 * {gauge('blind', WAIT)}"},
            _SIGHT,
        ),
        states(
            "Label drift",
            "Whether its predictions get the labels that they usually do.",
            {"label drift": drift},
            STATE_COLOURS,
        ),
        graph(
            "Predictions",
            "Repeats with a different score point to a wrong id field.",
            {
                "accepted": rate("predictions_total", MODEL),
                "repeats, {{score}} score": rate("duplicates_total", MODEL, by="score"),
            },
            "cps",
        ),
        graph(
            "Labels",
            "What each label meant to its prediction.",
            {"{{outcome}}": rate("labels_total", MODEL, by="outcome")},
            "cps",
        ),
        graph(
            "Predictions falling due",
            "Only those that are labelled or assumed negative are counted.",
            {"{{outcome}}": rate("predictions_settled_total", WAIT, by="outcome")},
            "cps",
        ),
        graph(
            "Predictions waiting",
            "Each is counted once its wait is over.",
            {"waiting": gauge("predictions_waiting", WAIT)},
            "short",
        ).min(0),
        graph(
            "Label health",
            "Over 5% late makes the window a biased sample. Silent is 100% during an outage.",
            {
                "labelled": gauge("label_coverage_ratio", WAIT),
                "late": gauge("late_label_ratio", MODEL),
                "silent": gauge("labels_silent", MODEL),
            },
            "percentunit",
        )
        .min(0)
        .max(1),
        graph(
            "Label delay",
            "The last day's 99th percentile, from coarse buckets. The wait should be above it.",
            {
                "{{class}}": f"histogram_quantile(0.99, {delays})",
                "wait": gauge("wait_seconds", WAIT),
            },
            "s",
        ).min(0),
    ]
