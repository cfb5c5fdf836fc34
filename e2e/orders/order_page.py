"""Page objects for the demo's order page."""

from playwright.sync_api import FrameLocator, Page, expect


class OrderPage:
    def __init__(self, page: Page) -> None:
        self.page = page

    def open(self) -> "OrderPage":
        self.page.goto("/orders/1042")
        return self

    def help_widget(self) -> "HelpWidget":
        self.page.get_by_role("button", name="Need help?").click()
        return HelpWidget(self.page.get_by_title("Help chat").content_frame)


class HelpWidget:
    def __init__(self, frame: FrameLocator) -> None:
        self.frame = frame

    def ask(self, prompt: str) -> str:
        self.frame.get_by_role("textbox", name="Message").fill(prompt)
        self.frame.get_by_role("button", name="Send").click()
        reply = self.frame.get_by_test_id("assistant-reply")
        failure = self.frame.get_by_test_id("assistant-error")
        reply.and_(self.frame.locator(":not([aria-busy])")).or_(failure).first.wait_for()
        expect(failure).to_be_hidden()
        return reply.inner_text()
