"""The values of files that SQL leaves to Python."""

import pytest

from monitor.decode.columns import time_column
from monitor.decode.packing import Cells
from monitor.decode.values import parse_time
from monitor.sources.files.times import parse_moment
from monitor.sources.files.workspace import workspace


@pytest.mark.parametrize(
    ("text", "utc"),
    [
        ("13.03.2024 6:05:07 PM", "2024-03-13T18:05:07"),
        ("13.03.2024 12:59:59,25 AM -08:00", "2024-03-13T08:59:59.25"),
        ("13.03.2024 18:05:07.1234567", "2024-03-13T18:05:07.123456"),
        ("13-MAR-24 06.05.07.5 PM", "2024-03-13T18:05:07.5"),
        ("20240313T180507Z", "2024-03-13T18:05:07"),
        ("31.03.2024 24:00 Europe/Berlin", "2024-03-31T22:00"),
        # These clocks go back by half an hour, so the hour does not run evenly.
        ("7.4.2024 01:15 Australia/Lord_Howe", "2024-04-06T14:15"),
        ("7.4.2024 01:45 Australia/Lord_Howe", "2024-04-06T15:15"),
    ],
)
def test_minutes_and_seconds_are_added_to_their_hour(text, utc):
    assert parse_moment(text, "day-first") == parse_time(utc)


@pytest.mark.parametrize(
    "text", ["13.03.2024 24:30", "13.03.2024 6:61", "13.03.2024 6:05:07:09", "31.12.9999 24:00"]
)
def test_a_time_that_no_clock_shows_is_not_read(text):
    assert parse_moment(text, "day-first") is None


def test_a_time_that_the_clocks_skipped_is_the_same_in_a_file_and_on_a_topic():
    text = "2024-03-31 02:30:00 Europe/Berlin"
    assert parse_moment(text, None) == parse_time(text)


@pytest.mark.parametrize("stop", [KeyboardInterrupt(), SystemExit(143)])
def test_a_signal_while_a_value_is_read_is_not_blamed_on_the_file(stop):
    def read(text):
        raise stop

    with pytest.raises(KeyboardInterrupt), workspace() as space:
        space.rows(f"SELECT {space.in_python(read, 'DOUBLE', 'range::VARCHAR')} FROM range(3)")


@pytest.mark.parametrize(
    "last",
    ["2023-11-14T22:13:20", "2023-11-14T23:13:20+01:00", " 2023-11-14 22:13:20 UTC", "1700000000"],
)
@pytest.mark.parametrize("zone", ["", "Z"])
def test_a_column_of_times_reads_alike_whatever_else_it_holds(zone, last):
    texts = [f"1969-12-31T23:59:59.5{zone}", f"2023-11-14 22:13:20.123456789{zone}", last]
    times, bad = time_column(Cells(texts, slice(None)))
    assert times.tolist() == [-500_000, 1_700_000_000_123_456, 1_700_000_000_000_000]
    assert not bad.any()
    _, bad = time_column(Cells([*texts, "2023-02-30T00:00:00"], slice(None)))
    assert bad.tolist() == [False, False, False, True]
