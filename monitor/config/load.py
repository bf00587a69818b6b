"""Reads the config file."""

import os
import re
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import ConstructorError, SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import ScalarNode, SequenceNode

from monitor.config.convert import convert
from monitor.config.schema import Config, ConfigError, key_name

_VARIABLE = re.compile(r"\$(\$?)\{(?:(\w+)(?::-([^}]*))?|file:([^}]+))\}")
_TEXT, _MERGE, _LIST, _INT, _FLOAT = (
    f"tag:yaml.org,2002:{name}" for name in ("str", "merge", "seq", "int", "float")
)
SECRET_KEY = re.compile("password|secret|token|proxy")
_NAME_KEY = re.compile(r"(username|client_id|^topic|^group|^shadow|_models)$")


class _AsWritten(SafeConstructor):
    """Keeps names as they are spelled: to YAML, the model 1.10 is 1.1 and the label 007 is 7."""

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        if node.id != "mapping":
            return super().construct_mapping(node, deep)
        for place, (key, value) in enumerate(node.value):
            if not isinstance(key, ScalarNode) or key.tag == _MERGE:
                continue
            key.tag = _TEXT
            if key.value == "where" and value.id == "mapping":
                value.value = [(path, _wanted(values)) for path, values in value.value]
            elif (
                (key.value == "constant" and _loses_spelling(value))
                or SECRET_KEY.search(key.value)
                or _NAME_KEY.search(key.value)
            ):
                node.value[place] = key, _as_text(value)
        return super().construct_mapping(node, deep)

    def construct_object(self, node: Any, deep: bool = False) -> Any:
        if isinstance(node, ScalarNode) and re.fullmatch(r"0\d+|\d{4}-\d\d-\d\d.*", node.value):
            return node.value
        try:
            return super().construct_object(node, deep)
        except (ValueError, KeyError):  # These quote the value, which may be a password.
            problem = "the value does not fit its type; put it in quotes if it is text"
            raise ConstructorError(problem=problem, problem_mark=node.start_mark) from None


def _as_text(node: Any) -> Any:
    """Give a copy, since an alias may share the node with a key that wants a number."""
    if node.id == "sequence":
        return SequenceNode(node.tag, [*map(_as_text, node.value)], node.start_mark)
    is_typed = node.id == "scalar" and node.tag.endswith((":int", ":float", ":bool"))
    return ScalarNode(_TEXT, node.value, node.start_mark) if is_typed else node


def _loses_spelling(node: Any) -> bool:
    return node.tag in (_INT, _FLOAT) and not re.fullmatch(r"-?\d+(\.\d*[1-9])?", node.value)


def _wanted(node: Any) -> Any:
    """The values of a filter as they are written. A whole number such as 2.0 is also 2."""
    given = node.value if node.id == "sequence" else [node]
    if not any(map(_loses_spelling, given)):
        return node
    values = [_as_text(each) if _loses_spelling(each) else each for each in given]
    values += [each for each in given if each.tag == _FLOAT and re.search(r"\.0*$", each.value)]
    return SequenceNode(_LIST, values, node.start_mark)


def load_config(path: Path) -> Config:
    return convert(expand(read_document(path)), Config, path)


def read_document(path: Path) -> Any:
    """As it is written, with its variables not yet filled in."""
    try:
        yaml = YAML(typ="safe", pure=True)
        yaml.Constructor = _AsWritten
        return yaml.load(path.read_bytes()) or {}
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from None
    except MarkedYAMLError as error:
        raise ConfigError(f"{path}, {_without_content(error)}") from None
    except YAMLError:
        raise ConfigError(f"{path} is not UTF-8 or UTF-16 text") from None


def _without_content(error: MarkedYAMLError) -> str:
    """The parser's own message quotes the file, where a password may be."""
    problem = re.sub(r" with value .*", "", error.problem, flags=re.DOTALL)
    if not re.fullmatch(r'found duplicate key "[\w.@-]+"', problem):
        problem = re.sub(r"'[^']{3,}'|\"[^\"]{3,}\"", "...", problem)
    return f"line {error.problem_mark.line + 1}: {problem}"


def expand(value: Any, key: str = "") -> Any:
    """Fill in ${NAME} and ${file:PATH} after parsing, so that their content is never YAML."""
    if isinstance(value, dict):
        return {str(key): expand(item, str(key)) for key, item in value.items()}
    if isinstance(value, list):
        return [expand(item, key) for item in value]
    if not isinstance(value, str):
        return value
    try:
        return _VARIABLE.sub(_variable, value)
    except ConfigError:
        if _VARIABLE.fullmatch(value) or not (SECRET_KEY.search(key) or "@" in value):
            raise
    # What looks like a variable's name may be a piece of the secret.
    raise ConfigError(
        f"`{key_name(key)}` uses a variable that is not set, or a file that cannot be read;"
        " write $${ for a literal ${"
    )


def _variable(match: re.Match[str]) -> str:
    escaped, name, default, file = match.groups()
    if escaped:
        return match[0][1:]
    if file:
        return _file_text(file)
    value = os.environ.get(name) if default is None else os.environ.get(name) or default
    if value is None:
        raise ConfigError(f"the config uses ${{{name}}}, which is not set in the environment")
    return value


def _file_text(path: str) -> str:
    """Drop the line break that `echo` and editors leave at the end of a secret."""
    try:
        return Path(path).read_text("utf-8").rstrip("\n")
    except (OSError, ValueError) as error:
        why = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
        raise ConfigError(
            f"the config uses ${{file:{path}}}, which cannot be read: {why}"
        ) from None
