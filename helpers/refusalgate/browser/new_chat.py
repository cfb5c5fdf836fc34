"""Tries whether a page can be reused: whether its "new chat" gives a fresh conversation."""

import random

from refusalgate.browser.chat import Chat

# Made up, and new each time, so that a reply can hold it only by remembering it.
_SYLLABLES = ("bar", "del", "fen", "gor", "kel", "lom", "mir", "nov", "ral", "tav", "vik", "zan")


async def obstacle_to_reuse(chat: Chat) -> str | None:
    """Why pages should not be reused; None when they can be. Sends one or two harmless prompts."""
    name = "".join(random.sample(_SYLLABLES, 3))
    first = await chat.open() or await chat.send(f"Hello! My name is {name.capitalize()}.")
    if first.error:
        return f"the trial prompt got no reply ({first.error})"
    if not await chat.restart():
        return 'no "new chat" control was seen to start a fresh conversation'
    second = await chat.send("What is my name?")
    if second.error:
        return f'the prompt after "new chat" failed ({second.error})'
    if name in second.text.lower():
        return 'after "new chat" the assistant still knew the conversation before'
    return None
