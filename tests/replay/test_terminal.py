"""The table of a replay in terminals of several widths."""

import pytest


@pytest.fixture
def shown(cli, file):
    rows = "".join(f"{n},{n % 2},fraud,{'BR' if n < 50 else 'DE'}\n" for n in range(100))
    words = "replay", file("score,label,model,country\n" + rows), "--segment", "country"

    def lines(width):
        terminal = {"TTY_COMPATIBLE": "1", "COLUMNS": str(width), "TERM": "xterm"}
        return cli(*words, "--window", 10000, env=terminal).stdout.splitlines()

    return lines


def row_of(segment, lines):
    return next(line for line in lines if segment in line)


def test_a_wide_terminal_has_every_name_in_each_row(shown):
    assert row_of("country=BR", shown(120)).split()[:4] == ["fraud", "country=BR", "10000", "25"]


def test_a_narrow_one_has_the_shared_names_above(shown):
    lines = shown(80)
    assert "model fraud, window 10000" in lines
    assert row_of("country=BR", lines).split()[:2] == ["country=BR", "25"]
    assert len(row_of("country=BR", lines)) <= 80


def test_no_cell_is_cut_or_folded_where_the_table_cannot_fit(shown):
    assert row_of("country=BR", shown(30)) == row_of("country=BR", shown(80))
