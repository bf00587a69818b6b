"""Which predictions are a shadow's: another version scored their id too, and that one served it.

Versions have ranks, and the lowest serves. The rule is the same for joined rows and waiting ones.

Two scorings are of one case if they are within the wait. Where every scoring counts, they must be
within half the time since the id's last round, and a third of the wait. An id's first round has no
last one, so it reaches 12 hours, or a ninetieth of the wait if that is more.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from monitor.engine.batch import Keys
from monitor.engine.join.matching import RuleTables
from monitor.engine.join.records import LABEL, Records
from monitor.stats.arrays import Ints, Rows, grouped
from monitor.timespan import HOUR, NEVER

EARLIER = -1  # in the place of a lead
_LONGEST_LAG, _LEAST_ROUNDS = 12 * HOUR, 30

Ranks = Callable[[Keys], Ints]  # of versions, by the hashes of their names


class Shadowed(NamedTuple):
    """Some predictions of one model."""

    rows: Ints  # in its queue
    leads: Ints


def rivalled(ids: Rows, versions: Rows) -> Ints:
    """Among predictions sorted by id, the places of those whose id has several versions."""
    shared = ids[1:][(ids[1:] == ids[:-1]) & (versions[1:] != versions[:-1])]
    if not len(shared):
        return np.empty(0, np.int64)
    return np.flatnonzero(shared.take(shared.searchsorted(ids), mode="clip") == ids)


def leads(ids: Rows, ranks: Ints, seen: Ints, reach: int, ids_recur: bool) -> Ints:
    """How long after each prediction a version of a lower rank scored its id, within `reach`.

    That is EARLIER if it did so first, and NEVER if not at all. The predictions are sorted by id,
    and then in the order seen.
    """
    found = np.full(len(ids), NEVER)
    for rank, served in grouped(ranks):
        others, reaches = np.flatnonzero(ranks > rank), np.full(len(served), reach)
        if ids_recur:
            rounds = np.flatnonzero(ranks <= rank)
            reaches = _half_rounds(ids[rounds], seen[rounds], reach)[ranks[rounds] == rank]
        following = served.searchsorted(others)
        for nearest in (following.clip(max=len(served) - 1), (following - 1).clip(0)):
            rivals = served[nearest]
            lead = seen[rivals] - seen[others]
            is_near = (ids[rivals] == ids[others]) & (np.abs(lead) <= reaches[nearest])
            lead[rivals < others] = EARLIER
            found[others] = np.minimum(found[others], np.where(is_near, lead, NEVER))
    return found


def _half_rounds(ids: Rows, seen: Ints, reach: int) -> Ints:
    """Half the time since each id's last scoring, so that the next round is not taken for a shadow.

    An id's first scoring shows no round, and so reaches only as far as a shadow's job may lag.
    """
    halves = np.full(len(ids), max(_LONGEST_LAG, reach // _LEAST_ROUNDS))
    again = np.flatnonzero(ids[1:] == ids[:-1]) + 1
    halves[again] = (seen[again] - seen[again - 1]) // 2
    return halves.clip(max=reach)


def shadowed(
    records: Records, rules: RuleTables, ranks_of: Callable[[int], Ranks]
) -> dict[int, Shadowed]:
    """By the serial of their model."""
    places = np.flatnonzero(records.entries["model"] != LABEL)
    places, found = places[rivalled(records.owners[places], records.entries["name"][places])], {}
    for serial, own in grouped(records.entries["model"][places]):
        entries, each = records.entries.take(places[own]), rules.each.item(serial)
        # With a third of the wait, all the scorings that the rule looks at are still remembered.
        reach = rules.longest.item(serial) // (3 if each else 1)
        ranks = ranks_of(serial)(entries["name"])
        lead = leads(records.owners[places[own]], ranks, entries["seen"], reach, each)
        found[serial] = Shadowed(entries["row"][lead != NEVER], lead[lead != NEVER])
    return found
