"""Metrics in Prometheus's text format, or in OpenMetrics.

prometheus-client checks and escapes every label of every sample, which for a few hundred models
takes the engine's thread half a second. Here the names are fixed, and a label is escaped once.
"""

from collections.abc import Collection
from functools import lru_cache

from monitor.outputs.web.families import HELP, PREFIX, Families

_ESCAPES = str.maketrans({"\\": r"\\", "\n": r"\n", '"': r"\""})


def exposition(families: Families, is_open_metrics: bool, only: Collection[str] = ()) -> bytes:
    """`only` has the names of the samples that are wanted, if not all are."""
    lines = []
    for name, samples in families.samples.items():
        full = PREFIX + name
        own = [
            f"{full}{suffix}{{{','.join(sorted(map(_label, labels.items())))}}} {value!r}\n"
            if labels
            else f"{full}{suffix} {value!r}\n"
            for suffix, labels, value in samples
            if not only or full + suffix in only
        ]
        if own:
            family = full.removesuffix("_total") if is_open_metrics else full
            lines.append(f"# HELP {family} {HELP[name]}\n# TYPE {family} {families.kind(name)}\n")
            lines += own
    return "".join([*lines, "# EOF\n"] if is_open_metrics else lines).encode()


@lru_cache(1 << 14)
def _label(label: tuple[str, str]) -> str:
    name, value = label
    return f'{name}="{value.translate(_ESCAPES)}"'
