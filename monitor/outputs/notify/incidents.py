"""When a finding is worth telling, and when it has ended. The alert rules wait in the same way."""

import re
from collections.abc import Iterable

from msgspec import Struct

from monitor.engine.findings.kinds import KINDS
from monitor.engine.snapshot import Finding
from monitor.timespan import MINUTE

_QUOTE_FOR = 10 * MINUTE


class Incident(Struct):
    finding: Finding  # as last seen
    waits_from: int  # since when it has stood with nothing to explain it
    last_seen: int
    is_raised: bool = False
    quoted: str = ""
    quoted_at: int = 0

    def see(self, finding: Finding, now: int) -> None:
        """Each new summary is a new series of a metric, so mere figures are renewed seldom."""
        self.finding, self.last_seen = finding, now
        old, new = (re.sub(r"\d", "", text) for text in (self.quoted, finding.summary))
        if old != new or now - self.quoted_at >= _QUOTE_FOR:
            self.quoted, self.quoted_at = finding.summary, now


def follow(
    incidents: dict[str, Incident], findings: Iterable[Finding], now: int, is_current: bool
) -> None:
    """Bring the incidents, by key, up to date. While the figures are not current, none ends."""
    present = {finding.key: finding for finding in findings}
    for key, finding in present.items():
        incidents.setdefault(key, Incident(finding, now, now)).see(finding, now)
    standing = {(each.finding.model, each.finding.name) for each in incidents.values()}
    for key, incident in [*incidents.items()]:
        model, kind = incident.finding.model, KINDS[incident.finding.name]
        is_explained = any((model, other.name) in standing for other in kind.explained_by)
        if key in present:
            if is_explained:
                incident.waits_from = now
            incident.is_raised |= now - incident.waits_from >= kind.wait
        elif incident.is_raised and (is_explained or not is_current):
            incident.last_seen = now
        elif not incident.is_raised or now - incident.last_seen >= kind.linger:
            del incidents[key]
