"""An alert rule for each kind of finding."""

from string import Template

from monitor.engine.findings import kinds
from monitor.engine.findings.kinds import KINDS, FindingKind
from monitor.timespan import MINUTE

_MARK = "writes all that follows. ----\n"
_PARTS = {  # the labels that tell one model's findings of a kind apart
    kinds.SLICE_DROPPED: ("version", "segment"),
    kinds.SLICE_RANDOM: ("version", "segment"),
    kinds.SOURCE_SILENT: ("source",),
    kinds.BLIND: ("reason",),
    kinds.AT_LIMIT: ("limit",),
}
_RULE = Template("""
      - alert: $name
        expr: group without (name) (job:auc_monitor_finding:standing{name="$name"})
        for: ${wait}m
        keep_firing_for: ${linger}m
        labels: {severity: $severity}
        annotations:
          summary: >-
            {{ with $query | query -}}
            {{ (first .).Labels.summary }}
            {{- else }}No replica can say more of $subject now.{{ end }}
          advice: >-
            {{ range $query | query }}{{ .Labels.advice }}{{ end }}
          description: $meaning
          runbook: docs/runbook.md#$anchor
""")


def with_finding_rules(rules: str) -> str:
    """Only Prometheus can tell that every replica lags, so that rule is written by hand."""
    by_hand = rules[: rules.index(_MARK)] + _MARK
    return by_hand + "".join(_rule(kind) for kind in KINDS.values() if kind is not kinds.LAGGING)


def _rule(kind: FindingKind) -> str:
    labels = ["namespace", "job", *(["model"] if kind.is_of_models else []), *_PARTS.get(kind, ())]
    matchers = ", ".join(f"{label}=%q" for label in labels)
    selector = f"job:auc_monitor_finding_info:believed{{name='{kind.name}', {matchers}}}"
    return _RULE.substitute(
        name=kind.name,
        wait=kind.wait // MINUTE,
        linger=kind.linger // MINUTE,
        severity=kind.severity,
        query=f'printf "{selector}" ' + " ".join(f"$labels.{label}" for label in labels),
        subject="{{ $labels.model }}" if kind.is_of_models else "{{ $labels.job }}",
        meaning=kind.meaning,
        anchor=kind.name.lower(),
    )
