"""The engine's store, on RocksDB."""

import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import chain
from pathlib import Path

from rocksdict import (
    BlockBasedOptions,
    DataBlockIndexType,
    DBCompressionType,
    DBRecoveryMode,
    Options,
    Rdict,
    WriteBatch,
    WriteOptions,
)

from monitor.engine.storage import Changes, DamagedState, StateError
from monitor.state import format_1, format_2

FORMAT = 3
_FORMAT_KEY = b"format"
_SAVES_KEY = b"saves"
_LINK = b"link/"
_DRAFT = "db.new"
_THREADS, _KEYS_AT_ONCE = 3, 8192


class RocksStore:
    """Opens the state in a directory, and creates it only where there is no trace of one.

    RocksDB quietly opens what is left if its log or manifest is cut short or deleted. To notice
    the loss of the latest saves, their number is also kept in a file beside it. To notice the loss
    of earlier ones, each save adds a link key and deletes the last: a hole leaves one behind.
    """

    def __init__(self, directory: Path, *, durable: bool = True) -> None:
        self._directory = directory
        self._write_options = WriteOptions()
        self._write_options.sync = durable
        self._write_options.memtable_insert_hint_per_batch = True  # its keys are in order
        self._write_options.disable_wal = not durable  # type: ignore[method-assign,assignment]
        database, witness = directory / "db", directory / "saves"
        with _errors("open", self._directory), ExitStack() as opened:
            opened.enter_context(_locked(directory))
            if not database.exists():
                if witness.exists():
                    raise DamagedState(f"{database} is missing")
                _create(database)
            if not (database / "CURRENT").exists():
                raise DamagedState(f"{database / 'CURRENT'} is missing")
            options = _options(create=False)
            # A family that is not named is opened with its stored options and a cache of 8 MB.
            self._db = Rdict(str(database), options, column_families={"default": options})
            opened.callback(self._close_database)
            self._threads = opened.enter_context(ThreadPoolExecutor(_THREADS, "store"))
            self._saves = self._verify(witness)
            witness.touch()
            self._witness = opened.enter_context(witness.open("r+b", buffering=0))
            self._migrate()
            self._opened = opened.pop_all()

    def read(self, keys: list[bytes]) -> Sequence[bytes | None]:
        """Look-ups are the join's largest cost and release the GIL, so threads share them."""
        if len(keys) <= _KEYS_AT_ONCE:
            return self._look_up(keys)
        parts = (keys[at : at + _KEYS_AT_ONCE] for at in range(0, len(keys), _KEYS_AT_ONCE))
        return [*chain.from_iterable(self._threads.map(self._look_up, parts))]

    def write(self, changes: Changes) -> None:
        """All of the changes or none, and on disk before this returns."""
        batch = _batch_of(changes)
        batch.delete(_link(self._saves))
        self._saves += 1
        batch.put(_link(self._saves), b"")
        batch.put(_SAVES_KEY, b"%d" % self._saves)
        with _errors("save", self._directory):
            self._db.write(batch, self._write_options)
            self._witness.seek(0)
            self._witness.write(b"%020d\n" % self._saves)

    def close(self) -> None:
        self._opened.close()

    def _look_up(self, keys: list[bytes]) -> Sequence[bytes | None]:
        with _errors("read", self._directory):
            return self._db[keys]  # type: ignore[index,return-value]

    def _migrate(self) -> None:
        for format, migrate in enumerate((format_1.migrate, format_2.migrate), 1):
            if self.read([_FORMAT_KEY]) == [b"%d" % format]:
                for changes, is_last in migrate(self):
                    raised = {_FORMAT_KEY: b"%d" % (format + 1)} if is_last else {}
                    self.write(changes | raised)

    def _close_database(self) -> None:
        # Every save is on disk already, and an error here would hide the one that caused it.
        with suppress(Exception):
            self._db.close()

    def _verify(self, witness: Path) -> int:
        format, saves = self.read([_FORMAT_KEY, _SAVES_KEY])
        if format is None or saves is None:
            raise DamagedState(f"{self._directory} has no format version")
        if int(format) > FORMAT:
            raise StateError(
                f"the state in {self._directory} has format {int(format)}, from a newer release;"
                f" this one reads up to format {FORMAT}. Upgrade, or restore an older backup."
            )
        witnessed = witness.read_bytes().strip(b"\0\n") if witness.exists() else b""
        if witnessed and not witnessed.isdigit():
            raise DamagedState(f"{witness} does not hold a number")
        if int(witnessed or 0) > int(saves):
            raise DamagedState(
                f"{self._directory} has lost its last {int(witnessed) - int(saves)} saves"
            )
        oldest = next(self._db.keys(from_key=_LINK), b"")
        if isinstance(oldest, bytes) and _LINK < oldest < _link(int(saves)):
            raise DamagedState(f"{self._directory} has lost some of its earlier saves")
        return int(saves)


