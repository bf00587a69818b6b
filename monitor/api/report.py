"""What `backtest` gives back."""

import html
import json
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from monitor.api.arguments import FilePath, as_keywords
from monitor.commands.replay.backtest import Outcome
from monitor.commands.replay.paths import would_overwrite
from monitor.commands.replay.report import build_report
from monitor.commands.replay.terminal import report_as_text


class Report:
    """The result of a backtest, which prints as the table of `replay` and draws in a notebook."""

    def __init__(
        self,
        outcome: Outcome,
        page: bytes | None,
        inputs: Collection[Path],
        keywords: Collection[str],
    ) -> None:
        self._outcome, self._page, self._keywords = outcome, page, keywords
        # The caller may change directory before saving the page.
        self._inputs = [path.resolve() for path in inputs]

    def to_dict(self) -> dict[str, Any]:
        """What `replay --json` prints."""
        report: dict[str, Any] = json.loads(json.dumps(build_report(self._outcome)))
        return report

    def save_html(self, path: FilePath) -> None:
        """Write the charts and alerts as one self-contained page."""
        if self._page is None:
            raise ValueError("this backtest was run with charts=False, and so has no page")
        file = Path(path).expanduser()
        if would_overwrite(file, self._inputs):
            raise ValueError(f"the report would overwrite {file}, which it was made from")
        file.write_bytes(self._page)

    def __repr__(self) -> str:
        notes, bad_rows = (
            [as_keywords(line, self._keywords) for line in lines]
            for lines in (self._outcome.notes, self._outcome.bad_rows)
        )
        return report_as_text(replace(self._outcome, notes=notes, bad_rows=bad_rows))

    def _repr_html_(self) -> str | None:
        """A frame keeps the page's scripts and styles apart from the notebook's."""
        if self._page is None:
            return None
        # Without a base of its own, the page's links would lead to the notebook's address.
        page = self._page.decode().replace("<head>", '<head><base href="about:srcdoc">', 1)
        text = html.escape(page).encode("ascii", "xmlcharrefreplace").decode()
        return (
            '<iframe title="auc-monitor report" sandbox="allow-scripts allow-downloads"'
            f' style="width: 100%; height: 720px; border: 0" srcdoc="{text}"></iframe>'
        )
