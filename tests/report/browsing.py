"""Opens a page from disk in a real browser, and notes whatever it should not have done."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import wraps

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import sync_playwright

from refusalgate.browser.launch.discovery import launch_arguments


def in_own_thread(test):
    """Playwright's sync API allows one event loop a thread, and other tests may have left one."""

    @wraps(test)
    def run(*args, **kwargs):
        with ThreadPoolExecutor(1) as thread:
            thread.submit(test, *args, **kwargs).result()

    return run


@contextmanager
def opened(file, **context):
    faults = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(**launch_arguments(playwright.chromium))
        page = browser.new_page(offline=True, **context)
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.on(
            "request",
            lambda sent: sent.url.partition("#")[0] != file.as_uri() and faults.append(sent.url),
        )
        page.goto(file.as_uri())
        yield page
        browser.close()
    assert faults == []


def assert_accessible(page):
    """No finding of axe-core's and no sideways scrolling: wide and light, then narrow and dark."""
    page.evaluate("document.querySelectorAll('details').forEach(item => item.open = true)")
    for width, scheme in ((1280, "light"), (360, "dark")):
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(color_scheme=scheme)
        violations = Axe().run(page).response["violations"]
        assert [(each["id"], each["nodes"][0]["html"]) for each in violations] == []
        assert page.evaluate("document.documentElement.scrollWidth") <= width
