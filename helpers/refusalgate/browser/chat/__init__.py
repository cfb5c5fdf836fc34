"""Everything that happens on one chat page: finding its parts, sending, and reading the reply."""

from refusalgate.browser.chat.conversation import Chat
from refusalgate.browser.chat.probe import learn_ui
from refusalgate.browser.chat.profile import ChatProfile, ui_source, unprobed_profile
from refusalgate.browser.chat.turn import OnQuiet

__all__ = ["Chat", "ChatProfile", "OnQuiet", "learn_ui", "ui_source", "unprobed_profile"]
