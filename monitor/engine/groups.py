"""Which versions and segment values of a model are live. Each is a group, with a number.

Everything is decided as predictions arrive, so it cannot depend on when they are counted.
"""

from typing import NamedTuple

from msgspec import Struct, field

from monitor.engine.counts import ModelCounts
from monitor.engine.settings import ModelRules, Settings
from monitor.timespan import DAY, HOUR, MINUTE, NEVER

NO_GROUP = 0
_REVIEW_EVERY = MINUTE
_VERSION_PATIENCE, _SEGMENT_PATIENCE = HOUR, 30 * DAY  # of others' predictions, before retiring
_MOST_REMEMBERED = 10_000


class Group(NamedTuple):
    version: str = ""
    segment: str = ""


class Member(Struct, array_like=True):
    group: int
    idle_since: int = NEVER
    retires_at: int = NEVER


Roster = dict[str, Member]


class GroupsState(Struct):
    segments: dict[str, Roster]  # by field
    versions: Roster = field(default_factory=dict)
    names: dict[int, Group] = field(default_factory=dict)  # until their streams are dropped
    last_number: int = 0
    next_review: int = -NEVER


class Groups:
    def __init__(
        self, state: GroupsState, settings: Settings, rules: ModelRules, counts: ModelCounts
    ) -> None:
        self.names = state.names
        self._state = state
        self._settings = settings
        self._rules = rules
        self._counts = counts
        self._seen: dict[tuple[str, tuple[str, ...]], tuple[int, ...]] = {}  # since the review

    def admit(
        self, version: str, segments: tuple[str, ...], time: int, rows: int
    ) -> tuple[int, ...]:
        """The groups of some predictions: their version's, or NO_GROUP, and their segments'."""
        if time >= self._state.next_review:
            self._review(time)
        if groups := self._seen.get((version, segments)):
            return groups
        state, limits = self._state, self._settings.limits
        numbers = [self._number(state.versions, limits.versions, version, Group(version), time)]
        for name, value in zip(self._rules.segments, segments, strict=False):
            group = Group(segment=f"{name}={value}")
            numbers.append(
                self._number(state.segments[name], limits.segment_values, value, group, time)
            )
        groups = (numbers[0] or NO_GROUP, *filter(None, numbers[1:]))
        if None in numbers:
            self._counts.version_overflow += rows * (numbers[0] is None)
            self._counts.segment_overflow += rows * numbers[1:].count(None)
        elif len(self._seen) < _MOST_REMEMBERED:
            self._seen[version, segments] = groups
        return groups

    def live(self) -> set[int]:
        return {member.group for roster in self._rosters() for member in roster.values()}

    def take_retired(self, clock: int) -> list[int]:
        """The groups that have retired by now. Their names stay until the caller deletes them."""
        for roster in self._rosters():
            _retire(roster, clock)
        return sorted(self.names.keys() - self.live())

    def _rosters(self) -> list[Roster]:
        return [self._state.versions, *self._state.segments.values()]

    def _number(self, roster: Roster, limit: int, name: str, group: Group, time: int) -> int | None:
        """None if there is no room. A name that returns after retiring gets a new number."""
        if not name:
            return NO_GROUP
        if name not in roster or roster[name].retires_at < time:
            _retire(roster, time)
            if len(roster) >= limit:
                return None
            self._state.last_number += 1
            self.names[self._state.last_number] = group
            roster[name] = Member(self._state.last_number)
        member = roster[name]
        member.idle_since = member.retires_at = NEVER
        return member.group

    def _review(self, time: int) -> None:
        """Everyone counts as idle from now until they are seen again."""
        pause = time - self._state.next_review
        self._state.next_review = time + _REVIEW_EVERY
        self._seen.clear()
        for roster in self._rosters():
            patience = _VERSION_PATIENCE if roster is self._state.versions else _SEGMENT_PATIENCE
            # After a night without traffic, whoever comes first must not retire the others.
            grace = patience // 2 if pause > patience // 2 else 0
            for member in roster.values():
                member.idle_since = min(member.idle_since, time)
                if time - member.idle_since >= patience and member.retires_at == NEVER:
                    member.retires_at = time + max(self._rules.longest_wait, grace)


def _retire(roster: Roster, time: int) -> None:
    for name in [name for name, member in roster.items() if member.retires_at < time]:
        del roster[name]
