"""Every model's total at a glance."""

from grafana_foundation_sdk.builders import table

from deploy.grafana.panels import BAND_COLOURS, STATE_COLOURS, fixed, named, properties, tabulated
from deploy.grafana.queries import AUC_DROP, JOB, gauge, ranked

TITLE = "All models"

_TOTALS = f'{JOB}, version="", segment=""'
_ROW = "model, wait, window"


def panels() -> list[table.Panel]:
    positives = gauge("positives", _TOTALS, by=_ROW)
    state = ranked("alert_state", "state", list(STATE_COLOURS), _TOTALS, AUC_DROP, by="model, wait")
    columns = {
        "AUC": gauge("auc", _TOTALS, by=_ROW),
        "at least": gauge("auc_lower", _TOTALS, by=_ROW),
        "at most": gauge("auc_upper", _TOTALS, by=_ROW),
        "band": ranked("band", "band", list(BAND_COLOURS), _TOTALS, by=_ROW),
        "alert": f"0 * {positives} + on (model, wait) group_left () ({state})",
        "positives": positives,
        "negatives": gauge("negatives", _TOTALS, by=_ROW),
    }
    link = {
        "title": "Show this model",
        "url": "/d/auc-monitor?${__url_time_range}&${datasource:queryparam}&${job:queryparam}"
        "&${namespace:queryparam}&var-model=${__value.raw:percentencode}",
    }
    panel = (
        tabulated(table.Panel(), _ROW.split(", "), columns)
        .title("Models")
        .description(
            "Each model's total, with its 95% interval. An early look has no band."
            " The table is empty while no replica can be scraped."
        )
        .span(24)
        .height(7)
        .override_by_name("model", properties({"links": [link]}))
        .override_by_regexp("AUC|at least|at most", properties({"decimals": 3}))
    )
    for name, colours in {"band": BAND_COLOURS, "alert": STATE_COLOURS}.items():
        cell = {"mappings": named(colours), "custom.cellOptions": {"type": "color-background"}}
        panel.override_by_name(name, properties(cell | fixed("transparent")))
    return [panel, _findings()]


def _findings() -> table.Panel:
    labels = ["severity", "name", "summary", "advice"]
    found = gauge("finding_info", JOB, 'explained_by=""', by=", ".join(labels))
    return (
        tabulated(table.Panel(), labels, {"found": found})
        .title("Findings")
        .description("What is wrong now, and what to do. It leaves out what another explains.")
        .no_value("Nothing is wrong.")
        .span(24)
        .height(5)
        .override_by_name("found", properties({"custom.hidden": True}))
    )
