"""Whether the scores can be taken as probabilities."""

from typing import Any

from grafana_foundation_sdk.builders import barchart

from deploy.grafana.panels import graph, legend_below, tabulated
from deploy.grafana.queries import WAIT, WINDOW, gauge

TITLE = "Calibration"


def panels() -> list[Any]:
    total = WAIT, 'window="$window"'
    bins = {
        "mean score": gauge("reliability_mean_score", *total, by="bin"),
        "positive rate": gauge("reliability_positive_ratio", *total, by="bin"),
    }
    return [
        tabulated(barchart.Panel(), ["bin"], bins)
        .title("Reliability of the total")
        .description("By range of scores. A calibrated model's two bars are equally high.")
        .x_field("bin")
        .legend(legend_below())
        .span(8)
        .height(8)
        .min(0)
        .max(1),
        graph(
            "Calibration error",
            "The mean gap between score and positive rate. Noise raises it in a small window.",
            {"error": gauge("calibration_error", WINDOW)},
        ).min(0),
        graph(
            "Brier score and log loss",
            "Lower is better. Both are absent unless the scores are probabilities.",
            {"Brier score": gauge("brier_score", WINDOW), "log loss": gauge("log_loss", WINDOW)},
        ).min(0),
    ]
