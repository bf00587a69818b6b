"""What a high AUC can hide when positives are rare."""

from typing import Any

from deploy.grafana.panels import dashed, graph
from deploy.grafana.queries import WINDOW, gauge

TITLE = "Precision and ranking"


def panels() -> list[Any]:
    return [
        graph(
            "Average precision",
            "Guessing earns the positive rate.",
            {
                "average precision": gauge("average_precision", WINDOW),
                "positive rate": gauge("positive_ratio", WINDOW),
            },
        ).override_by_name("positive rate", dashed("gray")),
        graph(
            "At the threshold",
            "Scores that are not probabilities need `threshold` in the config.",
            {
                **{name: gauge(name, WINDOW) for name in ("precision", "recall", "accuracy")},
                "always the majority": gauge("majority_accuracy", WINDOW),
            },
            "percentunit",
        ).override_by_name("always the majority", dashed("gray")),
        graph(
            "Gini and KS",
            "KS has no sign, so it does not show an inverted model.",
            {"Gini": gauge("gini", WINDOW), "KS": gauge("ks", WINDOW)},
        ),
    ]
