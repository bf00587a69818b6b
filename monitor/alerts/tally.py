"""Running sums over blocks."""

import math

from msgspec import Struct

from monitor.alerts.blocks import Block
from monitor.timespan import DAY

FEWEST_BLOCKS = 20  # whose mean loss is worth acting on


class Tally(Struct, frozen=True, array_like=True):
    blocks: int = 0
    total_loss: float = 0.0
    total_noise: float = 0.0
    span: int = 0

    def plus(self, block: Block, span: int = 0) -> "Tally":
        return Tally(
            self.blocks + 1,
            self.total_loss + block.loss,
            self.total_noise + block.noise,
            self.span + span,
        )

    def joined(self, other: "Tally") -> "Tally":
        return Tally(
            self.blocks + other.blocks,
            self.total_loss + other.total_loss,
            self.total_noise + other.total_noise,
            self.span + other.span,
        )

    @property
    def loss(self) -> float:
        return self.total_loss / self.blocks

    @property
    def fills_a_day(self) -> bool:
        """A quiet stream's day stretches until it has enough blocks."""
        return self.span >= DAY and self.blocks >= FEWEST_BLOCKS

    def stderr(self, dispersion: float) -> float:
        spread = max(self.loss * (1 - self.loss), 0.001)
        return math.sqrt(dispersion * spread * self.total_noise) / self.blocks


EMPTY = Tally()
