"""Publishes the saved offsets to a consumer group, for lag tools. Nothing reads them back."""

import logging
from collections.abc import Mapping
from threading import Event, Thread

from kafka import OffsetAndMetadata, TopicPartition
from kafka.errors import NoError

from monitor.sources.kafka.clients import Clients, close
from monitor.sources.kafka.poll import Partition, Position

log = logging.getLogger(__name__)

_PERIOD_SECONDS = 2


class GroupPublisher(Thread):
    """Publishes offsets from its own thread, so that a missing coordinator holds nothing up."""

    def __init__(self, clients: Clients, group: str) -> None:
        super().__init__(name="group", daemon=True)
        self.positions: Mapping[Partition, Position] = {}
        self._clients = clients
        self._group_id = group
        self._closed = Event()

    def close(self) -> None:
        self._closed.set()

    def run(self) -> None:
        admin, failures = None, 0
        published: Mapping[Partition, Position] = {}
        while not self._closed.wait(_PERIOD_SECONDS * (1 + min(failures, 10))):
            positions = self.positions
            if positions == published:
                continue
            offsets = {
                TopicPartition(*p): OffsetAndMetadata(at.offset) for p, at in positions.items()
            }
            try:
                admin = admin or self._clients.admin()
                for error in admin.alter_group_offsets(self._group_id, offsets).values():
                    if error is not NoError:
                        raise error()
                published, failures = positions, 0
            except Exception as error:  # noqa: BLE001 - whatever it is, the monitor goes on
                close(admin)
                admin, failures = None, failures + 1
                if failures == 3:  # A new cluster's coordinator takes a moment to appear.
                    log.warning(
                        "Cannot publish offsets to group %r, so lag tools will not see them: %s",
                        self._group_id,
                        self._clients.explain(error),
                    )
        close(admin)
