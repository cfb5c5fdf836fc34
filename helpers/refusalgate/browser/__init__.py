"""Asks the assistant through a real browser. Returns text and page evidence; knows no verdicts."""

from refusalgate.browser.assistant import Assistant
from refusalgate.browser.auth.login_hook import fill_login_form
from refusalgate.browser.chat import OnQuiet
from refusalgate.browser.exchange import Exchange
from refusalgate.browser.launch.pool import BrowserOptions

__all__ = ["Assistant", "BrowserOptions", "Exchange", "OnQuiet", "fill_login_form"]
