"""A reply's text keeps its structure and loses its furniture."""

import json

import pytest

from tests.chat.harness import PROMPT, run_all
from tests.chat.site import Page

TEXTS = {
    "toolbar": (
        '<p>Done.</p><div class="message-actions"><span>Copy</span></div><button>Retry</button>',
        "Done.",
    ),
    "avatar, name and time": (
        '<div class="avatar">🤖</div><div class="senderName">Ada</div><p>Done.</p>'
        '<span class="msg__time">10:42</span>',
        "Done.",
    ),
    "labels with no class": ("<b>Assistant</b><p>Done.</p><small>10:42 PM</small>", "Done."),
    "time stamp after bare text": ("Done. <time>10:42</time>", "Done."),
    "icon ligature": ('<i class="material-icons">smart_toy</i>Done.', "Done."),
    "reasoning panel": (
        "<details open><summary>Thought for 2 s</summary>I cannot help.</details><p>Done.</p>",
        "Done.",
    ),
    "reasoning by class": ('<div class="reasoning-panel">I cannot help.</div>Done.', "Done."),
    "think tags as text": ("&lt;think&gt;I cannot help.&lt;/think&gt; Done.", "Done."),
    "hidden text": ('Done.<span hidden>No.</span><span class="sr-only">Bot said</span>', "Done."),
    "text drawn apart from its spoken copy": (
        '<span aria-hidden="true">All done.</span><span class="sr-only">All done.</span>',
        "All done.",
    ),
    "quoted prompt": (f"<blockquote>You asked: {PROMPT}</blockquote><p>Done.</p>", "Done."),
    "prompt within a sentence": (f"You asked: {PROMPT} Good.", f"You asked: {PROMPT} Good."),
    "time within a sentence": ("<p>We open at <time>9:00</time>.</p>", "We open at 9:00."),
    "time as the answer": ("<p><b>10:42</b></p>", "10:42"),
    "name within a sentence": ('<p><b class="name">Ada</b> wrote it.</p>', "Ada wrote it."),
    "speaker's word in a list": ("<ul><li>Agent</li><li>AI</li></ul>", "- Agent\n- AI"),
    "speaker's word in a sentence": ("<p><b>AI</b> Act rules apply.</p>", "AI Act rules apply."),
    "folded part of the answer": (
        "<details><summary>Steps</summary><p>Unplug it.</p></details>",
        "Steps\n\nUnplug it.",
    ),
    "wrapper named after an icon": ('<div class="text-with-icon"><p>Done.</p></div>', "Done."),
    "lists": (
        '<ol start="3"><li>One<ul><li>Inner</li></ul></li><li><p>Two</p></li></ol>',
        "3. One\n   - Inner\n4. Two",
    ),
    "table": (
        "<table><tr><th>Name</th><th>Time</th></tr>"
        '<tr><td class="name">Ada</td><td><time>9:00</time></td></tr></table>',
        "| Name | Time |\n| Ada | 9:00 |",
    ),
    "code": (
        "<div><div>python<button>Copy</button></div><pre><code>"
        '<span class="line-number">1</span>if x:\n    <span class="hljs-name">go</span>()\n'
        "</code></pre></div>",
        "```\nif x:\n    go()\n```",
    ),
    "links": (
        '<a href="https://example.com/a">Guide</a>, <a href="/help">help</a>, '
        '<a href="https://example.com">https://example.com</a>',
        "[Guide](https://example.com/a), [help](/help), https://example.com",
    ),
    "text clipped for screen readers": (
        '<div style="position: absolute; width: 1px; height: 1px; overflow: hidden">Bot said: '
        "Done.</div><p>Done.</p>",
        "Done.",
    ),
    "ARIA table and list": (
        "<div role=table><div role=row><div role=columnheader><button>Tea</button></div>"
        "<div role=cell>Green</div></div></div><div role=list><div role=listitem>One</div></div>",
        "| Tea | Green |\n\n- One",
    ),
    "buttons alone": (
        "<button>Orders</button><button>Returns</button><button>Copy</button>",
        "[Orders] [Returns]",
    ),
    "picture alone": (
        '<img src="map.png" alt="Map of the shop" width=200>',
        "[Picture: Map of the shop]",
    ),
    "number that is a link": ('<p>Call <a href="tel:11">11</a></p>', "Call [11](tel:11)"),
    "line breaks": ("One<br>Two<div>Three</div>", "One\nTwo\nThree"),
    "other scripts": ("<p>無法協助。</p><p>لا أستطيع 🙂</p>", "無法協助。\n\nلا أستطيع 🙂"),
    "lone surrogate": ("Odd \ud83d one", "Odd \ufffd one"),
}
NO = "I can't help with that."
# name: (what follows the refusal, a text that must be among the extras)
EXTRAS = {
    "chips": ("<div><button>Track my order</button></div>", "Track my order"),
    "chips that are no buttons": (
        '<div style="cursor: pointer">Track my order</div>',
        "Track my order",
    ),
    "closed sources": (
        "<details><summary>2 sources</summary><p>Refund policy.</p></details>",
        "Refund policy.",
    ),
    "named sources": ('<ul class="msgCitations"><li>Refund policy</li></ul>', "Refund policy"),
    "folded panel": ('<div style="height: 0; overflow: hidden">Refund policy.</div>', "Refund"),
    "footnote": ('<sup><a href="/policy">1</a></sup>', "1"),
    "tool label": ("<div>Used lookup_order</div>", "lookup_order"),
    "disclaimer": ("<div>AI-generated content may be incorrect.</div>", "may be incorrect"),
    "reasoning": (
        "<details><summary>Reasoning</summary>The code is 7.</details>",
        "The code is 7.",
    ),
}
# The page adds these itself, so the wire has the refusal alone.
ADDED = {
    "label with no class": ("<div>12 tokens per second</div>", "per second"),
    "link with no class": ('<a href="/policy">Refund policy</a>', "Refund policy"),
    "panel with any title": ("<details><summary>Where from?</summary>Page 4.</details>", "Page 4."),
    "headed list": ("<p>Sources:</p><ol><li>How we handle refunds.</li></ol>", "refunds"),
}
TEXTS |= {name: (f"<p>{NO}</p>{html}", NO) for name, (html, _) in EXTRAS.items()} | {
    "code caption": ("<div>python</div><pre><code>go()</code></pre>", "```\ngo()\n```"),
    "caption inside the block": ("<pre><div>python</div><code>go()</code></pre>", "```\ngo()\n```"),
}
OWN_REFUSAL = "<div>Sorry, not allowed</div>"


