"""The kinds of panel that the rows are made of, and their colours."""

from collections.abc import Mapping
from typing import Any

from grafana_foundation_sdk.builders import common, dashboard, prometheus, statetimeline, timeseries
from grafana_foundation_sdk.models.common import (
    DataSourceRef,
    LegendDisplayMode,
    LegendPlacement,
    TooltipDisplayMode,
    VisibilityMode,
)
from grafana_foundation_sdk.models.dashboard import (
    DataTransformerConfig,
    DynamicConfigValue,
    FieldColorModeId,
    ValueMap,
    ValueMappingResult,
)
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

DATA_SOURCE = DataSourceRef(type_val="prometheus", uid="${datasource}")

BAND_COLOURS = {
    "inverted": "dark-red",
    "random": "red",
    "poor": "orange",
    "fair": "yellow",
    "good": "green",
    "excellent": "blue",
    "suspicious": "purple",
    "unknown": "gray",
}
STATE_COLOURS = {"warming_up": "gray", "healthy": "green", "firing": "red"}


def graph(title: str, description: str, lines: Mapping[str, str], unit: str = "none") -> Any:
    """`lines` has a query for each legend. A graph is a third of the page wide."""
    return (
        _filled(timeseries.Panel(), title, description, lines)
        .span(8)
        .height(8)
        .unit(unit)
        .show_points(VisibilityMode.AUTO)
        .legend(legend_below())
        .tooltip(common.VizTooltipOptions().mode(TooltipDisplayMode.MULTI))
    )


def states(
    title: str, description: str, lines: Mapping[str, str], colours: Mapping[str, str]
) -> Any:
    """Strips over time, whose values are places in `colours`."""
    return (
        _filled(statetimeline.Panel(), title, description, lines)
        .span(12)
        .height(4)
        .mappings(named(colours))
        .color_scheme(dashboard.FieldColor().mode(FieldColorModeId.FIXED))  # not by thresholds
        .merge_values(True)
        .legend(common.VizLegendOptions().show_legend(False))
    )


def tabulated(panel: Any, labels: list[str], columns: Mapping[str, str]) -> Any:
    """Gives a panel the present values as one table: a row for each set of `labels`."""
    targets = [
        prometheus.Dataquery().ref_id(name).expr(query).instant().format(PromQueryFormat.TABLE)
        for name, query in columns.items()
    ]
    names = {f"Value #{name}": name for name in columns}
    steps = {
        "merge": {},
        "organize": {
            "excludeByName": {"Time": True},
            "indexByName": {name: place for place, name in enumerate([*labels, *names])},
            "renameByName": names,
        },
        "sortBy": {"sort": [{"field": labels[0]}]},
    }
    return (
        panel.datasource(DATA_SOURCE)
        .targets(targets)
        .transformations([DataTransformerConfig(id_val=s, options=o) for s, o in steps.items()])
    )


def legend_below() -> common.VizLegendOptions:
    legend = common.VizLegendOptions().show_legend(True)
    return legend.display_mode(LegendDisplayMode.LIST).placement(LegendPlacement.BOTTOM)


def named(colours: Mapping[str, str]) -> list[ValueMap]:
    results = {
        str(place): ValueMappingResult(text=name.replace("_", " "), color=colour, index=place)
        for place, (name, colour) in enumerate(colours.items())
    }
    return [ValueMap(options=results)]


def properties(values: Mapping[str, object]) -> list[DynamicConfigValue]:
    return [DynamicConfigValue(id_val=name, value=value) for name, value in values.items()]


def fixed(colour: str) -> dict[str, object]:
    return {"color": {"mode": "fixed", "fixedColor": colour}}


def dashed(colour: str) -> list[DynamicConfigValue]:
    return properties(fixed(colour) | {"custom.lineStyle": {"fill": "dash", "dash": [8, 8]}})


def _filled(panel: Any, title: str, description: str, lines: Mapping[str, str]) -> Any:
    targets = [
        prometheus.Dataquery().ref_id(chr(ord("A") + n)).expr(query).legend_format(legend).range()
        for n, (legend, query) in enumerate(lines.items())
    ]
    return panel.title(title).description(description).datasource(DATA_SOURCE).targets(targets)
