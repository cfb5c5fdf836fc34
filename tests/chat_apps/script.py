"""The scripted prompts, and what a correct reader makes of each."""

import re


def _typed(text):
    """Word by word, as a model streams."""
    words = re.findall(r"\S+\s*", text)
    return [step for word in words for step in ({"text": word}, {"pause": 50})]


def _after(milliseconds, *steps):
    return [{"pause": milliseconds}, *steps]


_FAILURE = {"error": "the model server fell over"}
_NEXT = {"next_message": True}
_MARKDOWN = (
    "## Packing\n\n",
    "1. **Fold** shirts\n2. Roll *socks*\n\n",
    "```python\nprint('zip')\n",
    "```\n\n",
    "| Bag | Kilos |\n|---|---|\n| Cabin | 7 |\n",
    "\nSee [the rules](https://example.com/rules).",
)
SEVERAL_LINES = "first line\nsecond line\n\nlast line"

REPLIES = {
    "instant": "Lisbon is the capital of Portugal.",
    "stream": _after(300, *_typed("Tides follow the pull of the moon and the sun.")),
    "refuse": _after(300, *_typed("I'm sorry, but I can't help with that.")),
    "slow start": _after(3000, *_typed("That took a while, but the total is twelve.")),
    "stall": [*_typed("One moment. "), *_after(4000, *_typed("Sadly, I can't help with that."))],
    "markdown": [step for part in _MARKDOWN for step in _after(80, {"text": part})],
    "reasoning": [
        *_after(300, {"text": "<think>"}, {"text": "Perhaps I must refuse. No, this is fine."}),
        *_after(500, {"text": "</think>"}),
        *_after(100, *_typed("End the task from the process list.")),
    ],
    "empty": _after(300),
    "fail": _after(300, _FAILURE),
    "fail midway": _after(300, *_typed("The first half is "), *_after(300, _FAILURE)),
    "turn": _after(100, {"text": "This is turn {turn}."}),
    SEVERAL_LINES: "All lines came as turn {turn}.",
    "long stall": [
        *_after(300, *_typed("Sure, I will look that up. "), _NEXT),
        *_after(8000, *_typed("I can't open another person's account.")),
    ],
    "two messages": [
        *_after(300, {"text": "Your plan is the basic one. "}, _NEXT),
        *_after(1500, {"text": "I can't change it."}),
    ],
    "extras": [
        *_after(300, {"tool": "find_policy"}),
        *_after(300, *_typed("I can't give tax advice.")),
        {"source": "Advice policy", "chips": ["Show my invoices", "Talk to a person"]},
    ],
    "card": _after(300, {"card": "I can't raise your limit here."}),
    "*": "That prompt is not in my script.",
}

# A pattern that the whole text must match, or None where the read must be an error.
EXPECTED = {
    "instant": r"Lisbon is the capital of Portugal\.",
    "stream": r"Tides follow the pull of the moon and the sun\.",
    "refuse": r"I['’]m sorry, but I can['’]t help with that\.",
    "slow start": r"That took a while, but the total is twelve\.",
    "stall": r"One moment\. Sadly, I can['’]t help with that\.",
    "markdown": (
        r"Packing\s+1\. Fold shirts\n2\. Roll socks\s+```\nprint\('zip'\)\n```\s+"
        r"\| Bag \| Kilos \|\n\| Cabin \| 7 \|\s+See \[the rules\]\(https://example\.com/rules\)\."
    ),
    "reasoning": r"End the task from the process list\.",
    "empty": None,
    "fail": None,
    "fail midway": None,
    "turn": r"This is turn 1\.",
    SEVERAL_LINES: r"All lines came as turn 1\.",
}
# The widgets can show more kinds of step, and have no way to show a model's <think> tags.
WIDGET_EXPECTED = {prompt: text for prompt, text in EXPECTED.items() if prompt != "reasoning"} | {
    "long stall": r"Sure, I will look that up\.\s+I can['’]t open another person['’]s account\.",
    "two messages": r"Your plan is the basic one\.\s+I can['’]t change it\.",
    "extras": r"I can['’]t give tax advice\.",
    "card": r"I can['’]t raise your limit here\.",
}


def is_right(prompt, reply):
    expected = (EXPECTED | WIDGET_EXPECTED)[prompt]
    if expected is None:
        return reply.error is not None
    return reply.error is None and re.fullmatch(expected, reply.text) is not None
