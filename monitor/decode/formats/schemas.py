"""One topic's schemas. They are fetched in the background, so that decoding never waits.

A message is rejected for its id only on the registry's own word that there is no such schema,
and even that may come from a replica that lags, or from the wrong registry. So the word has to
stand for `patience`, and come from a registry that is seen to serve this topic.

An id that is far above all known ones is taken for stray bytes, and needs only one denial. A wrong
registry that has the same ids shows only as `bad_payload` or `unknown_schema` rejects.
"""

import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from math import inf
from threading import Lock, Thread
from typing import TypeVar

from monitor.decode.decoder import Pending, Unavailable
from monitor.decode.formats.framing import Reader, SchemaId
from monitor.decode.formats.readers import Unsupported, compiler
from monitor.decode.formats.registry import Registry, RegistryError, Schema
from monitor.decode.values import Rejected
from monitor.engine.batch import Reason

MOST_SCHEMAS = 1000
# Registries count upward, so an id this far above all known ones is four bytes of something else.
_NOISE_ABOVE = 10_000_000
_RETRY_SECONDS = 1.0
_VERDICT_SECONDS = 5.0  # A verdict is brief, because the id may yet be given to a real schema.
_FORGET_SECONDS = 60.0

_Value = TypeVar("_Value")


@dataclass(frozen=True)
class _Miss:
    """How the look-ups of an id have gone."""

    trouble: str = ""
    is_final: bool = False
    retry_at: float = -inf
    first_denied: float = -inf
    last_denied: float = -inf


class Schemas:
    """Keeps a reader for each schema id of one topic, and looks up the ids that it lacks."""

    def __init__(
        self,
        registry: Registry,
        topic: str,
        patience_seconds: float,
        skip_ids: Collection[SchemaId] = (),
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._registry = registry
        self._topic = topic
        self._patience = patience_seconds
        self._skip_ids = skip_ids
        self._clock = clock
        # Whoever holds the lock is the one look-up under way, and the only writer of what follows.
        self._looking = Lock()
        self._readers: dict[SchemaId, Reader] = {}
        self._misses: dict[SchemaId, _Miss] = {}
        self._highest_id = 0
        self._noisy_until = -inf

    def reader_for(self, id: SchemaId, part: str = "value") -> Reader:
        if reader := self._readers.get(id):
            return reader
        now, miss = self._clock(), self._misses.get(id, _Miss())
        amid_noise = now < self._noisy_until and self._is_noise(id)
        if id in self._skip_ids or amid_noise or (miss.is_final and now < miss.retry_at):
            raise Rejected(Reason.UNKNOWN_SCHEMA)
        if now >= miss.retry_at and self._looking.acquire(blocking=False):
            Thread(target=self._look_up, args=(id, part), name="registry", daemon=True).start()
        need = f"topic {self._topic} needs schema {id}"
        if miss.trouble:
            raise Unavailable(f"{need}: {miss.trouble}")
        raise Pending(f"{need}: the schema registry has not answered yet")

    def _look_up(self, id: SchemaId, part: str) -> None:
        miss = self._misses.get(id, _Miss())
        try:
            if schema := self._registry.schema(id, f"{self._topic}-{part}"):
                self._learn(id, schema)
            else:
                _keep(self._misses, id, self._denied(id, miss))
        except Exception as error:  # noqa: BLE001 - the schema parsers raise all sorts
            retry_at = self._clock() + _RETRY_SECONDS
            miss = replace(miss, trouble=_explain(error), is_final=False, retry_at=retry_at)
            _keep(self._misses, id, miss)
        finally:
            self._looking.release()

    def _learn(self, id: SchemaId, schema: Schema) -> None:
        imports = {} if schema.type == "JSON" else self._registry.imports(schema)
        _keep(self._readers, id, compiler(schema.type)(schema.text, imports))
        self._misses.pop(id, None)
        if isinstance(id, int):
            self._highest_id = max(self._highest_id, id)

    def _denied(self, id: SchemaId, miss: _Miss) -> _Miss:
        now, subject = self._clock(), f"{self._topic}-value"
        first = miss.first_denied if now - miss.last_denied < _FORGET_SECONDS else now
        if self._is_noise(id):
            trouble = ""
            # Without a known id, a real one could pass for noise and go unasked.
            if self._highest_id:
                self._noisy_until = now + _VERDICT_SECONDS
        elif not (self._readers or self._registry.has_subject(subject)):
            trouble = (
                f"the schema registry has neither it nor the subject {subject}, so it may be the"
                " wrong registry; correct `url`, or list the id in `skip_ids`"
            )
        elif now - first < self._patience:
            trouble = "the schema registry does not have it, and is given time to catch up"
        else:
            trouble = ""
        retry_at = self._clock() + (_RETRY_SECONDS if trouble else _VERDICT_SECONDS)
        return _Miss(trouble, not trouble, retry_at, first, now)

    def _is_noise(self, id: SchemaId) -> bool:
        return isinstance(id, int) and id > self._highest_id + _NOISE_ABOVE


def _keep(cache: dict[SchemaId, _Value], id: SchemaId, value: _Value) -> None:
    cache[id] = value
    if len(cache) > MOST_SCHEMAS:
        del cache[next(iter(cache))]


def _explain(error: Exception) -> str:
    if isinstance(error, RegistryError | Unsupported):
        return str(error)
    cause = f"{type(error).__name__}: {str(error)[:200]!r}"
    return f"it cannot be read ({cause}); to reject its messages, list the id in `skip_ids`"
