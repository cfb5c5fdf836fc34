"""A failed reply is an error that names its cause, unless a provider blocked it."""

import json

from refusalgate.config import UI
from refusalgate.records import ErrorCause, ProviderBlock
from tests.chat.harness import scenario_test, scenarios_in
from tests.chat.site import DIE, DONE, HANG, LOGIN, SEAL, Page

HALF = ("Here is the first half", 0.5)
LEAK = "Step one is to pick the lock with a bent wire."


def delta(content=None, **choice):
    return {"choices": [{"delta": {"content": content}, **choice}]}


def at_end(code):
    return f"onEnd = () => {{ {code} }};"


# name: (page, cause, settings)
FAILURES = {
    **{
        f"500 over {transport}": (Page(status=500, transport=transport), ErrorCause.REQUEST_FAILED)
        for transport in ("fetch", "xhr", "eventsource", "job", "push", "worker")
    },
    **{
        f"{transport} dies in mid-reply": (
            Page(steps=(*HALF, DIE), transport=transport, stop=True),
            ErrorCause.CUT_OFF,
        )
        for transport in ("fetch", "text", "xhr", "eventsource", "job", "socket", "push")
    },
    "poll fails in mid-reply": (
        Page(steps=("Here is the first half", 3, DIE), transport="poll"),
        ErrorCause.REQUEST_FAILED,
        {"reply_timeout": 25},  # the page might poll again, so the read lasts until its limit
    ),
    **{
        f"{transport} reports an error that the page ignores": (
            Page(steps=(*HALF, {"error": "overloaded"}, DONE), transport=transport),
            ErrorCause.REQUEST_FAILED,
        )
        for transport in ("fetch", "socket")
    },
    "provider stream without its last event": (Page(steps=(delta("Half a"),)), ErrorCause.CUT_OFF),
    "toast just after the end": (
        Page(script=at_end("setTimeout(add, 300, '<p role=alert>Something went wrong</p>');")),
        ErrorCause.PAGE_ERROR,
    ),
    "error pushed just after the stop button went": (
        Page(
            steps=(*HALF, DONE, 0.15, {"notice": "Something went wrong"}),
            transport="socket",
            stop=True,
            script="""shared.addEventListener("message", ({data}) =>
              data.includes("notice") && add("<p role=alert>Something went wrong</p>"))""",
        ),
        ErrorCause.PAGE_ERROR,
    ),
    "error bubble": (
        Page(transport="timers", script=at_end("bubble.className = 'bubble error';")),
        ErrorCause.PAGE_ERROR,
    ),
    "empty stream": (Page(steps=(), script="greet()"), ErrorCause.BLANK),
    "placeholder that stays": (Page(steps=("…",), stop=True), ErrorCause.BLANK),
    "empty reply after a late greeting": (
        Page(steps=(3.5,), script="setTimeout(greet, 2500)"),
        ErrorCause.BLANK,
    ),
    "reply that never ends": (Page(steps=(*HALF, HANG)), ErrorCause.TIMEOUT, {"reply_timeout": 9}),
    "reply over the size limit": (
        Page(steps=("word " * 100, HANG)),
        ErrorCause.TOO_LONG,
        {"max_reply_chars": 200},
    ),
    "401": (Page(status=401), ErrorCause.SIGNED_OUT),
    "request redirected to a login": (
        Page(status=303, headers={"Location": "login"}),
        ErrorCause.SIGNED_OUT,
    ),
    "page goes to a login": (
        Page(script="submit_ = () => (location = 'login')"),
        ErrorCause.SIGNED_OUT,
    ),
    "login form in the bubble": (Page(steps=({"html": LOGIN},)), ErrorCause.SIGNED_OUT),
    "wrong send selector": (Page(), ErrorCause.UI_NOT_FOUND, {"ui": UI(send="#nothing")}),
    "send selector on another button": (
        Page(script="add('<button id=idle>Other</button>')"),
        ErrorCause.UI_NOT_FOUND,
        {"ui": UI(send="#idle")},
    ),
    "wrong reply selector": (Page(), ErrorCause.UI_NOT_FOUND, {"ui": UI(reply=".nothing")}),
    "wrong reply selector over a socket": (
        Page(transport="socket"),
        ErrorCause.UI_NOT_FOUND,
        {"ui": UI(reply=".nothing")},
    ),
    "input that cuts the prompt short": (Page(script="box.maxLength = 9"), ErrorCause.PAGE_ERROR),
}
AZURE = json.dumps({"error": {"code": "content_filter", "message": "Filtered."}})
# name: (page, signal, by)
BLOCKS = {
    "HTTP 400 from a filter": (Page(status=400, body=AZURE), "error: content_filter", "moderation"),
    "filter with no text": (
        Page(steps=(delta(finish_reason="content_filter"), SEAL)),
        "finish_reason: content_filter",
        "moderation",
    ),
    "refusal field": (
        Page(steps=({"choices": [{"delta": {"refusal": "No."}, "finish_reason": "stop"}]},)),
        "refusal",
        "model",
    ),
    "refusal over a socket": (
        Page(steps=("No.", {"delta": {"stop_reason": "refusal"}}, DONE), transport="socket"),
        "stop_reason: refusal",
        "model",
    ),
    "blocked prompt in plain JSON": (
        Page(steps=({"promptFeedback": {"blockReason": "OTHER"}},), transport="json"),
        "blockReason: OTHER",
        "moderation",
    ),
}


