"""A draft as YAML with comments. Names and values from the topics stay text in it."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

_PLAIN = re.compile(
    r"(?!(?i:true|false|null|yes|no|on|off|y|n)$)[A-Za-z_][\w./-]*(:\d+)?", re.ASCII
)
_INLINE = {"where", "id", "label", "model"}  # Their objects fit on a line.


class Verbatim(str):
    """Text from the user's config, in which a variable is meant."""


class Noted(NamedTuple):
    """A value with a comment, and the other readings that are plausible."""

    value: Any
    note: str = ""
    others: tuple[Any, ...] = ()


class Offered(NamedTuple):
    """A setting that is only suggested, as a comment."""

    value: Any
    note: str = ""


def bare(draft: Any) -> Any:
    """The settings alone."""
    if isinstance(draft, Noted):
        return bare(draft.value)
    if isinstance(draft, dict):
        return {k: bare(v) for k, v in draft.items() if not isinstance(v, Offered)}
    return [*map(bare, draft)] if isinstance(draft, list) else draft


def as_yaml(draft: Mapping[str, Any]) -> str:
    return "".join(f"{line}\n" for line in _block(draft))


def flow(value: Any) -> str:
    """
    >>> flow({"a.b[0]": ["1", 1, None, "${HOME}", "x"]})
    '{"a.b[0]": ["1", 1, null, "$${HOME}", x]}'
    """
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_scalar(key)}: {flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(flow, value))}]"
    if type(value) is str:
        value = re.sub(r"\$(?=\{(\w+(:-[^}]*)?|file:[^}]+)\})", "$$", value)
    return _scalar(value)


def _scalar(value: Any) -> str:
    if isinstance(value, str) and _PLAIN.fullmatch(value):
        return value
    text = json.dumps(value, ensure_ascii=False)
    return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in text)


def _block(section: Mapping[str, Any]) -> Iterator[str]:
    for name, given in section.items():
        key, noted = _scalar(name), given if isinstance(given, Noted | Offered) else Noted(given)
        value, comment = noted.value, noted.note and f"  # {noted.note}"
        if isinstance(noted, Offered):
            yield f"# {key}: {flow(value)}{comment}"
        elif isinstance(value, dict) and name not in _INLINE:
            yield f"{key}:{'' if bare(value) else ' {}'}{comment}"
            yield from (f"  {line}" for line in _block(value))
        elif isinstance(value, list) and value and isinstance(value[0], dict):
            yield f"{key}:{comment}"
            for item in value:
                yield from (f"  {'  ' if n else '- '}{line}" for n, line in enumerate(_block(item)))
        else:
            yield f"{key}: {flow(value)}{comment}"
            yield from (
                f"# {key}: {flow(other)}  # This is plausible too." for other in noted.others
            )
