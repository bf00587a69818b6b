"""Keeps what a replay writes from replacing what it reads."""

from collections.abc import Iterable
from pathlib import Path

from monitor.commands.replay.request import Request
from monitor.sources.files.folders import files_of
from monitor.sources.files.table import STDIN, InputError


def inputs_of(request: Request, config: Path | None) -> list[Path]:
    """Every local file that a replay reads, those in its folders and patterns too."""
    given = [path for path in (*request.predictions, *request.labels) if path not in request.frames]
    files = [Path(str(f)) for path in given if isinstance(path, Path) for f in files_of(path)]
    # Standard input may be a file that the shell has opened.
    files = [Path("/dev/stdin") if file == STDIN else file for file in files]
    return [*files, config] if config else files


def would_overwrite(path: Path, inputs: Iterable[Path]) -> bool:
    """Compare files and not names, so that a link to an input is found too."""
    return path.exists() and any(file.exists() and path.samefile(file) for file in inputs)


def check_output(path: Path, flag: str, inputs: Iterable[Path]) -> None:
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no directory {path.parent}")
    if would_overwrite(path, inputs):
        raise InputError(f"that would overwrite the input {path}; give {flag} another name")
