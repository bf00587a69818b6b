"""The numbers of the drop test that were fitted to streams, and do not follow from any theory.

`make fit-alerts` fits them again: it tries each a step up and down, keeps what shortens the delays
without more false alarms, and reports on streams that it did not fit to. Score drift and
calibration drift run on the same detector, and so share most of them.
"""

from dataclasses import dataclass


@dataclass
class Tuning:
    """Each z is a number of standard deviations. Levels are angles, as `drop.angle` gives them."""

    # The variance of the angle of independent rows, in units of 1/positives + 1/negatives.
    angle_variance: float = 0.065

    # The limit of a stretch is z deviations, with z set by a budget of false alarms within these.
    least_z: float = 3.25
    most_z: float = 6.0
    # Sampling noise has long tails, so its variance is multiplied by
    # noise_room * (1 + young_noise_blocks / blocks).
    noise_room: float = 2.9
    young_noise_blocks: float = 24
    # Variance beyond this many times the sampling noise is wander.
    wander_from: float = 1.4
    # Most wander comes from rare bad days, which a young stream has not shown. So its variance is
    # multiplied by young_wander_room + young_wander_blocks / (blocks + young_wander_offset), and
    # at least by wander_room.
    wander_room: float = 1.43
    young_wander_room: float = 0.75
    young_wander_blocks: float = 1900
    young_wander_offset: float = 70
    # Calibration has seasons and storms that ranking lacks, and its wander so many times the room.
    ratio_wildness: float = 1.8

    # A scale starts with so many steps of no size, so that its first few are not believed in full.
    prior_steps: float = 6
    # A step counts for at most so many variances, so that one outage is not usual at once.
    largest_step: float = 20
    # The swing that a day or a week may hold for a stream too young to have shown it. That is about
    # 0.04 at an AUC of 0.85. It falls to 1/e in `cycle_fade_days`.
    unseen_cycle: float = 0.058
    cycle_fade_days: float = 16
    # The same for the log of predicted over observed. It is twice that with young_ratio_blocks.
    unseen_ratio_cycle: float = 0.18
    young_ratio_blocks: float = 80
    # On its first day the swing is from the best hours to the worst, and so many times as wide.
    first_night: float = 1.75
    # A cycle exists if its phases' mean square is so many times that of the visits to one phase.
    cycle_evidence: float = 4.0
    # Once it is found, the variation that was learned with it counts for this share.
    kept_without_cycle: float = 0.1
    # By so much a stretch must be worse than the worst day of the week, since it may be a holiday.
    holiday_z: float = 3.2
    # The baseline is a stretch that has strayed too, and adds this share of its squared limit.
    baseline_error: float = 1 / 3
    # A limit is at least the tolerance plus this share of what chance alone would ask for.
    beyond_tolerance: float = 0.75

    # A run lasts while it is worse than this share of the limit for eight chunks.
    run_slack: float = 0.4
    # No chunk gives more than this share of the evidence, so no alert rests on fewer than three.
    most_from_a_chunk: float = 0.45
    # For the noise that blocks have if they are smaller than those that were learned from.
    small_blocks_z: float = 8.0
    # For a stretch, and a baseline, whose rows are of few distinct ids.
    few_ids_z: float = 4.5
    # By so much the latest stretch must be better than the rest of an episode to end it early.
    recovery_z: float = 4.5
    # By so much weeks must be better to raise the baseline. One raised in error pages for ever.
    rise_z: float = 4.0
    # A chunk that is better by so many of its limits, as with leaked labels, teaches nothing.
    too_good: float = 0.8
    # The share of a day's blocks that hold all of a drop which lasts that day.
    usable_blocks: float = 0.85


TUNING = Tuning()
