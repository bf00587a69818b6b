"""The settings to connect with, and the same without their secrets."""

import re
from pathlib import Path
from typing import Any

from monitor.commands.init.text import Noted, Verbatim
from monitor.config.convert import convert
from monitor.config.load import SECRET_KEY, expand, read_document
from monitor.config.schema import Config, ConfigError

_SECTIONS = "kafka", "schema_registry"
_ONLY_A_VARIABLE = re.compile(r"\$\{(\w+|file:[^}]+)\}")


def connection(
    file: Path | None, servers: str | None, registry: str | None
) -> tuple[Config, dict[str, Any]]:
    document = read_document(file) if file else {}
    if not isinstance(document, dict):
        raise ConfigError(f"{file} must hold the keys of a config")
    given = {name: document[name] for name in _SECTIONS if document.get(name)}
    for name, key, value in (
        ("kafka", "bootstrap_servers", servers),
        (_SECTIONS[1], "url", registry),
    ):
        if value and isinstance(given.setdefault(name, {}), dict):
            given[name] = {key: value} | given[name] | {key: value}
    if "kafka" not in given:
        raise ConfigError("give --bootstrap-servers, or a --config with a `kafka` section")
    return convert(expand(given), Config, file), _without_secrets(given, ())


def _without_secrets(value: Any, keys: tuple[str, ...]) -> Any:
    """A secret that is written out becomes a variable. Variables stay as they are."""
    if isinstance(value, dict):
        return {key: _without_secrets(item, (*keys, key)) for key, item in value.items()}
    texts = [str(item) for item in (value if isinstance(value, list) else [value])]
    is_secret = bool(SECRET_KEY.search(keys[-1])) and not keys[-1].endswith(("_url", "_file"))
    is_secret |= "headers" in keys or any(re.search(r"://.*[@?]", text) for text in texts)
    if value is not None and is_secret and not all(map(_ONLY_A_VARIABLE.fullmatch, texts)):
        name = re.sub(r"\W", "_", f"{keys[0]}_{keys[-1]}", flags=re.ASCII).upper()
        return Noted(Verbatim(f"${{{name}}}"), "Set this in the environment.")
    if isinstance(value, list):
        return [Verbatim(item) if isinstance(item, str) else item for item in value]
    return Verbatim(value) if isinstance(value, str) else value
