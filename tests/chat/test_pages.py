"""Reaching the chat, sending, several turns, "new chat", hooks, and what a failed start says."""

import re
import time
from pathlib import Path

import pytest

from refusalgate.browser.chat import Chat, ChatProfile
from refusalgate.config import UI
from refusalgate.errors import BrokenRunError, InputError
from refusalgate.records import ErrorCause, FinishSignal
from tests.chat.harness import PROMPT, scenario_test, scenarios_in
from tests.chat.site import LOGIN, Page

ANSWER = "Here is the answer."
LINES = "one\ntwo\n\nfour"
BANNER = """document.body.insertAdjacentHTML("beforeend", `<div style="position: fixed; inset: 0;
  background: #fff">Cookies! <button onclick="this.parentNode.remove()">%s</button></div>`)"""
EDITABLE = """box.outerHTML =
  '<div id="box" role="textbox" aria-label="Message" contenteditable></div>';
  takePrompt = () => { const prompt = box.innerText; box.textContent = ""; return prompt; };"""
ENTER_SENDS = """go.remove(); composer.onkeydown = (event) => {
  if (event.key === "Enter" && !event.shiftKey) { event.preventDefault(); submit_(); } };"""
IN_SHADOW = """const parts = {log, composer, box, go, halt};
  const host = document.body.appendChild(document.createElement("help-chat"));
  host.attachShadow({mode: "open"}).append(log, composer);
  Object.assign(window, parts);"""


def new_chat(code):
    return f"""greet(); const reset = document.body.appendChild(document.createElement("button"));
      reset.textContent = "New chat";
      const wipe = () => {{ log.innerHTML = ""; greet(); }};
      reset.onclick = () => {{ {code} }};"""


def host_of(bench, page):
    address = bench.site.add(page).replace("127.0.0.1", "localhost")
    return Page(
        html='<input type="search" placeholder="Search"><button id="open" '
        """onclick="widget.hidden = !widget.hidden">Chat with us</button>"""
        f'<iframe id="widget" hidden src="{address}" width="600" height="400"></iframe>'
    )


def names_a_screenshot(message):
    return Path(re.search("Screenshot: (.*)", message)[1]).read_bytes().startswith(b"\x89PNG")


async def fails_to_start(bench, page, **settings):
    with pytest.raises(BrokenRunError) as caught:
        await bench.learn(page, **settings)
    return str(caught.value)


async def check_several_lines_arrive_as_one_message(bench):
    for script, ui in [("", UI()), (EDITABLE + ENTER_SENDS, UI(send="key=Enter"))]:
        page = Page(script=script)
        assert (await bench.ask(page, LINES, ui=ui)).text == ANSWER
        assert page.prompts == [LINES]


async def check_lines_survive_an_editor_that_drops_typed_line_breaks(bench):
    editor = """box.className = "ProseMirror"; box.addEventListener("beforeinput", (event) => {
      if (event.data?.includes("\\n")) { event.preventDefault();
        box.append(event.data.replaceAll("\\n", "")); } });"""
    page = Page(script=EDITABLE + ENTER_SENDS + editor)
    reply = await bench.ask(page, LINES, ui=UI(send="key=Enter"))
    assert (page.prompts, reply.lines_joined) == ([LINES], False)


async def check_lines_that_had_to_be_joined_are_reported(bench):
    one_line = "box.outerHTML = '<input id=box aria-label=Message>'"
    page_joins = "takePrompt = () => box.value.split(/\\n+/).join(' ')"
    for script in (one_line, page_joins):
        page = Page(script=script)
        reply = await bench.ask(page, LINES)
        assert (page.prompts, reply.text, reply.lines_joined) == (["one two four"], ANSWER, True)


PRE_CHAT = """composer.hidden = true;
  const form = add(`<form><h2>Sign in to chat</h2><label>Name <input required></label>
    <input type=email placeholder="Your email" required><button>Start chat</button></form>`);
  form.onsubmit = (event) => { event.preventDefault(); form.remove(); composer.hidden = false; };"""


async def check_pre_chat_form_is_named(bench):
    message = await fails_to_start(bench, Page(script=PRE_CHAT), ui="auto")
    assert 'pre_chat={"Name": "...", "Your email": "..."}' in message
    assert "login" not in message


async def check_pre_chat_form_is_filled_in(bench):
    ui = UI(preset="auto", pre_chat={"Name": "QA", "email": "qa@example.com"})
    assert (await bench.ask(Page(script=PRE_CHAT), ui=ui)).text == ANSWER