@contextmanager
def new_state(directory: Path) -> Iterator[Callable[[Iterable[Changes]], None]]:
    """Holds an empty directory, and gives the function that puts a whole state into it."""

    def create(contents: Iterable[Changes]) -> None:
        with _errors("create", directory):
            _create(directory / "db", contents)

    with ExitStack() as held:
        with _errors("create", directory):
            is_new = not directory.exists()
            held.enter_context(_locked(directory))
            if {path.name for path in directory.iterdir()} - {_DRAFT, "lost+found"}:
                raise StateError(f"{directory} is not empty; name a new state_dir, or delete it")
        try:
            yield create
        except BaseException:
            shutil.rmtree(directory if is_new else directory / _DRAFT, ignore_errors=True)
            raise


@contextmanager
def _errors(action: str, directory: Path) -> Iterator[None]:
    try:
        yield
    except StateError:
        raise
    except Exception as error:  # noqa: BLE001 - rocksdict raises plain Exceptions
        text = str(error)
        if "Corruption" in text or "IO error: No such file" in text:
            raise DamagedState(text) from None
        raise StateError(f"cannot {action} the state in {directory}: {text}") from None


def _link(save: int) -> bytes:
    return b"%b%020d" % (_LINK, save)


@contextmanager
def _locked(directory: Path) -> Iterator[None]:
    """RocksDB's own lock would come too late for two processes that both find no state."""
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    if sys.platform == "win32":  # A directory cannot be locked there.
        yield
        return
    import fcntl

    descriptor = os.open(directory, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise StateError(f"another process is using the state in {directory}") from None
        yield
    finally:
        os.close(descriptor)


def _create(database: Path, contents: Iterable[Changes] = ()) -> None:
    """Build it aside and rename it, so that a crash cannot leave half a database."""
    draft = database.with_name(_DRAFT)
    shutil.rmtree(draft, ignore_errors=True)
    unlogged = WriteOptions()
    unlogged.memtable_insert_hint_per_batch = True
    unlogged.disable_wal = True  # type: ignore[method-assign,assignment]
    first: Changes = {_FORMAT_KEY: b"%d" % FORMAT, _SAVES_KEY: b"0", _link(0): b""}
    with closing(Rdict(str(draft), _options(create=True))) as db:
        for changes in chain(contents, [first]):
            db.write(_batch_of(changes), unlogged)
        db.flush()
    draft.rename(database)


def _batch_of(changes: Changes) -> WriteBatch:
    batch = WriteBatch(raw_mode=True)
    put, delete = batch.put, batch.delete
    for key in sorted(changes):
        if (value := changes[key]) is not None:
            put(key, value)
        elif key.endswith(b"/"):
            batch.delete_range(key, key[:-1] + b"0")  # the character after the slash
        else:
            delete(key)
    return batch


def _options(create: bool) -> Options:
    table = BlockBasedOptions()
    table.set_bloom_filter(10, False)  # most ids are new, and their look-ups should cost no read
    # Ids are read at random and seldom twice, so a cache of blocks would only cost. Without one,
    # each open file keeps its filter and its index in memory, at about two bytes a key.
    table.disable_cache()
    table.set_data_block_index_type(DataBlockIndexType.binary_and_hash())
    table.set_block_restart_interval(4)  # a look-up scans from the last restart in its block
    options = Options(raw_mode=True)
    options.create_if_missing(create)
    options.set_block_based_table_factory(table)
    options.set_compression_type(DBCompressionType.none())  # hashes and scores hardly shrink
    # Random keys overlap every file, so each compaction rewrites a whole level. Let them be few.
    options.set_write_buffer_size(48 << 20)
    options.set_level_zero_file_num_compaction_trigger(6)
    options.set_memtable_prefix_bloom_ratio(0.05)
    options.set_memtable_whole_key_filtering(True)
    options.set_wal_recovery_mode(DBRecoveryMode.tolerate_corrupted_tail_records())
    options.set_max_open_files(512)
    options.set_keep_log_file_num(3)
    options.set_max_log_file_size(4 << 20)
    options.set_max_manifest_file_size(16 << 20)
    return options
