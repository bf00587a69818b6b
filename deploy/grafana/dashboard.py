"""The dashboard: its variables, its annotations and the order of its rows."""

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models.dashboard import (
    DashboardCursorSync,
    VariableOption,
    VariableRefresh,
    VariableSort,
)

from deploy.grafana.panels import DATA_SOURCE
from deploy.grafana.queries import AUC_DROP, JOB, MODEL, STREAM, WAIT, gauge, rate, series
from deploy.grafana.rows import (
    auc,
    calibration,
    canary,
    classes,
    early_warning,
    feeds,
    groups,
    imbalance,
    models,
    pipeline,
)

# Each has a TITLE and panels().
ROWS = [models, auc, pipeline, feeds, early_warning, imbalance, calibration, canary]
ROWS += [classes, groups]

# The SDK writes a later one than the Grafana of compose.yaml knows.
SCHEMA_VERSION = 41


def dashboard_json() -> str:
    board = (
        dashboard.Dashboard("AUC monitor")
        .uid("auc-monitor")
        .tags(["auc-monitor"])
        .time("now-1h", "now")
        .refresh("30s")
        .tooltip(DashboardCursorSync.CROSSHAIR)
        .variables(_variables())
        .annotation(_drop_alerts())
    )
    for row in ROWS:
        board.with_row(dashboard.Row(row.TITLE))
        for panel in row.panels():
            board.with_panel(panel)
    built = board.build()
    built.schema_version = SCHEMA_VERSION
    for number, panel in enumerate(built.panels, 1):
        panel.id_val = number
    return JSONEncoder(indent=1, sort_keys=True).encode(built) + "\n"


def _variables() -> list[dashboard.DatasourceVariable | dashboard.QueryVariable]:
    # `query_result` looks only at the end of the range, when the monitor may be down.
    def highest(name: str) -> str:
        return f"max_over_time({series(name, MODEL)}[$__range])"

    # A model of joined events leaves its configured waits unused, and its `wait` must stay empty.
    used = f"{highest('pairs_total')} > 0 or {highest('predictions_waiting')} > 0"
    lengths = f"max by (wait) ({highest('wait_seconds')} and on (wait) ({used}))"
    waits = f"query_result(sort_desc({lengths}))"
    return [
        dashboard.DatasourceVariable("datasource").label("data source").type("prometheus"),
        _values("job", "auc_monitor_ready"),
        _values("namespace", series("ready", 'job="$job"')),
        _values("model", series("predictions_total", JOB)),
        _part("version"),
        _part("segment"),
        # The longest comes first, since the others are early looks.
        _variable("wait", waits).regex('/wait="([^"]*)"/').sort(VariableSort.DISABLED),
        _values("window", series("positives", WAIT)),
    ]


def _variable(name: str, query: str) -> dashboard.QueryVariable:
    variable = dashboard.QueryVariable(name).datasource(DATA_SOURCE).query(query)
    return variable.refresh(VariableRefresh.ON_TIME_RANGE_CHANGED)


def _values(label: str, selector: str) -> dashboard.QueryVariable:
    query = f"label_values({selector}, {label})"
    return _variable(label, query).sort(VariableSort.ALPHABETICAL_ASC)


def _part(label: str) -> dashboard.QueryVariable:
    """All is the total, whose label is empty: just what the pattern () matches."""
    return (
        _values(label, series("pairs_total", MODEL))
        .description("All is the model's total. Choose a version or a segment, not both.")
        .include_all(True)
        .all_value("()")
        .current(VariableOption(text="All", value="$__all"))
    )


def _drop_alerts() -> dashboard.AnnotationQuery:
    # The counter shows an episode that began and ended between two scrapes.
    began = rate("alert_transitions_total", STREAM, AUC_DROP, 'state="firing"')
    return (
        dashboard.AnnotationQuery()
        .name("Drop alerts")
        .datasource(DATA_SOURCE)
        .icon_color("red")
        .expr(f"{gauge('drift', STREAM, AUC_DROP)} == 1 or {began} > 0")
        .title_format("AUC dropped")
    )