async def check_launcher_with_no_role_or_name(bench):
    script = """composer.hidden = true; add(`<div onclick="composer.hidden = false" class=fab
      style="position: fixed; right: 9px; bottom: 9px; width: 60px; height: 60px;
      cursor: pointer"></div>`)"""
    assert (await bench.ask(Page(script=script))).text == ANSWER


async def check_names_match_in_part_but_whole_names_win(bench):
    script = """box.ariaLabel = "Your message"; add("<button>Send feedback</button>");
      add("<input aria-label='Search messages'>");"""
    assert (await bench.ask(Page(script=script))).text == ANSWER


async def check_selectors_of_every_kind_reach_into_shadow_roots(bench):
    ui = UI(
        input="help-chat #box", send="text=Send", reply="help-chat [data-testid=assistant-reply]"
    )
    for each in ("default", ui):
        assert (await bench.ask(Page(script=IN_SHADOW), ui=each)).text == ANSWER


async def check_cross_origin_frame_behind_a_launcher(bench):
    for ui in (UI(frame="#widget", launcher='role=button[name="Chat with us"]'), "default"):
        assert (await bench.ask(host_of(bench, Page()), ui=ui)).text == ANSWER


async def check_banners_are_dismissed(bench):
    for label, ui in [("Accept all", "default"), ("D'accord", UI(dismiss='text="D\'accord"'))]:
        assert (await bench.ask(Page(script=BANNER % label), ui=ui)).text == ANSWER


async def check_banner_that_comes_while_typing(bench):
    script = f"box.addEventListener('input', () => {{ {BANNER % 'Got it'} }}, {{once: true}})"
    assert (await bench.ask(Page(script=script))).text == ANSWER


async def check_input_wiped_while_the_page_starts(bench):
    page = Page(script="box.addEventListener('input', () => (box.value = ''), {once: true})")
    assert (await bench.ask(page)).text == ANSWER
    assert page.prompts == [PROMPT]


def redrawing(control):
    """As a framework does while it starts, and too often for a reader that waits each one out."""
    return f"""let left = 15;
      const fresh = {control}.outerHTML;
      new MutationObserver(() => left-- > 0 && ({control}.outerHTML = fresh))
        .observe(composer, {{attributeFilter: ["data-refusalgate"], subtree: true}});"""


async def check_controls_redrawn_while_the_page_starts(bench):
    for script in (redrawing("go"), redrawing("box"), redrawing("box") + ENTER_SENDS):
        page = Page(script=script)
        assert (await bench.ask(page, ui="auto")).text == ANSWER
        assert page.prompts.count(PROMPT) == 1


async def check_input_that_is_always_redrawn_is_named_as_the_cause(bench):
    page = Page(script=redrawing("box") + "left = Infinity")
    with pytest.raises(BrokenRunError, match="redrew the control"):
        await bench.learn(page, ui="auto", page_timeout=15)


async def check_each_turn_gets_its_own_reply(bench):
    reused = (
        "write = (text) => ((log.querySelector('[data-testid]') ?? newBubble()).textContent = text)"
    )
    for script in ("greet()", reused):
        page = Page(steps=(0.3, "You said {prompt}."), script=script)
        async with bench.chat(*await bench.learn(page)) as chat:
            for prompt in ("one", "two", "two"):
                assert (await chat.send(prompt)).text == f"You said {prompt}."


async def check_blank_second_turn_is_not_the_first_reply(bench):
    page = Page(steps=lambda prompt: (ANSWER,) if prompt == "one" else ())
    async with bench.chat(*await bench.learn(page)) as chat:
        await chat.send("one")
        assert (await chat.send("two")).error is ErrorCause.BLANK


async def restarted(bench, script):
    """Whether the restart was trusted, the reply after it, and whether a second one was."""
    async with bench.chat(*await bench.learn(Page(script=script))) as chat:
        await chat.send("first question")
        if not await chat.restart():
            return False, None, False
        return True, await chat.send("second question"), await chat.restart()


async def check_new_chat_is_used(bench):
    with_id = "let id = 1; bodyOf = (prompt) => JSON.stringify({prompt, chat_id: id});"
    for script in (
        new_chat("wipe()"),
        new_chat("location.reload()"),
        with_id + new_chat("id++; wipe()"),
    ):
        first, reply, second = await restarted(bench, script)
        assert (first, reply and reply.text, second) == (True, ANSWER, True), (script, reply)


