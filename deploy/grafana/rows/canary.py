"""Each newer version against the oldest live one."""

from typing import Any

from deploy.grafana.panels import graph
from deploy.grafana.queries import WAIT, gauge

TITLE = "Canary against champion"


def panels() -> list[Any]:
    ends = {"": "", ", at least": "_lower", ", at most": "_upper"}
    lines = {
        "{{version}} minus {{champion}}" + words: gauge(
            f"canary_auc_difference{end}", WAIT, 'window="$window"', by="version, champion"
        )
        for words, end in ends.items()
    }
    description = "With its 95% interval, which over a day will exclude 0 now and then by chance."
    return [graph("AUC difference", description, lines).span(24).axis_centered_zero(True)]
