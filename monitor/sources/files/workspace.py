"""DuckDB and a scratch directory, for the length of one command."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
from duckdb.func import FunctionNullHandling
from numpy.typing import NDArray

from monitor.sources.cores import usable_cores
from monitor.sources.files.table import InputError

_THREADS = min(usable_cores(), 4)
# Beyond this, tables and sorts spill to the scratch directory.
_MEMORY = f"{100 + 50 * _THREADS}MB"

_REMEMBERED = 1 << 15  # Each function that SQL calls remembers so many distinct values.
_SIGNAL_IN_PYTHON = re.compile("executing the UDF: (KeyboardInterrupt|SystemExit)")


class Workspace:
    """A scratch database and directory, in which files are unpacked, staged and sorted."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._serials = count()
        self._views: dict[str, object] = {}
        self._functions: dict[Callable[..., object], str] = {}
        self.database = duckdb.connect(
            config={
                "memory_limit": _MEMORY,
                "threads": _THREADS,
                "temp_directory": str(directory / "spill"),
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
            }
        )
        self.database.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")

    def new_file(self) -> Path:
        return self._directory / self._new_name()

    def new_table(self, query: str) -> str:
        """Store a query's rows in a table whose `rowid` follows their order."""
        name = self._new_name()
        self.database.execute(f"CREATE TABLE {name} AS {query}")
        return name

    def new_view(self, frame: object) -> str:
        """Name a table in memory. The type of a column of objects is judged by all of them."""
        self.database.execute(f"SET GLOBAL pandas_analyze_sample = {2**40}")
        name = self._new_name()
        self.database.register(name, frame)
        self._views[name] = frame
        return name

    def in_python(self, read: Callable[..., object], returns: str, *texts: str) -> str:
        """Give the SQL that has a pure function read some texts, none of which may be NULL.

        Every odd spelling is read in this way. A value that recurs is read only once.
        """
        if read not in self._functions:
            self._functions[read] = self._new_name()
            self.database.create_function(
                self._functions[read],
                lru_cache(_REMEMBERED)(read),
                [duckdb.sqltype("VARCHAR")] * len(texts),
                duckdb.sqltype(returns),
                null_handling=FunctionNullHandling.SPECIAL,  # The function may give None.
            )
        return f"{self._functions[read]}({', '.join(texts)})"

    def cursor(self) -> duckdb.DuckDBPyConnection:
        """Connect again, for a query that goes on while others run."""
        cursor = self.database.cursor()
        for name, frame in self._views.items():
            cursor.register(name, frame)
        return cursor

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        return self.database.execute(query).fetchall()

    def arrays(self, query: str) -> dict[str, NDArray[Any]]:
        arrays: dict[str, Any] = self.database.execute(query).fetchnumpy()
        return arrays

    def dictionary(self, text: str, relation: str) -> tuple[list[str], str]:
        """The distinct values of some text, and the SQL for a row's place among them."""
        name, text = self._new_name(), f"coalesce({text}, '')"
        distinct = f"SELECT {text} FROM {relation} UNION SELECT '' ORDER BY 1"
        self.database.execute(f"CREATE TYPE {name} AS ENUM ({distinct})")
        [(values,)] = self.rows(f"SELECT enum_range(NULL::{name})")
        return values, f"enum_code({text}::{name})"

    def _new_name(self) -> str:
        return f"scratch_{next(self._serials)}"


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Blames DuckDB's errors on the file of that name."""
    try:
        yield
    except duckdb.OutOfMemoryException:
        raise MemoryError from None
    except duckdb.Error as error:
        if _SIGNAL_IN_PYTHON.search(str(error)):
            raise KeyboardInterrupt from None
        cause = str(error).splitlines()[0]
        if "Maximum line size of" in str(error):
            cause += ": the row is over 2 MB long"
        raise InputError(f"cannot read {name}: {cause}") from None


@contextmanager
def workspace() -> Iterator[Workspace]:
    with TemporaryDirectory(prefix="auc-monitor-") as directory:
        space = Workspace(Path(directory))
        try:
            with reading("the rows"):
                yield space
        except RuntimeError as error:
            if str(error) == "Query interrupted":  # DuckDB's word for any signal's exception
                raise KeyboardInterrupt from None
            raise
        except OSError as error:
            raise InputError(
                f"cannot work in {directory}: {error.strerror}; TMPDIR names another place"
            ) from None
        finally:
            # Closing would otherwise wait for a query that a signal left running.
            space.database.interrupt()
            space.database.close()
