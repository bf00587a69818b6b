"""Prints the tables of docs/alerts.md."""

import time

import click
from numpy.random import default_rng

from benchmarks.alerts import calibration, causes, comparison, coverage, days, episodes
from benchmarks.tables import show

# For each table: its title, what makes it, and its runs as a multiple of --runs.
_TABLES = {
    "peers": ("False alarms, and median delays in thousands of pairs", comparison.side_by_side, 1),
    "years": ("False alarms over years", comparison.over_years, 1 / 5),
    "usual": ("The usual range of 10,000 pairs", comparison.usual_ranges, 1 / 4),
    "tidy": ("Healthy million-pair streams with an alarm", comparison.tidy_false_alarms, 2.25),
    "days": ("Streams measured in days", days.stories, 1 / 8),
    "episodes": ("A drop and its repair, in thousands of pairs", episodes.lives, 3 / 4),
    "detectable": ("The detectable drop", episodes.detectable, 1),
    "coverage": ("Coverage of the 95% interval, in percent", coverage.coverages, 135),
    "calibration": ("Calibration: false alarms, and delays", calibration.on_real_streams, 1),
    "causes": ("The causes of drops, among attributes", causes.on_flights, 3 / 4),
}


@click.command()
@click.argument("tables", nargs=-1, type=click.Choice(list(_TABLES)))
@click.option(
    "--runs",
    default=40,
    type=click.IntRange(8),
    show_default=True,
    help="Healthy runs of each real stream. The other tables scale with it.",
)
@click.option("--seed", default=0, type=click.IntRange(0), show_default=True)
def main(tables: tuple[str, ...], runs: int, seed: int) -> None:
    """Simulate the named tables, or all of them."""
    for number, (name, (title, simulate, multiple)) in enumerate(_TABLES.items()):
        if not tables or name in tables:
            began, scaled = time.process_time(), round(runs * multiple)
            source = seed if name in ("peers", "calibration") else default_rng([seed, number])
            show(f"{title} ({scaled:,} runs)", simulate(source, scaled))
            print(f"\n{time.process_time() - began:.0f} s of one core")


main()
