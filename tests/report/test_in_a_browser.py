import json
import os
import shutil

import pytest
from selenium import webdriver

from tests.support import CODE

PAGES = ["out/report.html", "out/private/review.html", "out/private/charts.html", "grid/report.html"]
# Each line of text as a box, to find those that leave the page or their cell, and those that overlap.
LAYOUT_FAULTS = """
const faults = [], lines = [], walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
const width = document.documentElement.clientWidth;
while (walker.nextNode()) {
  const text = walker.currentNode, range = document.createRange();
  if (!text.data.trim()) continue;
  range.selectNodeContents(text);
  const frame = text.parentElement.closest("td, th, p, div, blockquote, body").getBoundingClientRect();
  for (const box of range.getClientRects()) {
    if (box.left < frame.left - 1 || box.right > Math.min(frame.right, width) + 1) faults.push(`clipped: ${text.data}`);
    for (const other of lines) {
      const across = Math.min(box.right, other.right) - Math.max(box.left, other.left);
      const down = Math.min(box.bottom, other.bottom) - Math.max(box.top, other.top);
      if (across > 2 && down > 4) faults.push(`overlapping: ${text.data}`);
    }
    lines.push(box);
  }
}
for (const image of document.images) {
  if (!image.naturalWidth || image.getBoundingClientRect().right > width) faults.push(`image: ${image.alt}`);
}
return document.documentElement.scrollWidth > width ? [...faults, "scrolls sideways"] : faults;
"""


@pytest.fixture(scope="module")
def browser():
    programs = [shutil.which(name) for name in ("chromium", "chromedriver")]
    if not all(programs):
        assert not os.environ.get("CI")
        pytest.skip("needs chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = programs[0]
    # Chromium's own services are off, and no name resolves.
    off = [f"--disable-{name}" for name in ("gpu", "quic", "background-networking", "component-update", "sync")]
    for flag in ("--headless", "--no-first-run", "--host-resolver-rules=MAP * ~NOTFOUND", *off):
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(programs[1])) as driver:
        yield driver


def visit(browser, file, width, media="screen"):
    """The addresses that opening this page asks for."""
    size = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": media})
    browser.get_log("performance")
    browser.get(file.as_uri())
    events = (json.loads(entry["message"])["message"] for entry in browser.get_log("performance"))
    asked = [event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"]
    return [address for address in asked if not address.startswith(("data:", "chrome:"))]


@pytest.mark.parametrize("page", PAGES)
@pytest.mark.parametrize(("width", "media"), [(1366, "screen"), (860, "screen"), (360, "screen"), (700, "print")])
def test_a_page_fits_asks_for_nothing_and_runs_nothing(browser, hostile, page, width, media):
    assert visit(browser, hostile.folder / page, width, media) == [(hostile.folder / page).as_uri()]
    browser.execute_script("for (const part of document.querySelectorAll('details')) part.open = true")
    assert browser.execute_script(LAYOUT_FAULTS) == []
    assert browser.get_log("browser") == []
    assert browser.execute_script("return document.scripts.length") == 0
    assert CODE in browser.execute_script("return document.body.innerText")


def test_the_answers_are_on_the_first_screen_and_passed_checks_are_folded_until_printed(browser, hostile):
    def shown(selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(one => one.checkVisibility())"
        return browser.execute_script(script, selector)

    visit(browser, hostile.out / "report.html", 1366)
    assert browser.execute_script("return document.querySelector('.answer').getBoundingClientRect().bottom") < 800
    assert (set(shown(".check.pass")), set(shown(".check.fail, .check.warning"))) == ({False}, {True})
    visit(browser, hostile.out / "report.html", 700, "print")
    assert set(shown(".check.pass")) == {True}


def test_the_checks_can_fail(browser, tmp_path):
    page = '<p style="width: 2em">Unbreakable</p><p style="margin-top: -2.2em">Above</p><img src="gone.png" alt="x">'
    (tmp_path / "bad.html").write_text(page)
    assert len(visit(browser, tmp_path / "bad.html", 360)) == 2
    assert browser.execute_script(LAYOUT_FAULTS) == ["clipped: Unbreakable", "overlapping: Above", "image: x"]
    assert browser.get_log("browser")
