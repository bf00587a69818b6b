"""Typed values as the text that `monitor.decode.values` reads.

Decimals keep their exact value. Timestamps and dates are read from 1973 on, and local ones as UTC.
UUIDs and bytes become text, with an escape for each byte that is not UTF-8.
"""

from datetime import date
from decimal import Decimal

_MOST_DIGITS = 400
_EPOCH_DAY = date(1970, 1, 1).toordinal()

# Kafka Connect's names for the types that a bare number or bytes would misstate.
CONNECT_DATES = ("org.apache.kafka.connect.data.Date", "io.debezium.time.Date")
CONNECT_DECIMAL = "org.apache.kafka.connect.data.Decimal"
VARIABLE_DECIMAL = "io.debezium.data.VariableScaleDecimal"


def decimal_text(unscaled: bytes, scale: int) -> str | None:
    """Exact, and without trailing zeros, so that the id 42.00 is the id 42. None if absurd.

    >>> decimal_text(b"\\xff\\x85", 3), decimal_text(b"\\x10\\x68", 2), decimal_text(b"\\x07", -2)
    ('-0.123', '42', '700')
    """
    if max(len(unscaled), abs(scale)) > _MOST_DIGITS:
        return None
    text = format(Decimal(f"{int.from_bytes(unscaled, signed=True)}e{-scale}"), "f")
    return text.rstrip("0").rstrip(".") if "." in text else text


def date_text(days: int) -> str | None:
    """None beyond the calendar, which is where databases put `infinity`."""
    day = _EPOCH_DAY + days
    return date.fromordinal(day).isoformat() if 1 <= day <= date.max.toordinal() else None
