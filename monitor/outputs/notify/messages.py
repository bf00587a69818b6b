"""What is posted to a webhook. docs/notify.md describes both formats."""

from collections.abc import Sequence
from hashlib import sha256
from html import escape
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from monitor.engine.snapshot import Finding, Severity
from monitor.engine.wording.figures import printable
from monitor.timespan import iso

FIRING, RESOLVED, TEST = "firing", "resolved", "test"
_MOST_LINES = 20  # in a message to Slack


class Notice(Struct, frozen=True):
    """That a finding has started or ended."""

    status: str
    finding: Finding
    time: int
    ending: str = ""  # why it has ended, if that is no recovery

    @classmethod
    def trial(cls, now: int) -> "Notice":
        summary, advice = "This is a test from `auc-monitor check`.", "Nothing is wrong."
        return cls(TEST, Finding("AUCMonitorTest", Severity.WARNING, "", now, summary, advice), now)


def as_json(notice: Notice) -> dict[str, Any]:
    finding = notice.finding
    return asdict(finding) | {
        "since": iso(finding.since),
        "status": notice.status,
        "key": sha256(finding.key.encode()).hexdigest()[:32],
        "time": iso(notice.time),
        "ending": notice.ending or None,
    }


def for_slack(notices: Sequence[Notice]) -> dict[str, Any]:
    lines = [*map(_line, notices[:_MOST_LINES])]
    if more := notices[_MOST_LINES:]:
        starts = sum(notice.status == FIRING for notice in more)
        lines.append(f"{starts} more have started and {len(more) - starts} have ended.")
    # Slack reads <...> as a mention or a link, even where it formats nothing else.
    text = escape("\n".join(map(printable, lines)), quote=False)
    return {"text": text, "mrkdwn": False, "unfurl_links": False, "unfurl_media": False}


def _line(notice: Notice) -> str:
    finding = notice.finding
    if notice.status == RESOLVED:
        how = f"Ended, as {notice.ending}" if notice.ending else "Resolved"
        return f"{how}: {finding.name}. It was: {finding.summary}"
    opening = f"{notice.status.capitalize()}: {finding.name} ({finding.severity})"
    return f"{opening}. {finding.summary} {finding.advice}"
