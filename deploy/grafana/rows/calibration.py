"""Whether the scores can be taken as probabilities."""

from typing import Any

from grafana_foundation_sdk.builders import barchart

from deploy.grafana.panels import STATE_COLOURS, dashed, graph, legend_below, states, tabulated
from deploy.grafana.queries import WAIT, WINDOW, gauge, ranked

TITLE = "Calibration"


def panels() -> list[Any]:
    total = WAIT, 'window="$window"'
    bins = {
        "mean score": gauge("reliability_mean_score", *total, by="bin"),
        "positive rate": gauge("reliability_positive_ratio", *total, by="bin"),
    }
    state = ranked("alert_state", "state", list(STATE_COLOURS), WAIT, 'kind="calibration_drift"')
    return [
        graph(
            "Predicted over observed",
            "The probabilities' sum over the number of positives. The usual one is the total's.",
            {
                "ratio": gauge("calibration_ratio", WINDOW),
                "usual": gauge("usual_calibration_ratio", WAIT),
            },
        )
        .span(12)
        .min(0)
        .override_by_name("usual", dashed("gray")),
        graph(
            "Normalised entropy",
            "Log loss over that of always giving the positive rate. Above 1, that would do better.",
            {"entropy": gauge("normalized_entropy", WINDOW)},
        ).span(12),
        states(
            "Calibration drift warning", "Of the total.", {"warning": state}, STATE_COLOURS
        ).span(24),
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