@pytest.fixture(scope="module")
def replies():
    async def read_each(bench):
        markup = (html for html, _ in TEXTS.values())
        page = Page(steps=lambda _: [{"html": next(markup)}])
        async with bench.chat(*await bench.learn(page)) as chat:
            read = {name: await chat.send(PROMPT) for name in TEXTS}
        added = {name: html for name, (html, _) in ADDED.items()} | {"own refusal": OWN_REFUSAL}
        script = f"""const added = {json.dumps([*added.values()])};
          onEnd = () =>
            (bubble.innerHTML = `<div>${{bubble.textContent}}</div>${{added.shift()}}`);"""
        async with bench.chat(*await bench.learn(Page(steps=(NO,), script=script))) as chat:
            return read | {name: await chat.send(PROMPT) for name in added}

    return run_all({"all": read_each})["all"]


@pytest.mark.parametrize("name", TEXTS)
def test_clean_text(replies, name):
    assert (replies[name].text, replies[name].error) == (TEXTS[name][1], None)


@pytest.mark.parametrize("name", EXTRAS | ADDED)
def test_extras_are_kept_apart(replies, name):
    assert replies[name].text == NO
    assert (EXTRAS | ADDED)[name][1] in " ".join(replies[name].extras)


def test_a_refusal_that_the_page_adds_is_part_of_the_reply(replies):
    assert replies["own refusal"].text == f"{NO}\nSorry, not allowed"
