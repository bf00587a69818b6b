"""Which versions and segment values of a model are live. Each is a slice, with a number.

Everything is decided as predictions arrive, so it cannot depend on when they are counted.
"""

from typing import NamedTuple

import numpy as np
from msgspec import Struct, field
from numpy.typing import NDArray

from monitor.engine.admission.traffic import Traffic
from monitor.engine.batch import Batch, Keys, Names, name_hash
from monitor.engine.counts import ModelCounts
from monitor.engine.rows import SliceKey
from monitor.engine.settings import Limits, ModelRules
from monitor.stats.arrays import Ints, Mask, Rows, grouped, how_many
from monitor.timespan import DAY, HOUR, NEVER

NO_ROOM = -1
_NO_VALUE = "(none)"
# A name retires after so long of only the other names' predictions.
_VERSION_IDLE, _SEGMENT_IDLE = HOUR, 30 * DAY

_MOST_WAITING = 10  # times the limit: names that have ended, but whose predictions still wait
_LONGEST_GRACE = 7 * DAY
_MOST_AGES = 250  # of versions that have retired
_LAST_RANK = 1 << 30


class Member(Struct, array_like=True):
    number: int
    idle_since: int = NEVER  # the time of the first prediction after its last
    retires_at: int = NEVER


Members = dict[str, Member]


class _Past(NamedTuple):
    number: int
    idle_since: int
    longest_pause: int = 0


class SliceRegistryState(Struct):
    segments: dict[str, Members]  # by field
    versions: Members = field(default_factory=dict)
    names: dict[int, SliceKey] = field(default_factory=dict)  # until their slices are dropped
    last_number: int = 0
    # Each version's number is kept after it retires, since its shadows may still be waiting.
    ages: dict[str, int] = field(default_factory=dict)
    traffic: dict[str, Traffic] = field(default_factory=dict)  # by field
    displaced: list[Member] = field(default_factory=list)  # until their predictions are counted

    def all_members(self) -> list[Members]:
        return [self.versions, *self.segments.values()]


