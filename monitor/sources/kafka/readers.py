"""The reading processes, which share out the partitions and read them in common rounds."""

from collections.abc import Mapping

from monitor.config.run_config import RunConfig
from monitor.config.schema import KafkaSection
from monitor.sources.cores import usable_cores
from monitor.sources.kafka.poll import Cursor, Partition, PollRequest, PollResult
from monitor.sources.kafka.reader import Share
from monitor.sources.kafka.reader_process import Assignment, ReaderProcess
from monitor.sources.kafka.watchdog import longest_round
from monitor.sources.wall_clock import WallClock

_MOST_BY_DEFAULT = 3  # So many readers decode any format faster than the engine counts


def reader_count(kafka: KafkaSection) -> int:
    """By default there is a reader for each core but the engine's."""
    if kafka.readers != "auto":
        return kafka.readers
    return min(max(usable_cores() - 1, 1), _MOST_BY_DEFAULT)


class Readers:
    """Asks every reading process for a round, and combines their answers.

    A round is all or nothing, so the merge sees what a single reader would give.
    """

    def __init__(self, run_config: RunConfig, cursors: Mapping[Partition, Cursor]) -> None:
        count = reader_count(run_config.kafka)
        self._processes = []
        for reader in range(count):
            share = Share([*run_config.topics], reader, count)
            own = {p: cursor for p, cursor in cursors.items() if share.has(p)}
            assignment = Assignment(run_config.config, share, own)
            self._processes.append(ReaderProcess(assignment, longest_round(run_config.kafka)))
        self._done: dict[ReaderProcess, PollResult] = {}

    def read(self, request: PollRequest, clock: WallClock) -> PollResult:
        """If a reader fails, the others' results are kept back and only it is asked again."""
        asked = [process for process in self._processes if process not in self._done]
        for process in asked:
            process.ask(request, clock)
        answers = {process: process.answer() for process in asked}
        self._done |= {process: each for process, each in answers.items() if each.survey.surveyed}
        for failed in answers.values():
            if not failed.survey.surveyed:
                return failed
        result, *others = self._done.values()
        self._done = {}
        for other in others:
            result.include(other)
        return result

    def close(self) -> None:
        for process in self._processes:
            process.close()
