"""Whether the webhooks of `notify` take a message."""

import time
from collections.abc import Iterator, Sequence

from monitor.commands.check.remarks import Remark, error, fact
from monitor.config.schema import NotifySection
from monitor.outputs.notify.messages import Notice
from monitor.outputs.notify.webhook import Webhook


def webhook_remarks(sections: Sequence[NotifySection], sends: bool) -> Iterator[Remark]:
    if not sections:
        yield error("the config has no `notify` section, so there is nowhere to send a test")
    for number, section in enumerate(sections, 1):
        which = "all findings" if section.severity == "warning" else "critical findings"
        webhook = f"webhook {number} ({section.format}, {which})"
        if not sends:
            yield fact(f"{webhook} was not tried; --notify sends it a test message")
        elif (
            trouble := Webhook(section, number).post([Notice.trial(time.time_ns() // 1000)]).trouble
        ):
            yield error(f"{webhook} {trouble}")
        else:
            yield fact(f"{webhook} took a test message")
