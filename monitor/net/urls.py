"""Files in object stores and on the web, through fsspec."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

_URL = re.compile(r"[a-z][a-z0-9+]+://")


@dataclass(frozen=True)
class Url:
    """Whatever goes wrong with one is raised as an OSError."""

    address: str

    def __str__(self) -> str:
        """Without a login or a signed query, since it goes into messages and reports."""
        return re.sub(r"(?<=://)[^/]*:[^/]*@|\?[^/]*=.*", "", self.address)

    def __truediv__(self, name: str) -> "Url":
        return Url(f"{self.address.rstrip('/')}/{name}")

    def check(self) -> None:
        """Whether its scheme can be reached at all. This asks nobody."""
        with self._opened():
            pass

    def files(self) -> dict["Url", str]:
        """Those that it names, or that are below it or its pattern, each with its path from it."""
        scheme = self.address.partition("://")[0]
        with self._opened() as (store, path):
            if scheme.startswith("http") or store.isfile(path):
                return {self: ""}
            found = {}
            for top in store.glob(path) if re.search(r"[*?\[]", path) else [path.rstrip("/")]:
                start = len(top) if top == path.rstrip("/") else top.rfind("/")
                for name, facts in store.find(top, detail=True).items():
                    if facts["size"]:
                        found[Url(f"{scheme}://{name}")] = name[start:]
            return found

    def download(self, file: Path) -> None:
        with self._opened() as (store, path):
            store.get_file(path, str(file))

    def upload(self, file: Path) -> None:
        """An object store shows an object only once it is whole."""
        with self._opened() as (store, path):
            store.put_file(str(file), path)

    @contextmanager
    def _opened(self) -> Iterator[tuple[Any, str]]:
        try:
            yield import_module("fsspec").core.url_to_fs(self.address, use_listings_cache=False)
        except ImportError as error:
            hint = "run pip install '.[s3]'" if error.name == "fsspec" else error
            raise OSError(f"URLs need another package: {hint}") from None
        except FileNotFoundError:
            raise OSError("there is no such file or bucket") from None
        except Exception as error:  # noqa: BLE001 - each store's client has errors of its own
            cause = re.sub(r"\?[^\s'\"]*=[^\s'\"]*", "", str(error))
            raise OSError(cause or type(error).__name__) from None


Location = Path | Url


def location(text: str) -> Location:
    return Url(text) if _URL.match(text) else Path(text).expanduser()
