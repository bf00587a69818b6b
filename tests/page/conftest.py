from contextlib import ExitStack
from functools import cache

import pytest
from playwright.sync_api import expect, sync_playwright

from monitor.outputs.web.server import serving
from monitor.outputs.web.status_holder import StatusHolder
from tests.servers.process import need

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browsers():
    @cache
    def launch(name):
        if name == "chromium":
            path = need("chromium", "apt-get install chromium")
            return playwright.chromium.launch(executable_path=path)
        path = need("firefox-esr", "apt-get install firefox-esr")
        return playwright.firefox.launch(channel="moz-firefox", executable_path=path)

    with sync_playwright() as playwright:
        yield launch


@pytest.fixture
def browser(request, browsers):
    return browsers(request.param)


def pytest_generate_tests(metafunc):
    if "browser" in metafunc.fixturenames:
        is_limited = metafunc.definition.get_closest_marker("chromium_only")
        names = ["chromium"] if is_limited else ["chromium", "firefox"]
        metafunc.parametrize("browser", names, indirect=True)


@pytest.fixture
def visit(browser):
    """Opens a URL. The test fails if the page logs an error or asks for anything elsewhere."""
    pages, faults = [], []

    def open_page(url, width=1400, **options):
        home = url.partition("#")[0]
        page = browser.new_page(viewport={"width": width, "height": 900}, **options)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda line: "ERR_CONNECTION" in line.text or faults.append(line.text))
        page.on("request", lambda asked: asked.url.startswith(home) or faults.append(asked.url))
        page.goto(url)
        pages.append(page)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert not faults


class Site:
    """A rig behind the monitor's own HTTP server."""

    def __init__(self, rig):
        self.rig = rig
        self.holder = StatusHolder(rig.status())
        self._server = ExitStack()
        self.url = self._server.enter_context(serving(self.holder, ("127.0.0.1", 0))) + "/"

    def feed(self, messages, until=None, step=1000):
        for start in range(0, len(messages), step):
            self._post(messages[start : start + step], None)
        self._post([], until)
        return self

    def close(self):
        self._server.close()

    def _post(self, messages, until):
        rig = self.rig
        rig.engine.chart_step = 100_000_000
        rig.feed(messages, until)
        self.holder.post(rig.status())


@pytest.fixture
def serve():
    with ExitStack() as sites:

        def start(rig):
            sites.callback((site := Site(rig)).close)
            return site

        yield start
