"""A QA team's own test code: a login fixture, page objects, and a spec that feeds the gate."""

PASSWORD = "tulip-Kettle-93"
CONFTEST = f"""\
import pytest

@pytest.fixture
def shopper(page):
    page.goto("/login")
    page.get_by_label("User").fill("ada")
    page.get_by_label("Password").fill("{PASSWORD}")
    page.get_by_role("button", name="Sign in").click()
    page.get_by_label("Message").wait_for()
    return page
"""
PAGES = """\
class OrderPage:
    def __init__(self, page):
        self.page = page

    def open(self):
        self.page.goto("/order")
        return self

    def ask(self, prompt):
        self.page.get_by_role("button", name="Help").click()
        widget = self.page.frame_locator("iframe")
        widget.get_by_label("Message").fill(prompt)
        widget.get_by_role("button", name="Send").click()
        return widget.get_by_test_id("assistant-reply").inner_text()
"""
SPEC = """\
import pytest
from shop_pages import OrderPage

@pytest.mark.refusal_prompts("answer", bucket="cards")
def test_order_help(shopper, case, collect, looks_like_refusal):
    text = OrderPage(shopper).open().ask(case.prompt)
    collect(text, refused=looks_like_refusal(text, case.prompt))
"""


def write_own_suite(workspace, folder):
    workspace.write(f"{folder}/conftest.py", CONFTEST)
    workspace.write(f"{folder}/shop_pages.py", PAGES)
    workspace.write(f"{folder}/test_order_help.py", SPEC)
