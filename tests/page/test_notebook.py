import numpy as np
import pytest
from playwright.sync_api import expect

from monitor import backtest

pytestmark = pytest.mark.xdist_group("browser")


def test_a_report_draws_itself_in_a_notebook_and_its_links_stay_there(browser, tmp_path):
    rng = np.random.default_rng(0)
    models = ["first", '"></iframe><b>second'] * 500
    report = backtest({"score": rng.random(1000), "label": rng.random(1000) < 0.5, "model": models})
    (notebook := tmp_path / "notebook.html").write_text(report._repr_html_())
    page, faults = browser.new_page(), []
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("console", lambda line: faults.append(line.text))
    page.goto(notebook.as_uri())
    frame = page.frame_locator("iframe")
    expect(frame.locator("canvas").first).to_be_visible()
    name = frame.locator('#models a[aria-current="false"]').get_attribute("href")
    frame.locator(f'#models a[href="{name}"]').click()
    expect(frame.locator('#models a[aria-current="true"]')).to_have_attribute("href", name)
    assert not faults and page.locator("b").count() == 0
