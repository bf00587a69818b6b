"""The page as one HTML document that needs no other file."""

from base64 import b64encode
from hashlib import sha256
from html import escape
from importlib.resources import files
from string import Template

import msgspec

from monitor.outputs.page.view import Json

_LIBRARY = "vendor/chart.js-4.6.4.umd.min.js"
_MODULES = (
    "dom.js",
    "format.js",
    "charts.js",
    "tables.js",
    "attributes.js",
    "periods.js",
    "summary.js",
    "paper.js",
    "page.js",
)


def document(report: Json | None = None, plain: str = "This page needs JavaScript.") -> bytes:
    """With a report, the page shows that. Without one, it keeps asking `api/status`.

    `plain` is shown where scripts do not run, as in a preview of a mail.
    """
    style, library = _read("page.css"), _read(_LIBRARY)
    script = "\n".join(map(_read, _MODULES))
    policy = [
        "default-src 'none'",
        f"script-src {_digest(library)} {_digest(script)}",
        f"style-src {_digest(style)}",
        "img-src data:",
        "base-uri 'none'",
        "form-action 'none'",
        *(["connect-src 'self'"] if report is None else []),
    ]
    page = Template(_read("page.html")).substitute(
        policy="; ".join(policy),
        style=style,
        plain=escape(plain),
        library=library,
        script=script,
        # Only a "<" can end the script element that holds the data.
        report=msgspec.json.encode(report).decode().replace("<", r"\u003c"),
    )
    return page.encode()


def _read(name: str) -> str:
    return files("monitor.outputs.page").joinpath("static", name).read_text("utf-8")


def _digest(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"
