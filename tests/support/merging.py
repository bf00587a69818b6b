"""A merge and its readers' decoding in one process, fed with rounds that are made up."""

from monitor.sources.kafka.backlog import Backlogs
from monitor.sources.kafka.merge import Merge
from monitor.sources.kafka.poll import Fetched, Survey


def fetched(*, opened=(), closed=(), surveyed=None, **records):
    return Fetched(Survey(dict(opened), list(closed), surveyed=surveyed), **records)


class DecodingMerge(Merge):
    def __init__(self, run_config, positions, timings, watermark):
        super().__init__(run_config, positions, timings, watermark, lambda *_: None)
        self._topics = run_config.topics
        self.replace_reader()

    def replace_reader(self):
        """What it had not decoded is lost. Gives the offsets from which to fetch again."""
        self._backlogs = Backlogs(self._topics, cursors := self.cursors(), 1)
        return {partition: cursor.position.offset for partition, cursor in cursors.items()}

    def accept(self, fetched, now):
        self._backlogs.note_held(self.request(now).held)
        return super().accept(self._backlogs.decode(fetched, now), now)

    def release(self, now):
        self.accept(Fetched(), now)
        return super().release(now)
