"""The references that the docs promise."""

import re
import shutil
import subprocess
import sys

import pytest

from monitor.engine.batch import Reason
from monitor.outputs.web.families import HELP
from tests.servers.process import ROOT


@pytest.mark.parametrize(("page", "names"), [("metrics.md", HELP), ("events.md", Reason)])
def test_the_docs_list_every_name(page, names):
    listed = set(re.findall(r"`(\w+)[`{]", (ROOT / "docs" / page).read_text()))
    assert set(names) <= listed


@pytest.mark.parametrize(
    "page", sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]), ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_walk_through_prints_what_it_says(tmp_path):
    start = shutil.copytree(ROOT / "docs" / "start", tmp_path / "start")
    subprocess.run([sys.executable, "payments.py"], cwd=start, check=True)
    page = (ROOT / "docs" / "start.md").read_text()
    steps = re.findall(r"^\$ auc-monitor (.*)\n([^`]*)", page, re.MULTILINE)
    assert len(steps) == 2
    for arguments, shown in steps:
        command = [sys.executable, "-m", "monitor", *arguments.split()]
        said = subprocess.check_output(command, cwd=start, text=True)
        for part in re.split(r"\n|\.\.\.", shown):
            assert " ".join(part.split()) in " ".join(said.split())