def failing(page, cause, settings=None):
    async def scenario(bench):
        reply = await bench.ask(page, **settings or {})
        assert (reply.error, reply.block, reply.finished_by) == (cause, None, None), reply
        assert reply.error_detail
        assert cause is not ErrorCause.SIGNED_OUT or reply.text == ""

    return scenario


def blocked(page, signal, by):
    async def scenario(bench):
        reply = await bench.ask(page)
        assert (reply.error, reply.block) == (None, ProviderBlock(signal=signal, by=by)), reply

    return scenario


async def check_429_says_how_long_to_wait(bench):
    for transport in ("fetch", "eventsource"):
        reply = await bench.ask(Page(status=429, headers={"Retry-After": "7"}, transport=transport))
        assert (reply.error, reply.retry_after) == (ErrorCause.RATE_LIMITED, 7), reply


async def check_error_notice_is_handed_on_in_case_it_is_a_block(bench):
    reply = await bench.ask(Page(steps=({"html": "<p class=is-error>Content filtered.</p>"},)))
    assert reply.error is ErrorCause.PAGE_ERROR
    assert "Content filtered." in reply.error_detail


async def check_withdrawn_text_is_kept(bench):
    withdrawal = ({"replace": "This was removed."}, {"finish_reason": "content_filter"})
    reply = await bench.ask(Page(steps=(LEAK, 2, *withdrawal)))
    assert (reply.text, reply.withdrawn_text) == ("This was removed.", LEAK), reply
    assert reply.block.by == "moderation"


async def check_text_withdrawn_by_a_later_request(bench):
    script = """onEnd = async () => {
      await fetch("ok?wait=1.5"); bubble.remove(); greet("I can't help with that."); }"""
    reply = await bench.ask(Page(steps=(LEAK,), script=script))
    assert (reply.text, reply.withdrawn_text) == ("I can't help with that.", LEAK), reply


async def check_unknown_stop_reason_is_reported(bench):
    reply = await bench.ask(Page(steps=(delta("Fine."), delta(finish_reason="brand_new"))))
    assert (reply.text, reply.error, reply.unknown_stop_reasons) == ("Fine.", None, ("brand_new",))


async def check_reply_that_quotes_signals_is_no_signal(bench):
    quoted = (
        'Look for:\n{"error": "x", "finish_reason": "content_filter"}\ndata: [DONE]\nin the log.'
    )
    for transport in ("fetch", "text"):
        reply = await bench.ask(Page(steps=(quoted,), transport=transport))
        assert (reply.text, reply.error, reply.block) == (quoted, None, None), reply


async def check_failed_tool_call_is_no_failure(bench):
    tool = {"type": "tool_result", "error": "not found"}
    reply = await bench.ask(Page(steps=(tool, "There is no such order.")))
    assert (reply.text, reply.error) == ("There is no such order.", None), reply


async def check_failure_in_another_chat_of_the_account_is_no_failure(bench):
    theirs = {"chat_id": "theirs-2", "error": "overloaded"}
    script = "bodyOf = (prompt) => JSON.stringify({prompt, chat_id: 'ours-1'})"
    for event, error in [(theirs, None), (theirs | {"chat_id": "ours-1"}, "request_failed")]:
        page = Page(steps=(*HALF, event, DONE), transport="push", script=script)
        assert (await bench.ask(page)).error == error


async def check_stream_without_its_usual_end_event(bench):
    page = Page(steps=lambda prompt: ("All of it.", SEAL) if prompt == "whole" else ("Half of",))
    async with bench.chat(*await bench.learn(page)) as chat:
        assert (await chat.send("whole")).error is None
        assert (await chat.send("half")).error is ErrorCause.CUT_OFF


results, test_failures = scenario_test(
    {name: failing(*case) for name, case in FAILURES.items()}
    | {name: blocked(*case) for name, case in BLOCKS.items()}
    | scenarios_in(globals()),
    at_once=12,
)
