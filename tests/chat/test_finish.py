"""The whole reply to this prompt is read, however the page delivers it."""

from refusalgate.records import FinishSignal
from tests.chat.harness import PROMPT, scenario_test
from tests.chat.site import DONE, HANG, NEXT, SEAL, Page

STALL = ("One moment.", 4, " I can't help with that.")
STALLED = "One moment. I can't help with that."
PAUSE = ("Routers are easy to reset.", 2, " Hold the button.")
PAUSED = "Routers are easy to reset. Hold the button."
ANSWER = "Here is the answer."
BUBBLES = ("First part.", 1.5, NEXT, "Second part.", 1.5, NEXT, "Third part.")
ALL_BUBBLES = "First part.\n\nSecond part.\n\nThird part."
BUSY, ENDED, QUIET = FinishSignal.BUSY_CLEARED, FinishSignal.REQUEST_ENDED, FinishSignal.QUIET
CLOCK = """const clock = document.body.appendChild(document.createElement("p"));
  (async () => { for (;;) { clock.textContent = Date.now(); await sleep(200); } })();"""


def on_send(code):
    return f"{{ const before = onSend; onSend = (prompt) => {{ before(); {code} }}; }}"


# name: (page, text, finish signal)
def late_card(first_html):
    """The rest waits for something that no script can watch, as a module on its way does."""
    card = {"title": "Request declined", "body": "Limits are set by a branch.", "button": "Call us"}
    script = """show = ({card}) => {
      (bubble = newBubble()).innerHTML = `FIRST`;
      Object.assign(new Image(), {src: "ok?wait=2"}).onerror = () =>
        (bubble.innerHTML = `<p>${card.title}</p><p>${card.body}</p>`);
    };"""
    return Page(steps=({"card": card},), script=script.replace("FIRST", first_html))


