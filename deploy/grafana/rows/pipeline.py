"""Whether the monitor keeps up and understands what it reads."""

from typing import Any

from deploy.grafana.panels import graph, states
from deploy.grafana.queries import JOB, rate, series

TITLE = "Pipeline health"


def panels() -> list[Any]:
    status = f"{series('kafka_up', JOB)} * (1 + {series('ready', JOB)})"
    return [
        states(
            "Replicas",
            "A blank is a replica that could not be scraped.",
            {"{{instance}}": status},
            {"no Kafka": "red", "catching up": "yellow", "ready": "green"},
        ).span(24),
        graph(
            "Age of the figures",
            "They trail wall time by the longest lateness, and by a replica's lag beyond that.",
            {
                "age in {{instance}}": f"time() - {series('clock_timestamp_seconds', JOB)}",
                "lateness of {{topic}}": f"max by (topic) ({series('lateness_seconds', JOB)})",
            },
            "s",
        ).min(0),
        graph(
            "Messages behind",
            "This always includes the traffic that waits for the lateness to pass.",
            {"{{instance}} {{topic}}": f"sum without (partition) ({series('lag_messages', JOB)})"},
            "short",
        ).min(0),
        graph(
            "Input that was not used as sent",
            "Of all models. The log explains each kind of reject.",
            {
                "rejected: {{reason}}": rate("rejects_total", JOB, by="reason"),
                "unmatched: {{cause}}": rate("unmatched_labels_total", JOB, by="cause"),
                "restamped: {{time}}": rate("restamped_total", JOB, by="time"),
                "over the limit: {{limit}}": rate("overflow_total", JOB, by="limit"),
            },
            "cps",
        ).min(0),
    ]
