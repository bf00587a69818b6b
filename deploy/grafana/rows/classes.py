"""Each class of a model that has several."""

from typing import Any

from deploy.grafana.panels import dashed, graph, states
from deploy.grafana.queries import STREAM, WINDOW, gauge

TITLE = "Several classes"


def panels() -> list[Any]:
    return [
        graph(
            "AUC of each class",
            "Against the rest. A class that is missing from the window has none.",
            {
                "{{class}}": gauge("class_auc", WINDOW, by="class"),
                "one-vs-one mean": gauge("ovo_auc", WINDOW),
            },
        )
        .decimals(3)
        .override_by_name("one-vs-one mean", dashed("gray")),
        graph(
            "Pairs of each class",
            "In the window.",
            {"{{class}}": gauge("class_pairs", WINDOW, by="class")},
            "short",
        ).min(0),
        states(
            "Drop alert of each class",
            "The model's alert fires while any of these does.",
            {"{{class}}": gauge("class_drift", STREAM, by="class")},
            {"quiet": "green", "firing": "red"},
        )
        .span(8)
        .height(8),
    ]
