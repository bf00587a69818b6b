"""Whether the chosen model's predictions and labels arrive and join."""

from typing import Any

from deploy.grafana.panels import graph
from deploy.grafana.queries import MODEL, WAIT, gauge, rate

TITLE = "Predictions and labels of $model"


def panels() -> list[Any]:
    delays = rate("label_delay_seconds_bucket", MODEL, by="class, le", over="1d")
    return [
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
