"""The live versions of a model, or the live values of one of its segment fields."""

from collections.abc import Callable
from typing import NamedTuple

from msgspec import Struct, field

from monitor.timespan import NEVER


class Terms(NamedTuple):
    limit: int
    patience: int  # how long others must go on without a name before it retires
    wait: int


class Member(Struct, array_like=True):
    group: int
    idle_since: int = NEVER  # the first prediction of another name after its own last
    retires_at: int = NEVER


class Roster(Struct):
    """Gives each live name a group number. A name that returns after retiring gets a new one.

    Everything is decided as predictions arrive, so it cannot depend on when they are counted.
    """

    members: dict[str, Member] = field(default_factory=dict)
    latest: str = ""
    next_review: int = NEVER

    def admit(self, name: str, time: int, terms: Terms, new_group: Callable[[], int]) -> int | None:
        """The name's group: 0 for the empty name, and None if the roster is full."""
        member = self.members.get(name)
        if name != self.latest:
            if previous := self.members.get(self.latest):
                previous.idle_since = time
                self.next_review = min(self.next_review, time + terms.patience)
            self.latest = name
        if name and (member is None or member.retires_at < time):
            self.retire(time)
            room = len(self.members) < terms.limit
            member = self.members.setdefault(name, Member(new_group())) if room else None
        if member:
            member.idle_since = member.retires_at = NEVER
        if time >= self.next_review:
            self._review(time, terms)
        return member.group if member else None if name else 0

    def retire(self, time: int) -> None:
        for name in [name for name, member in self.members.items() if member.retires_at < time]:
            del self.members[name]

    def _review(self, time: int, terms: Terms) -> None:
        self.next_review = NEVER
        for member in self.members.values():
            if member.retires_at == NEVER:
                due = member.idle_since + terms.patience
                if due <= time:
                    member.retires_at = time + terms.wait  # when this prediction is counted
                else:
                    self.next_review = min(self.next_review, due)
