"""When a stream has been better for long enough that the better level is its baseline.

Healthy time is cut into spells. The baseline rises to a level that most of the recent spells have
beaten, so a week that is too good, as with leaked labels, raises nothing. A long look back sees a
smaller gain, which keeps the baseline near a model that improves slowly.
"""

from collections.abc import Iterator

from msgspec import Struct, field

from monitor.timespan import DAY

SCALE = 5  # of the chunks that spells are made of
_LEAST_CHUNKS, _LEAST_SPAN = 4, 5 * DAY  # of a spell
_LOOKS = 4, 12  # in spells


class Spells(Struct, array_like=True):
    past: list[tuple[float, int]] = field(default_factory=list)  # the value and the blocks of each
    began: int | None = None
    total: float = 0.0
    chunks: int = 0

    def add(self, value: float, began: int, ended: int) -> Iterator[tuple[float, int]]:
        """Take a chunk. If it ends a spell, yield each level that was kept up, with its blocks."""
        self.began = began if self.began is None else self.began
        self.total, self.chunks = self.total + value, self.chunks + 1
        if self.chunks < _LEAST_CHUNKS or ended - self.began < _LEAST_SPAN:
            return
        spell = self.total / self.chunks, self.chunks << SCALE
        self.past = [*self.past, spell][-_LOOKS[-1] :]
        self.began, self.total, self.chunks = ended, 0.0, 0
        for count in (count for count in _LOOKS if count <= len(self.past)):
            values, blocks = zip(*self.past[-count:], strict=True)
            yield sorted(values)[-(count // 4)], sum(blocks)
