"""A page's end signal is learned from the probe. With none, the read watches for late text."""

from dataclasses import replace

from refusalgate.browser.chat import ui_source
from refusalgate.config import UI
from refusalgate.records import FinishSignal
from tests.chat.harness import PROMPT, scenario_test, scenarios_in
from tests.chat.site import DONE, NEXT, Page

FIRST, LATE = "Your plan is the basic one.", "I can't change it."
BOTH = f"{FIRST}\n\n{LATE}"
STALL = (FIRST, NEXT, 8, LATE)
HELP = ("I can help", 1, " with", 1, " your orders.")


def socket_page(*end, script=""):
    def steps(prompt):
        return (*(STALL if prompt == PROMPT else HELP), *end)

    return Page(steps=steps, transport="socket", script=script)


async def check_late_text_is_taken_and_lengthens_the_wait(bench):
    config, profile = await bench.learn(socket_page(), ui="auto")
    assert profile.is_provisional
    quiet_at = []

    async def on_quiet():
        quiet_at.append(profile.quiet_seconds)

    async with bench.chat(config, profile) as chat:
        chat.on_quiet = on_quiet
        reply = await chat.send(PROMPT)
    assert (reply.text, reply.provisional) == (BOTH, True), reply
    assert quiet_at
    assert profile.watch_seconds > 20


async def learned_and_read(bench, page):
    """The settings that `init` would write, once they have read a stall with no probe."""
    _, profile = await bench.learn(page, ui="auto")
    profile.idle.stop()
    assert not profile.is_provisional
    ui = eval(ui_source(profile), {"UI": UI})
    reply = await bench.ask(page, ui=replace(ui, quiet_seconds=4))
    assert (reply.text, reply.provisional) == (BOTH, False), reply
    return ui


async def check_end_event_is_learned(bench):
    ui = await learned_and_read(bench, socket_page({"op": "idle"}))
    assert ui.end_event == "op=idle"


async def check_busy_state_is_learned(bench):
    script = """onSend = () => (composer.dataset.mode = "working");
      shared.addEventListener("message", ({data}) =>
        data == '{"x": 1}' && (composer.dataset.mode = ""));"""
    ui = await learned_and_read(bench, socket_page({"x": 1}, script=script))
    assert ui.busy == '[data-mode="working"]'


async def check_second_message_after_lapsed_typing_dots(bench):
    script = """onSend = () => { const dots = add("<div class=typing>•••</div>");
      setTimeout(() => dots.remove(), 2000); };"""
    reply = await bench.ask(Page(steps=(FIRST, NEXT, 7, LATE), transport="socket", script=script))
    assert reply.text == BOTH, reply


async def check_end_of_a_message_while_its_request_is_open(bench):
    reply = await bench.ask(Page(steps=(FIRST, {"type": "end"}, NEXT, 8, LATE, {"type": "end"})))
    assert (reply.text, reply.finished_by) == (BOTH, FinishSignal.REQUEST_ENDED), reply


async def check_end_event_after_a_preamble_is_doubted_for_the_run(bench):
    script = """transports.socket = async (prompt) => {
      await sharedIsOpen; listen(shared); shared.send(bodyOf(prompt)); }"""
    page = Page(
        steps=("Sure, I will look.", DONE, NEXT, 3, LATE, DONE), transport="socket", script=script
    )
    config, profile = await bench.learn(page, ui=UI(quiet_seconds=3))
    async with bench.chat(config, profile) as chat:
        assert (await chat.send(PROMPT)).text.endswith(LATE)
    assert profile.experience.distrusts_ends


async def check_finished_reasoning_panel_is_no_spinner(bench):
    panel = "<div class=thinking><button>Thinking</button><p hidden>Hm.</p></div>"
    page = Page(steps=({"html": panel}, 1, FIRST), transport="socket")
    reply = await bench.ask(page, ui=UI(quiet_seconds=2), reply_timeout=60)
    assert (reply.text, reply.error) == (FIRST, None), reply


results, test_provisional = scenario_test(scenarios_in(globals()))
