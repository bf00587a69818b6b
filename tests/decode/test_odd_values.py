"""The values of files that SQL leaves to Python."""

import pytest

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
