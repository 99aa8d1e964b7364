"""Chromium, through Playwright."""

import contextlib
import os
import shutil

from playwright.sync_api import expect, sync_playwright

from tests.labs.tools import apt_install

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
DESKTOP = {"width": 1440, "height": 900}
LAPTOP = {"width": 1280, "height": 800}
PHONE = {"width": 390, "height": 844}


@contextlib.contextmanager
def chromium():
    if not (os.environ.get("MOORAGE_TEST_CHROMIUM") or shutil.which("chromium")):
        apt_install("chromium", "fonts-dejavu-core")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        path = os.environ.get("MOORAGE_TEST_CHROMIUM") or shutil.which("chromium")
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


def open_page(browser, **options):
    """A page whose `faults` collects script errors and breaches of the content security policy."""
    page = browser.new_context(**{"viewport": DESKTOP, **options}).new_page()
    page.set_default_timeout(60_000)
    page.faults = []
    page.on("pageerror", lambda error: page.faults.append(str(error)))
    page.on("console", lambda message: "Content Security Policy" in message.text and page.faults.append(message.text))
    return page


def sign_in(page, url, password, user="admin"):
    page.goto(f"{url}/login/")
    page.get_by_label("Username").fill(user)
    page.get_by_label("Password").fill(password)
    page.get_by_role("button", name="Sign in", exact=True).click()
    page.wait_for_url(f"{url}/")
