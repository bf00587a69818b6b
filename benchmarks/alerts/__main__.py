"""Prints the tables of docs/alerts.md."""

import time

import click
from numpy.random import default_rng

from benchmarks.alerts import comparison, coverage, days, episodes
from benchmarks.tables import show

# For each table: its title, what makes it, and its runs as a multiple of --runs.
_TABLES = {
    "false-alarms": ("Healthy million-pair streams with an alarm", comparison.false_alarms, 1),
    "delays": ("Median delay, in thousands of pairs", comparison.delays, 1 / 2),
    "days": ("Streams measured in days", days.stories, 1 / 27),
    "episodes": ("A drop and its repair, in thousands of pairs", episodes.lives, 1 / 9),
    "detectable": ("The detectable drop", episodes.detectable, 1 / 3),
    "coverage": ("Coverage of the 95% interval, in percent", coverage.coverages, 20),
}


@click.command()
@click.argument("tables", nargs=-1, type=click.Choice(list(_TABLES)))
@click.option(
    "--runs",
    default=270,
    type=click.IntRange(27),
    show_default=True,
    help="Healthy streams in each scenario. The other tables scale with it.",
)
@click.option("--seed", default=0, type=click.IntRange(0), show_default=True)
def main(tables: tuple[str, ...], runs: int, seed: int) -> None:
    """Simulate the named tables, or all of them."""
    for number, (name, (title, simulate, multiple)) in enumerate(_TABLES.items()):
        if not tables or name in tables:
            began, scaled = time.process_time(), round(runs * multiple)
            show(f"{title} ({scaled:,} runs)", simulate(default_rng([seed, number]), scaled))
            print(f"\n{time.process_time() - began:.0f} s of one core")


main()
