"""Which predictions are a shadow's: another version scored their id too, and that one served it.

Versions have ranks, and the lowest serves. The rule is the same for joined rows and waiting ones.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from monitor.engine.batch import Keys
from monitor.engine.join.matching import RuleTables
from monitor.engine.join.records import LABEL, Records
from monitor.stats.arrays import Ints, Rows, grouped, steps
from monitor.timespan import NEVER

EARLIER = -1  # in the place of a lead

Ranks = Callable[[Keys], Ints]  # of versions, by the hashes of their names


class Shadowed(NamedTuple):
    """Some predictions of one model."""

    rows: Ints  # in its queue
    leads: Ints


def leads(ids: Rows, ranks: Ints, seen: Ints, reach: int, ids_recur: bool) -> Ints:
    """How long after each prediction a version of a lower rank scored its id, within `reach`.

    That is EARLIER if it did so first, and NEVER if not at all. The predictions are sorted by id,
    and then in the order seen. Where ids recur, a scoring reaches only half as far as its version's
    last one was, so that a successor's next round does not pass for a shadow's.
    """
    found = np.full(len(ids), NEVER)
    for rank, served in grouped(ranks):
        others, reaches = np.flatnonzero(ranks > rank), np.full(len(served), reach)
        if ids_recur:
            again = np.flatnonzero(ids[served[1:]] == ids[served[:-1]]) + 1
            reaches[again] = np.minimum(steps(seen[served], 0)[again] // 2, reach)
        following = served.searchsorted(others)
        for nearest in (following.clip(max=len(served) - 1), (following - 1).clip(0)):
            rivals = served[nearest]
            lead = seen[rivals] - seen[others]
            is_near = (ids[rivals] == ids[others]) & (np.abs(lead) <= reaches[nearest])
            lead[rivals < others] = EARLIER
            found[others] = np.minimum(found[others], np.where(is_near, lead, NEVER))
    return found


def shadowed(
    records: Records, rules: RuleTables, ranks_of: Callable[[int], Ranks]
) -> dict[int, Shadowed]:
    """By the serial of their model."""
    places = np.flatnonzero(records.entries["model"] != LABEL)
    owners, names = records.owners[places], records.entries["name"][places]
    rivalled = owners[1:][(owners[1:] == owners[:-1]) & (names[1:] != names[:-1])]
    if not len(rivalled):
        return {}
    places, found = places[np.isin(owners, rivalled, kind="table")], {}
    for serial, own in grouped(records.entries["model"][places]):
        entries, each = records.entries.take(places[own]), rules.each.item(serial)
        # With a third of the wait, all the scorings that the rule looks at are still remembered.
        reach = rules.longest.item(serial) // (3 if each else 1)
        ranks = ranks_of(serial)(entries["name"])
        lead = leads(records.owners[places[own]], ranks, entries["seen"], reach, each)
        found[serial] = Shadowed(entries["row"][lead != NEVER], lead[lead != NEVER])
    return found
