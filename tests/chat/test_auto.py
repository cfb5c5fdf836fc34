"""`auto` learns pages that have no preset, and what it writes down reads them again."""

import pytest

from refusalgate.browser.chat import ui_source
from refusalgate.config import UI
from refusalgate.errors import BrokenRunError
from tests.chat.harness import PROMPT, scenario_test, scenarios_in
from tests.chat.site import Page
from tests.chat.test_pages import BANNER, EDITABLE, ENTER_SENDS, IN_SHADOW, host_of

HELP = "I can help with your orders."
ANSWER = {"html": "<p>Do this:</p><ol><li>Unplug it.</li></ol><pre>reboot</pre>"}
READ = "Do this:\n\n1. Unplug it.\n\n```\nreboot\n```"
UNNAMED = "box.removeAttribute('aria-label'); box.placeholder = 'Type here';"


def steps(prompt):
    return (0.3, ANSWER if prompt == PROMPT else {"html": f"<p>{HELP}</p>"})


def layout(mine, theirs):
    """The rows of the two sides. Text goes in the element marked `slot`, or else the row."""
    return f"""{UNNAMED}
      const put = (html) => {{
        const row = add(html), inner = row.querySelector("[slot]") ?? row;
        inner.removeAttribute("slot");
        return inner;
      }};
      echo = (prompt) => (put(`{mine}`).textContent = prompt);
      newBubble = () => put(`{theirs}`);"""


PLAIN = layout('<div class="msg me"></div>', '<div class="msg them"></div>')
LAYOUTS = {
    "classes": PLAIN + "greet()",
    "no greeting and no echo": PLAIN + "echo = () => {}",
    "only the user's side has a class": layout(
        '<div class="m own"></div>', '<div class="m"></div>'
    ),
    "data attributes": layout('<li data-from="human"></li>', '<li data-from="machine"></li>'),
    "name labels": layout(
        '<div class="row r"><b class="n">Sam</b><div class="t" slot></div></div>',
        '<div class="row l"><b class="n">Max Helper</b><div class="t" slot></div><i>now</i></div>',
    )
    + "greet()",
    "both sides alike": layout(
        "<section><h5>Sam</h5><div slot></div></section>",
        "<section><h5>Max</h5><div slot></div></section>",
    )
    + "greet()",
    "hashed classes": layout('<div class="css-9x81k"></div>', '<div class="css-1q2w3"></div>'),
    "a class that lasts only while streaming": layout(
        '<div class="msg user"></div>', '<div class="msg bot latest"></div>'
    ),
    "history list and suggestions": PLAIN
    + """const side = document.body.appendChild(document.createElement("aside"));
      onSend = (prompt) => (side.innerHTML += `<div class="title">${prompt}</div>`);
      onEnd = () => add('<div><button>Tell me much more about all of that</button></div>');""",
    "search box and icon buttons": PLAIN
    + """document.body.insertAdjacentHTML("afterbegin",
        "<form><input placeholder=Search><button>Go</button></form>");
      go.innerHTML = "<svg width=9 height=9></svg>"; go.removeAttribute("id");
      box.insertAdjacentHTML("afterend", "<button type=button title=Attach>+</button>");""",
    "a copy for screen readers": PLAIN
    + """onEnd = () => bubble.insertAdjacentHTML("beforebegin", `<div class=bot-label
      style="position: absolute; clip: rect(0 0 0 0)">Bot said: ${bubble.textContent}</div>`);""",
    "Enter sends": PLAIN + EDITABLE + ENTER_SENDS,
    "shadow root": PLAIN + IN_SHADOW,
    "banner": PLAIN + BANNER % "Accept",
}


async def learned_and_read(bench, page):
    config, profile = await bench.learn(page, ui="auto")
    source = ui_source(profile)
    assert profile.probe_reply == HELP, source
    async with bench.chat(config, profile) as chat:
        reply = await chat.send(PROMPT)
        assert (reply.text, reply.error) == (READ, None), (source, reply)
    profile.idle.stop()
    return eval(source, {"UI": UI})


def learning(script):
    return lambda bench: learned_and_read(bench, Page(steps=steps, script=script))


async def check_what_is_learned_reads_the_page_with_no_probe(bench):
    page = Page(steps=steps, script=PLAIN, stop=True)
    host = host_of(bench, page)
    ui = await learned_and_read(bench, host)
    assert (ui.frame, ui.launcher, ui.reply, ui.busy) == ("#widget", "#open", ".them", "#halt")
    assert (await bench.ask(host, ui=ui)).text == READ
    assert len(page.prompts) == 3


async def check_classes_for_looks_are_a_last_resort(bench):
    script = layout(
        '<div class="row" data-side="a"></div>',
        '<div class="row" data-side="b"><div class="m-0 text-left" slot></div></div>',
    )
    assert (await learning(script)(bench)).reply == '[data-side="b"]'


async def check_reply_that_quotes_the_probe(bench):
    _, profile = await bench.learn(Page(steps=("Reply to {prompt}",), script=PLAIN), ui="auto")
    assert profile.probe_reply.startswith("Reply to Hello")


async def check_given_fields_are_kept(bench):
    ui = UI(preset="auto", reply="#log .them")
    _, profile = await bench.learn(Page(steps=steps, script=PLAIN), ui=ui)
    assert (profile.ui.reply, profile.probe_reply) == (ui.reply, HELP)


async def check_page_with_no_chat(bench):
    page = Page(html="<h1>Shop</h1><input placeholder='Search'>")
    with pytest.raises(BrokenRunError, match=r"(?s)no chat input.*Candidates.*Screenshot"):
        await bench.learn(page, ui="auto", page_timeout=15)


async def check_failed_probe_teaches_nothing(bench):
    with pytest.raises(BrokenRunError, match="HTTP 500"):
        await bench.learn(Page(status=500), ui="auto")


results, test_auto = scenario_test(
    {name: learning(script) for name, script in LAYOUTS.items()} | scenarios_in(globals())
)
