"""Stand-ins for the Prometheus Operator's CRDs, which no package has.

The schema of AlertmanagerConfig has the fields of the operator's v1alpha1 Go types that we might
use, and the API server refuses all others. The other two kinds take anything.
"""

_TEXT = {"type": "string"}
_DURATION = _TEXT | {"pattern": r"^(\d+(y|w|d|h|m|s|ms))+$"}
_ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}


def _object(*required, **properties):
    return {"type": "object", "required": required, "properties": properties}


def _list(items):
    return {"type": "array", "items": items}


_MATCHERS = _list(
    _object("name", name=_TEXT, value=_TEXT, matchType=_TEXT | {"enum": ["=", "!=", "=~", "!~"]})
)


def _route(depth):
    """The real CRD leaves child routes open, and the operator then decodes them as strictly."""
    children = {"routes": _list(_route(depth - 1))} if depth else {}
    return _object(
        receiver=_TEXT,
        groupBy=_list(_TEXT),
        groupWait=_DURATION,
        groupInterval=_DURATION,
        repeatInterval=_DURATION,
        matchers=_MATCHERS,
        **{"continue": {"type": "boolean"}},
        **children,
    )


_ALERTMANAGER_CONFIG = _object(
    route=_route(depth=2),
    inhibitRules=_list(_object(sourceMatch=_MATCHERS, targetMatch=_MATCHERS, equal=_list(_TEXT))),
    receivers=_list(_object("name", name=_TEXT)),
)


def _definition(kind, version, spec):
    group, plural = "monitoring.coreos.com", f"{kind.lower()}s"
    schema = {"openAPIV3Schema": _object("spec", spec=spec)}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
        },
    }


DEFINITIONS = [
    _definition("ServiceMonitor", "v1", _ANYTHING),
    _definition("PrometheusRule", "v1", _ANYTHING),
    _definition("AlertmanagerConfig", "v1alpha1", _ALERTMANAGER_CONFIG),
]
