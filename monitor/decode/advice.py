"""What each reason for a reject means, in words that never quote the message."""

import re
from base64 import b64decode
from contextlib import suppress
from typing import Any

from monitor.decode.json_text import DEEPEST, LARGEST_BATCH, LARGEST_MESSAGE
from monitor.decode.packing import MOST_ROWS
from monitor.decode.values import LONGEST_ID, LONGEST_NAME
from monitor.engine.batch import Reason

_AVRO_TYPES = {"boolean", "int", "long", "float", "double", "string", "array"}
# Many a word is valid base64, but hardly one decodes to plain text that begins like this.
_NUMBERS_OR_JSON = re.compile(rb'(-?[\d.]|[\[{]["\d\[{ -])[ -~\s]*')

ADVICE = {
    Reason.NOT_JSON: "it is not JSON",
    Reason.NEEDS_FORMAT: "it has a schema id; set `format` to avro, protobuf or json_schema",
    Reason.NO_SCHEMA_ID: (
        "it has no schema id in Confluent's prefix or header; see the topic's `format`."
        " Apicurio's 8-byte ids and AWS Glue's prefix are not read"
    ),
    Reason.UNKNOWN_SCHEMA: "its schema id is not in the registry, or is in `skip_ids`",
    Reason.BAD_PAYLOAD: "it does not fit the schema that it names",
    Reason.NOT_AN_EVENT: "it is not an object or an array of objects",
    Reason.TOMBSTONE: "it has no value",
    Reason.TOO_LARGE: (
        f"it is over {LARGEST_MESSAGE >> 20} MiB or {MOST_ROWS:,} rows, or its batch inflates to"
        f" over {LARGEST_BATCH >> 20} MiB"
    ),
    Reason.TOO_DEEP: f"it is nested over {DEEPEST} levels deep",
    Reason.RAGGED: "its packed arrays differ in length",
    Reason.BAD_ID: f"its id is missing, or not a number or text of up to {LONGEST_ID} characters",
    Reason.BAD_SCORE: "its score is missing, not a finite number, or does not fit `classes`",
    Reason.NEEDS_CLASSES: (
        "it has several scores. If they are of classes, name those in `classes`; if of rows that"
        " share an id, give the id a `row_suffix`"
    ),
    Reason.BAD_TIME: (
        "its time is missing, or neither ISO 8601 nor an epoch number; or it has `missed_wait`, and"
        " its delay is not a number"
    ),
    Reason.BAD_NAME: f"its model or version is not text of up to {LONGEST_NAME} characters",
    Reason.BAD_WEIGHT: "its weight is missing, negative or not a finite number",
    Reason.NO_LABEL: "it has no label field (a prediction without one needs a `wait`)",
    Reason.UNKNOWN_LABEL: "its label is unknown; see `positive`, `negative` and `classes`",
}


def wrapping(path: str, value: Any) -> str | None:
    """What hides a value that could not be read, if that is the true cause.

    >>> wrapping("p", {"float": 0.5})
    'p is in a union, as Avro writes them in JSON; name the path p.float'
    """
    if type(value) is dict and len(value) == 1 and value.keys() <= _AVRO_TYPES:
        [kind] = value
        return f"{path} is in a union, as Avro writes them in JSON; name the path {path}.{kind}"
    if type(value) is str:
        with suppress(ValueError):
            if _NUMBERS_OR_JSON.fullmatch(b64decode(value, validate=True)):
                return f"{path} is in base64, which is not read; decode it first"
    return None