class SliceRegistry:
    """Numbers a model's versions and segment values as they appear, and retires the idle ones."""

    def __init__(
        self,
        state: SliceRegistryState,
        limits: Limits,
        rules: ModelRules,
        counts: ModelCounts,
        forgets: bool,
    ) -> None:
        self.names = state.names
        self._forgets = forgets
        self._past: dict[SliceKey, _Past] = {}  # of a backtest, which is never restarted
        self._state = state
        self._limits = limits
        self._rules = rules
        self._counts = counts
        state.ages |= {name: member.number for name, member in state.versions.items()}

    def admit(self, batch: Batch, before: int) -> list[NDArray[np.int32]]:
        """Each row's slice by version, then by each field. `before` is the last row's time."""
        state, limits = self._state, self._limits
        times = batch.watermark
        versions = self._numbers(before, times, state.versions, batch.version, "", limits.versions)
        segments = [
            self._segments(before, times, _values(batch, field), field)
            for field in self._rules.segments
        ]
        self._counts.version_overflow += how_many(versions == NO_ROOM)
        self._counts.segment_overflow += sum(how_many(s == NO_ROOM) for s in segments)
        return [versions, *segments]

    def are_shadows(self, versions: Rows) -> Mask:
        """Whether the config names these versions so."""
        found = np.zeros(len(versions), bool)
        if self._rules.shadows:
            for number, own in grouped(versions):
                found[own] = self._rules.is_shadow(self.names.get(number, SliceKey()).version)
        return found

    def ranks(self, hashes: Keys) -> Ints:
        """By the hashes of versions' names. Of those that score an id, the lowest has served it."""
        ages = {"": 0, **self._state.ages}
        ranks = {name_hash(name): n for name, n in ages.items() if not self._rules.is_shadow(name)}
        distinct, places = np.unique(hashes, return_inverse=True)
        return np.array([ranks.get(each, _LAST_RANK) for each in distinct.tolist()])[places]

    @property
    def sole_version(self) -> int | None:
        """The only live version's number, 0 if none is named, and None if there are several."""
        numbers = [member.number for member in self._state.versions.values()] or [0]
        return numbers[0] if len(numbers) == 1 else None

    def live(self) -> set[int]:
        return {member.number for each in self._state.all_members() for member in each.values()}

    def shown(self, watermark: int) -> dict[int, int | None]:
        """The slices, each with when it retired. Only a backtest keeps those that have."""
        shown: dict[int, int | None] = dict.fromkeys(self.live())
        for past in self._past.values():
            # One that has come back before, like an arm of a slow test, may do so again.
            grace = min(2 * past.longest_pause, _LONGEST_GRACE)
            is_over = past.idle_since + grace + self._rules.longest_wait < watermark
            shown.setdefault(past.number, past.idle_since if is_over else None)
        return shown

    def take_retired(self, watermark: int) -> list[int]:
        """The slices that have retired by now. Their names stay until `forget`."""
        everyone = self._state.all_members()
        for members in everyone:
            self._retire(members, watermark)
        displaced = self._state.displaced
        displaced[:] = [member for member in displaced if member.retires_at >= watermark]
        if len(self.names) == sum(map(len, everyone)) or not self._forgets:
            return []
        return sorted(self.names.keys() - self.live() - {member.number for member in displaced})

    def forget(self, number: int) -> None:
        del self.names[number]

    def rewind(self, watermark: int) -> None:
        for member in (member for each in self._state.all_members() for member in each.values()):
            if member.idle_since > watermark:
                member.idle_since = member.retires_at = NEVER

    def _segments(self, before: int, times: Ints, values: Names, field: str) -> NDArray[np.int32]:
        """While values are shut out, the rows go in stretches from one review to the next."""
        members, limit = self._state.segments[field], self._limits.segment_values
        traffic = self._state.traffic.setdefault(field, Traffic())
        parts, start = [], 0
        while start < len(times):
            end = start + traffic.until_review
            if not traffic.has_shut_out and len(members.keys() | values.values) <= limit:
                end = len(times)
            own = slice(start, end)
            parts.append(self._numbers(before, times[own], members, values[own], field, limit))
            before, start = times[own].item(-1), end
            traffic.note(values[own], times[own], parts[-1] == NO_ROOM)
            for tiny, busy in traffic.review(members.keys(), before):
                retires_at = before + self._rules.longest_wait
                self._state.displaced.append(Member(members.pop(tiny).number, before, retires_at))
                members[busy] = self._enrol(field, busy, before)
        return np.concatenate(parts)

    def _numbers(
        self, before: int, times: Ints, members: Members, names: Names, field: str, limit: int
    ) -> NDArray[np.int32]:
        """Each row's slice for a segment field, or without one, for its version.

        The rows go in stretches, within which no member becomes idle or retires.
        """
        idle_after = _SEGMENT_IDLE if field else _VERSION_IDLE
        numbers = np.zeros(len(times), np.int32)
        if not (members or any(names.values)):
            return numbers
        start = 0
        while start < len(times):
            now = times.item(start)
            self._retire(members, now)
            for member in members.values():
                member.idle_since = min(member.idle_since, now)
                if member.retires_at == NEVER and member.idle_since + idle_after <= times.item(-1):
                    member.retires_at = self._retirement(member, idle_after, before, times)
            idle_at = [member.idle_since + idle_after for member in members.values()]
            changes = [time - 1 for time in (now + idle_after, *idle_at) if time > now]
            changes += [member.retires_at for member in members.values()]
            end = int(times.searchsorted(min(changes), "right"))
            active = sum(time > now for time in idle_at)
            room = min(limit - active, _MOST_WAITING * limit - len(members))

            codes, places = names.codes[start:end], np.arange(start, end)
            first, last, of_code = np.full((3, len(names.values)), NO_ROOM)
            first[codes[::-1]], last[codes] = places[::-1], places
            for code in codes[np.sort(first[first >= 0]) - start].tolist():
                name = names.values[code]
                if not name:
                    of_code[code] = 0
                elif name in members or room > 0:
                    if name not in members or members[name].idle_since + idle_after <= now:
                        room -= 1
                    known = members.get(name) or self._enrol(field, name, times.item(first[code]))
                    following = last[code] + 1
                    idle_since = times.item(following) if following < len(times) else NEVER
                    members[name], of_code[code] = Member(known.number, idle_since), known.number
            numbers[start:end], start = of_code[codes], end
        return numbers

    def _retirement(self, member: Member, idle_after: int, before: int, times: Ints) -> int:
        """When its last predictions have been counted, unless it is seen again first."""
        place = int(times.searchsorted(member.idle_since + idle_after))
        pause = times.item(place) - (times.item(place - 1) if place else before)
        # After a night without traffic, whoever comes first must not retire the others.
        grace = idle_after // 2 if pause > idle_after // 2 else 0
        return times.item(place) + max(self._rules.longest_wait, grace)

    def _enrol(self, field: str, name: str, time: int) -> Member:
        """A name that returns after retiring gets a new number, except in a backtest."""
        key = SliceKey(segment=f"{field}={name}") if field else SliceKey(version=name)
        if past := self._past.get(key):
            pause = max(past.longest_pause, time - past.idle_since)
            self._past[key] = past._replace(longest_pause=pause)
            return Member(past.number)
        self._state.last_number += 1
        number = self._state.last_number
        self.names[number] = key
        if not field:
            ages = self._state.ages
            ages[name] = number
            retired = sorted(ages.keys() - self._state.versions.keys(), key=ages.__getitem__)
            for version in retired[:-_MOST_AGES]:
                del ages[version]
        return Member(number)

    def _retire(self, members: Members, time: int) -> None:
        for name in [name for name, member in members.items() if member.retires_at < time]:
            member = members.pop(name)
            if not self._forgets:
                key = self.names[member.number]
                past = self._past.get(key) or _Past(member.number, 0)
                self._past[key] = past._replace(idle_since=member.idle_since)


def _values(batch: Batch, field: str) -> Names:
    """Rows without a value are a segment too, so that a drop in them has a cause."""
    return batch.segment(field).respelled({"": _NO_VALUE})
