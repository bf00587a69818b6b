"""A model's traffic with attributes, which can break for some of its rows."""

import numpy as np
from scipy.special import expit

from tests.support.rig import START

STEP = 10  # seconds between rows


def phones(seed=0, count=40_000):
    """`age` drives the score. The other columns say nothing of the label."""
    rng = np.random.default_rng(seed)
    age, other = rng.normal(size=(2, count))
    score = expit(1.2 * age + 1.2 * other - 1.5)
    return {
        "id": np.array([f"request-{n}" for n in range(count)], object),
        "time": START + STEP * np.arange(count),
        "score": score,
        "label": (rng.random(count) < score).astype(int),
        "age": (10 * age + 40).round(2),
        "os": rng.choice(["android", "ios", "web"], count, p=[0.35, 0.4, 0.25]).astype(object),
        "country": rng.choice(["BR", "DE", "US"], count).astype(object),
        "amount": rng.uniform(0, 1000, count).round(2),
        "email": np.array([f"u{n}@example.org" for n in rng.integers(10**6, size=count)], object),
    }


def late(table, share=0.25):
    return np.arange(len(table["score"])) >= (1 - share) * len(table["score"])


def broken(table, chosen):
    """The scores of some of the late rows are swapped for others."""
    strangers = np.random.default_rng(1).permutation(table["score"])
    return table | {"score": np.where(chosen & late(table), strangers, table["score"])}


def records(table):
    """As messages for a rig, whose times count from its start."""
    columns = table | {"time": table["time"] - START}
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]