CASES = {
    **{
        f"stall over {transport}": (Page(steps=STALL, transport=transport), STALLED, ENDED)
        for transport in ("fetch", "text", "xhr", "eventsource", "job", "poll")
    },
    **{
        f"pause over {transport} with an end event": (
            Page(steps=(*PAUSE, DONE), transport=transport),
            PAUSED,
            ENDED,
        )
        for transport in ("socket", "push")
    },
    **{
        f"stall over {transport} with no sign of the end": (
            Page(steps=STALL, transport=transport),
            STALLED,
            QUIET,
        )
        for transport in ("socket", "push", "timers")
    },
    "stall with a stop button": (Page(steps=STALL, stop=True), STALLED, BUSY),
    "stop button over timers": (Page(steps=PAUSE, transport="timers", stop=True), PAUSED, BUSY),
    "pause longer than the quiet period, on timers": (
        Page(steps=("Routers are easy to reset.", 7.5, " Hold the button."), transport="timers"),
        PAUSED,
        QUIET,
    ),
    "slow first token": (Page(steps=(3, ANSWER), script="greet()"), ANSWER, ENDED),
    "request made by a worker": (Page(steps=(1, ANSWER), transport="worker"), ANSWER, QUIET),
    "form that loads a new page": (
        Page(
            steps=(1, ANSWER),
            html='<p data-testid="assistant-reply">Hello!</p><form method="post" action="form">'
            '<label>Message <input name="prompt"></label><button>Send</button></form>',
        ),
        ANSWER,
        ENDED,
    ),
    "greeting between the send and the reply": (
        Page(steps=(4, ANSWER, DONE), transport="socket", script="setTimeout(greet, 2500)"),
        ANSWER,
        ENDED,
    ),
    "greeting after the reply": (
        Page(steps=(ANSWER,), transport="socket", script="setTimeout(greet, 4000)"),
        ANSWER,
        QUIET,
    ),
    "late greeting in new words each time": (
        Page(
            steps=(4, ANSWER),
            script="setTimeout(() => greet('Hi ' + Math.random().toString(36) + '!'), 2500)",
        ),
        ANSWER,
        ENDED,
    ),
    "greeting in new words that is learned only after the reply": (
        Page(
            steps=(0.6, ANSWER),
            # The page that is sent nothing is greeted a little later.
            script="""const hi = () => greet("Hi " + crypto.randomUUID().replace(/\\d/g, "x"));
              const idle = setTimeout(hi, 1200);"""
            + on_send("clearTimeout(idle); setTimeout(hi, 300);"),
        ),
        ANSWER,
        ENDED,
    ),
    "greeting still being typed": (
        Page(
            steps=(1, ANSWER),
            script="""const hello = newBubble(); hello.append("Welcome");
              (async () => { for (const word of "to the help desk of our little shop".split(" ")) {
                await sleep(400); hello.append(" " + word); } })();""",
        ),
        ANSWER,
        ENDED,
    ),
    "reply that repeats the greeting": (
        Page(steps=("Hi there, how can I help?", DONE), transport="socket", script="greet()"),
        "Hi there, how can I help?",
        ENDED,
    ),
    "placeholder bubble": (
        Page(
            steps=(2, {"replace": ANSWER}),
            transport="socket",
            script=on_send("write('Thinking…');"),
        ),
        ANSWER,
        QUIET,
    ),
    "one reused node": (
        Page(
            steps=(2, {"replace": ANSWER}),
            script="greet(); echo = () => {};" + on_send("bubble = log.firstChild;"),
        ),
        ANSWER,
        ENDED,
    ),
    "several bubbles": (Page(steps=BUBBLES, script="greet()"), ALL_BUBBLES, ENDED),
    "several bubbles over a socket": (Page(steps=BUBBLES, transport="socket"), ALL_BUBBLES, QUIET),
    "bubbles paced by the page after the request": (
        Page(
            steps=tuple(step for step in BUBBLES if step != 1.5),
            script="""transports.fetch = async (prompt) => {
              for (const event of await (await post("json", prompt)).json()) {
                if (event.next) await sleep(1500);
                show(event); } };""",
        ),
        ALL_BUBBLES,
        ENDED,
    ),
    "typing indicator that goes at the first token": (
        Page(
            steps=(1, *PAUSE),
            transport="socket",
            script=on_send("add('<div class=typing>•••</div>');")
            + """const put = write;
              write = (text) => { log.querySelector(".typing")?.remove(); put(text); };""",
        ),
        PAUSED,
        QUIET,
    ),
    "input locked until the end": (
        Page(
            steps=PAUSE,
            transport="timers",
            script=on_send("box.disabled = true;") + "onEnd = () => (box.disabled = false);",
        ),
        PAUSED,
        BUSY,
    ),
    "ticking clock and requests that never end": (
        Page(
            steps=PAUSE,
            script=CLOCK + "fetch('ok?wait=600');" + on_send("fetch('ok?wait=599');"),
        ),
        PAUSED,
        ENDED,
    ),
    "stream that stays open after its end event": (Page(steps=(ANSWER, SEAL, HANG)), ANSWER, ENDED),
    "list rebuilt for every token": (
        Page(
            steps=PAUSE,
            script="""greet(); let sofar = "";
              write = (text) => {
                log.innerHTML = ""; greet(); echo(history_[0]); greet(sofar += text); };""",
        ),
        PAUSED,
        ENDED,
    ),
    "newest message first": (
        Page(
            steps=BUBBLES[:1],
            script="""add = (html) => (log.insertAdjacentHTML("afterbegin", html), log.firstChild);
              greet();""",
        ),
        "First part.",
        ENDED,
    ),
    "failed analytics and fonts": (
        Page(
            steps=PAUSE,
            script=on_send(
                "for (const path of ['analytics', 'hit', 'font.woff2'])"
                " post(path, prompt).catch(() => {}); fetch('missing');"
            ),
        ),
        PAUSED,
        ENDED,
    ),
    "failed analytics beside timers": (
        Page(
            steps=PAUSE,
            transport="timers",
            script=on_send("post('analytics', prompt).catch(() => {}); fetch('missing');"),
        ),
        PAUSED,
        QUIET,
    ),
    "a toast that is no error": (
        Page(script=on_send("add('<div role=alert class=toast>Message sent</div>');")),
        ANSWER,
        ENDED,
    ),
    "saved draft": (
        Page(steps=("Got: {prompt}",), script="box.value = 'half a thought'"),
        f"Got: {PROMPT}",
        ENDED,
    ),
    "draft restored over the prompt": (
        Page(
            steps=("Got: {prompt}",),
            script="go.addEventListener('mouseover', () => (box.value = 'draft'), {once: true})",
        ),
        f"Got: {PROMPT}",
        ENDED,
    ),
    "card whose button is drawn first": (
        late_card("<button>${card.button}</button>"),
        "Request declined\n\nLimits are set by a branch.",
        ENDED,
    ),
    "card whose title is drawn first": (
        late_card("<p>${card.title}</p>"),
        "Request declined\n\nLimits are set by a branch.",
        ENDED,
    ),
    "assistant that answers with the prompt": (Page(steps=("{prompt}",)), PROMPT, ENDED),
}
# `auto` has to learn these pages as well.
ALSO_BY_AUTO = (
    *("stall over fetch", "stall with a stop button", "stall over timers with no sign of the end"),
    *("greeting between the send and the reply", "one reused node", "several bubbles"),
    *("ticking clock and requests that never end", "list rebuilt for every token"),
    *("form that loads a new page", "a toast that is no error"),
)


def reading(page, text, signal, ui):
    async def scenario(bench):
        reply = await bench.ask(page, ui=ui)
        assert (reply.text, reply.error, reply.withdrawn_text) == (text, None, ""), reply
        assert reply.finished_by is signal, reply

    return scenario


results, test_reads = scenario_test(
    {name: reading(*case, "default") for name, case in CASES.items()}
    | {f"{name}, by auto": reading(*CASES[name], "auto") for name in ALSO_BY_AUTO},
    at_once=12,
)
