"""Accounts or machines that are scored again and again, and whose outcomes have no scoring date."""

import numpy as np

DAY = 86_400


def lives(seed, ids, rounds, hazard, memory, blind_from=None, returns=False):
    """Columns of scorings (id, round, score) and of outcomes (id, round).

    An id's risk wanders, and forgets itself in about `memory` rounds. An account ends with its
    outcome, and a machine `returns`. From the round `blind_from` on, the scores are noise.
    """
    rng, kept = np.random.default_rng(seed), np.exp(-1 / memory)
    risk, error = rng.normal(size=(2, ids))
    alive, scorings, outcomes = np.ones(ids, bool), [], []
    for round in range(rounds):
        risk, error = (
            kept * x + np.sqrt(1 - kept**2) * rng.normal(size=ids) for x in (risk, error)
        )
        score = error if blind_from is not None and round >= blind_from else risk + 0.4 * error
        scorings.append((np.flatnonzero(alive), np.full(alive.sum(), round), score[alive]))
        failed = alive & (rng.random(ids) < hazard * np.exp(1.5 * risk - 1.125))
        when = round + rng.uniform(0.05, 0.95, failed.sum())
        outcomes.append((np.flatnonzero(failed), when))
        alive &= ~failed | returns
    return [
        [np.concatenate(column) for column in zip(*x, strict=True)] for x in (scorings, outcomes)
    ]


def tables(scorings, outcomes, seconds, start=1_600_000_000):
    """As `backtest` takes them, with a round every so many seconds."""
    (ids, rounds, scores), (failed, when) = scorings, outcomes
    times = (start + when * seconds).astype(int)
    return (
        {"id": ids, "time": start + rounds * seconds, "score": scores},
        {"id": failed, "time": times, "label": np.ones(len(failed), int)},
    )


def true_labels(predictions, labels, wait):
    """Whether an outcome follows each scoring within the wait."""
    positive = np.zeros(len(predictions["id"]), bool)
    for id, time in zip(labels["id"], labels["time"], strict=True):
        delays = time - predictions["time"]
        positive |= (predictions["id"] == id) & (delays >= 0) & (delays <= wait)
    return positive
