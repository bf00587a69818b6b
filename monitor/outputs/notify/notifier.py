"""Follows the findings, and keeps for each webhook what it has been told and has yet to be.

While the monitor is behind, the findings that had stood for their wait stay, and nothing is added
from the backlog. That holds for the metric `finding` too.
"""

from collections.abc import Sequence

from msgspec import Struct, field

from monitor.config.schema import NotifySection
from monitor.engine.findings.endings import ending_of
from monitor.engine.findings.kinds import gravity
from monitor.engine.snapshot import Finding, Severity
from monitor.engine.storage import Changes, Storage, Store
from monitor.outputs.notify.incidents import Incident, follow
from monitor.outputs.notify.messages import FIRING, RESOLVED, Notice
from monitor.outputs.notify.webhook import Webhook
from monitor.status import Status

_KEY = "notices"
_MOST_UNSENT = 1000


class Outbox(Struct):
    told: set[str] = field(default_factory=set)  # the keys of the incidents that have not ended
    unsent: list[Notice] = field(default_factory=list)


class NotifierState(Struct):
    incidents: dict[str, Incident] = field(default_factory=dict)
    outboxes: dict[str, Outbox] = field(default_factory=dict)  # by the key of the webhook


class Notifier:
    """Call `follow` with each status, save `take_changes`, and only then `send`.

    So nothing is sent that a restart would forget. A kill just after a post repeats that post.
    """

    def __init__(self, store: Store) -> None:
        self._storage = Storage(store)
        self._state = self._storage.load(_KEY, NotifierState) or NotifierState()
        self._webhooks: dict[str, Webhook] = {}

    @property
    def raised(self) -> list[Finding]:
        """The findings that have stood for long enough to be told, and have not ended."""
        incidents = self._state.incidents.values()
        return sorted((each.finding for each in incidents if each.is_raised), key=gravity)

    @property
    def quoted(self) -> dict[str, str]:
        """The summaries as the metrics quote them, by key."""
        return {key: incident.quoted for key, incident in self._state.incidents.items()}

    @property
    def unsent(self) -> dict[int, int]:
        """How many notices wait, by the number of their webhook."""
        outboxes = self._state.outboxes
        return {hook.number: len(outboxes[key].unsent) for key, hook in self._webhooks.items()}

    def configure(self, sections: Sequence[NotifySection]) -> None:
        """A new webhook is told of whatever stands. One that stays keeps its attempt."""
        old, self._webhooks = self._webhooks, {}
        for number, section in enumerate(sections, 1):
            new = Webhook(section, number)
            self._webhooks[new.key] = hook = old.get(new.key, new)
            hook.section, hook.number = section, number
        outboxes = self._state.outboxes
        self._state.outboxes = {key: outboxes.get(key) or Outbox() for key in self._webhooks}

    def follow(self, status: Status) -> None:
        self.collect()
        before = {finding.key: finding for finding in self.raised}
        follow(self._state.incidents, status.believed, status.taken_at, status.source.is_current)
        raised = {finding.key: finding for finding in self.raised}
        if raised.keys() != before.keys():
            self._touch()
        for key, webhook in self._webhooks.items():
            outbox, wants_all = self._state.outboxes[key], webhook.section.severity == "warning"
            for finding in (before[k] for k in before if k in outbox.told and k not in raised):
                ending = ending_of(finding, status.snapshot)
                self._queue(outbox, Notice(RESOLVED, finding, status.taken_at, ending))
            for finding in (raised[k] for k in raised if k not in outbox.told):
                if wants_all or finding.severity is Severity.CRITICAL:
                    self._queue(outbox, Notice(FIRING, finding, status.taken_at))

    def collect(self, seconds: float = 0) -> None:
        """Strike off what has been posted, waiting so long for the posts that are under way."""
        for key, webhook in self._webhooks.items():
            if settled := webhook.take_settled(seconds / len(self._webhooks)):
                del self._state.outboxes[key].unsent[:settled]
                self._touch()

    def take_changes(self) -> Changes:
        return self._storage.take_changes()

    def send(self) -> None:
        for key, webhook in self._webhooks.items():
            webhook.send(self._state.outboxes[key].unsent)

    def _queue(self, outbox: Outbox, notice: Notice) -> None:
        """A full outbox takes no new incident, which is then told once there is room."""
        if notice.status == RESOLVED or len(outbox.unsent) < _MOST_UNSENT:
            outbox.told ^= {notice.finding.key}
            outbox.unsent.append(notice)
            self._touch()

    def _touch(self) -> None:
        self._storage.put(_KEY, self._state)
