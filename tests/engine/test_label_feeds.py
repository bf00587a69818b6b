"""A year of each feed, beside the same pairs as joined rows. `make bench-labels` has more seeds."""

from itertools import cycle

import pytest

from tests.support.feeds import BREAKS, BROKEN, FAULT_BEGINS, FAULTS, HEALTHY, watch


@pytest.mark.parametrize(("name", "fault"), [*zip(HEALTHY, cycle(("", *FAULTS)))])
def test_untidy_labels_lose_no_pair_and_change_no_alert(name, fault):
    outcome = watch(HEALTHY[name], fault, step=10)
    assert (outcome.lost, outcome.blind_days) == (0, [])
    assert fault or not outcome.rig.label_alerts
    assert outcome.drops == outcome.joined_drops
    assert bool(outcome.drops) == bool(fault)


@pytest.mark.parametrize("name", BROKEN)
def test_a_job_that_fails_takes_the_band_and_is_no_drop(name):
    outcome = watch(BROKEN[name], step=10)
    assert outcome.rig.label_alerts and outcome.blind_days[0] > BREAKS
    assert not outcome.drops


@pytest.mark.parametrize("name", sorted(BROKEN.keys() - {"chargebacks stop, and are cleared"}))
def test_a_collapse_on_top_still_fires(name):
    [(_, day)] = watch(BROKEN[name], "collapse", step=100).drops
    assert FAULT_BEGINS < day < FAULT_BEGINS + 15
