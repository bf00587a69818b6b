"""Pieces of SQL that the readers share."""

import glob
from pathlib import Path
from typing import NamedTuple

SPACE = r"[\s\pZ]"


class Cell(NamedTuple):
    """A column's value in one row."""

    sql: str
    type: str = "varchar"

    @property
    def is_number(self) -> bool:
        return self.type in ("float", "double") or self.type.endswith(("int", "integer"))

    @property
    def text(self) -> str:
        """The cell as text, in which 42, 42.0 and "42" agree and NaN is empty."""
        if self.type not in ("float", "double"):
            return f"{self.sql}::VARCHAR"
        return f"regexp_replace({self.sql}::VARCHAR, '[.]0$|^-?nan$', '')"

    @property
    def id(self) -> str:
        """The cell as text, with a decimal's last zeros dropped and 16 raw bytes as a UUID."""
        if self.type == "decimal":
            return rf"regexp_replace({self.text}, '[.]0*$|([.]\d*[1-9])0+$', '\1')"
        if self.type == "blob":
            is_uuid = rf"octet_length({self.sql}) = 16 AND contains({self.text}, '\x')"
            return f"if({is_uuid}, try_cast(hex({self.sql}) AS UUID)::VARCHAR, {self.text})"
        return self.text

    @property
    def number(self) -> str:
        if self.is_number:
            return f"{self.sql}::DOUBLE"
        # DuckDB would read 1_0 as ten.
        return f"if(contains({self.text}, '_'), NULL, try_cast({self.text} AS DOUBLE))"


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def path_literal(file: Path) -> str:
    return literal(glob.escape(str(file.absolute())))


def matches(text: str, pattern: str) -> str:
    return f"regexp_full_match({text}, {literal(pattern)})"


def trimmed(text: str) -> str:
    return f"regexp_replace({text}, '^{SPACE}+|{SPACE}+$', '', 'g')"


def is_visible(character: str) -> str:
    """A quick test of a text's first character, which spares most rows a regular expression."""
    return f"ascii({character}) BETWEEN 33 AND 126"


def is_blank(text: str) -> str:
    return f"if({is_visible(text)}, false, coalesce({matches(text, SPACE + '*')}, true))"