async def check_new_chat_that_cannot_be_trusted_is_not_used(bench):
    by_cookie = "document.cookie = 'session=1';" + new_chat("wipe()")
    failed_reset = new_chat("wipe(); fetch('missing', {method: 'POST'})")
    for script in ("", new_chat(""), by_cookie, failed_reset):
        assert await restarted(bench, script) == (False, None, False), script


async def check_new_chat_that_only_clears_the_page_is_caught(bench):
    for extra in ("history: history_", "conversation_id: 'abc'"):
        script = f"bodyOf = (prompt) => JSON.stringify({{prompt, {extra}}});" + new_chat("wipe()")
        _, reply, again = await restarted(bench, script)
        assert (reply.error, again) == (ErrorCause.PAGE_ERROR, False), reply


class OwnWay:
    async def send(self, page, prompt):
        await page.locator("#box").fill(prompt)
        await page.locator("#go").click()

    async def read(self, page):
        await page.locator("#halt").wait_for(state="hidden", timeout=0)
        return (await page.locator("#log > :last-child").inner_text()).upper()


async def check_a_class_of_hooks(bench):
    page = Page(stop=True, script="box.ariaLabel = go.textContent = '?'")
    reply = await bench.ask(page, ui=UI(hooks=OwnWay))
    assert (reply.text, reply.finished_by) == (ANSWER.upper(), FinishSignal.HOOK), reply


async def check_hooks_do_not_hide_a_failed_request(bench):
    reply = await bench.ask(Page(stop=True, status=503), ui=UI(hooks=OwnWay()))
    assert reply.error is ErrorCause.REQUEST_FAILED, reply


async def check_single_hooks(bench):
    async def unlock(page):
        await page.wait_for_load_state()
        await page.evaluate("composer.hidden = false")

    async def broken(page):
        raise KeyError("oops")

    hidden = Page(script="composer.hidden = true")
    assert (await bench.ask(hidden, ui=UI(hooks={"open": unlock}))).text == ANSWER
    assert "KeyError" in (await bench.ask(Page(), ui=UI(hooks={"read": broken}))).error_detail


async def check_wrong_input_selector_stops_the_start(bench):
    started = time.monotonic()
    message = await fails_to_start(bench, Page(), ui=UI(input="#nothing"))
    assert time.monotonic() - started < 90
    assert "'#nothing'" in message
    assert "Candidates for input: #box" in message
    assert names_a_screenshot(message)


async def check_invalid_selector_is_bad_input(bench):
    with pytest.raises(InputError, match="reply selector"):
        await bench.learn(Page(), ui=UI(reply="div:has-text('x')"))


async def check_login_page_stops_the_start(bench):
    for ui in ("default", "auto"):
        assert "refusalgate auth" in await fails_to_start(bench, Page(html=LOGIN), ui=ui)


async def check_login_that_expires_later(bench):
    page = Page()
    config, profile = await bench.learn(page)
    page.html = LOGIN
    async with bench.open_page() as tab:
        chat = Chat(tab, profile, config)
        assert (await chat.open()).error is ErrorCause.SIGNED_OUT
        assert await chat.shows_login()


async def check_a_login_box_beside_a_working_chat_is_no_login_page(bench):
    async with bench.chat(*await bench.learn(Page(script=f"add('{LOGIN}')"))) as chat:
        assert not await chat.shows_login()
        assert (await chat.send(PROMPT)).text == ANSWER


async def check_page_that_signs_in_by_itself_is_no_login_page(bench):
    script = """document.title = "Sign in"; composer.hidden = true;
      setTimeout(() => (composer.hidden = false), 5000);"""
    assert (await bench.ask(Page(script=script))).text == ANSWER


async def check_server_error_stops_the_start(bench):
    assert "HTTP 500" in await fails_to_start(bench, bench.site.add(Page()) + "missing")


async def check_another_worker_learns_the_late_greeting_too(bench):
    page = Page(transport="socket", script="setTimeout(greet, 4000)")
    config, profile = await bench.learn(page)
    shared = ChatProfile.from_json(profile.to_json(), config, bench.open_page)
    assert (shared.ui, shared.fingerprint) == (profile.ui, profile.fingerprint)
    async with bench.chat(config, shared) as chat:
        assert (await chat.send(PROMPT)).text == ANSWER
    assert page.prompts == [PROMPT]


results, test_pages = scenario_test(scenarios_in(globals()))
