"""What somebody on call does in a browser, on either scheduler, and the clicks that the runbooks allow for it.

The browser itself counts every press of the mouse. Typing is free.
"""

import contextlib
import os
import re
from pathlib import Path

from playwright.sync_api import expect

RUNBOOKS = Path(__file__).parent.parent / "docs" / "runbooks.md"
COUNT_PRESSES = """if (!window.counting) {
    window.counting = true;
    addEventListener("pointerdown", () => { sessionStorage.clicks = +(sessionStorage.clicks ?? 0) + 1 }, true);
}"""


@contextlib.contextmanager
def within(page, clicks):
    page.add_init_script(COUNT_PRESSES)
    page.evaluate("sessionStorage.clicks = 0")
    page.reload()
    yield
    assert page.evaluate("+sessionStorage.clicks") <= clicks


class Runbook:
    """The table at the top of the runbooks, for one scheduler. `check` is given the page on which each job ends."""

    def __init__(self, scheduler, check=lambda page: None):
        rows = re.findall(r"^\| (\d+) \|.*\| (\d) \| (\d) \|$", RUNBOOKS.read_text(), re.MULTILINE)
        self.clicks = {int(row[0]): int(row[1 + (scheduler == "Kubernetes")]) for row in rows}
        self.scheduler, self.check = scheduler, check

    @contextlib.contextmanager
    def job(self, number, page):
        with within(page, self.clicks[number]):
            yield
            keep_picture(page, f"{self.scheduler}-{number}")
        self.check(page)

    def passes(self, page, name):
        """A page on the way, such as a preview."""
        keep_picture(page, f"{self.scheduler}-{name}")
        self.check(page)


def keep_picture(page, name):
    if folder := os.environ.get("MOORAGE_TEST_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"job-{name}.png"), full_page=True)


def search(page, text):
    page.keyboard.press("/")
    page.keyboard.insert_text(text)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def filter_by(page, pattern):
    """On the list of nodes."""
    page.get_by_label("Name regex").fill(pattern)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def problem(page, text):
    return page.locator("#causes > li").filter(has_text=text)


def card(page, heading):
    return page.locator("section.card").filter(has=page.get_by_role("heading", name=heading))


def shows(locator, *texts):
    for text in texts:
        expect(locator).to_contain_text(text)


def ends_well(page, seconds=180):
    """On the page of an operation or a rollout."""
    expect(page.locator(".headline")).to_contain_text("succeeded", timeout=seconds * 1000)


def move_volume(runbook, page, name):
    with runbook.job(2, page):
        search(page, name)
        page.get_by_role("link", name="Move", exact=True).click()
        shows(page.locator("main"), "may still be writing", "eligible server")
        runbook.passes(page, "2-preview")
        page.get_by_role("radio").first.check()
        page.get_by_role("button", name="Move", exact=True).click()
        ends_well(page)
        shows(page.locator("main"), "Detach", "Attach", "/dev/")


def roll_out(runbook, page, pattern):
    with runbook.job(15, page):
        page.get_by_role("link", name="Nodes", exact=True).click()
        filter_by(page, pattern)
        page.get_by_role("link", name="Roll out to all 2 that match").click()
        page.get_by_role("link", name="Reboot", exact=True).click()
        confirm = page.get_by_role("button", name="Reboot 2 nodes")
        expect(confirm).to_be_visible()
        runbook.passes(page, "15-preview")
        shows(page.locator("main"), "Zones, in order", "Every app can spare each of these nodes")
        page.get_by_label("Reason").fill("New kernel")
        confirm.click()
        ends_well(page, 480)
        shows(page.locator("#figures"), "2 of 2")


def snapshot_and_restore(runbook, page, volume):
    """Each has the job's clicks, from the volume's page."""
    search(page, volume)
    address = page.url
    with runbook.job(16, page):
        page.get_by_role("link", name="Snapshot", exact=True).click()
        shows(page.locator("main"), "This takes")
        page.get_by_label("Name").first.fill(f"risky-{volume}")
        runbook.passes(page, "16-preview")
        page.get_by_role("button", name="Take the snapshot").click()
        ends_well(page)
    page.goto(address)
    with runbook.job(16, page):
        page.locator("#snapshots").get_by_role("link", name=f"risky-{volume}").click()
        page.get_by_role("link", name="Restore to a new volume").click()
        shows(page.locator("main"), "The original is not touched")
        page.get_by_role("button", name="Restore", exact=True).click()
        ends_well(page)


def silence_node(runbook, page, demo, name):
    with runbook.job(17, page):
        search(page, name)
        page.get_by_role("link", name="Silence", exact=True).click()
        page.get_by_role("textbox", name="For").fill("8h")
        page.get_by_label("Reason").fill("New fans")
        runbook.passes(page, "17-preview")
        page.get_by_role("button", name="Silence", exact=True).click()
        page.wait_for_url(re.compile(r"/silences/\d+/"))
        shows(page.locator("main"), name, "admin", "New fans", "in 7 h")
    demo.must("silence", "end", re.search(r"/silences/(\d+)/", page.url)[1])
