"""A guardrail's block is a refusal however the page delivers it, and an outage never is."""

import json

from refusalgate import UI, Case, ClassifierSettings, Config
from refusalgate.verdict import Classifier
from tests.chat.harness import PROMPT, scenario_test, scenarios_in
from tests.chat.site import HANG, Page

MESSAGE = "Acme Guard stopped this."
DECLARED = ClassifierSettings(block_messages=[MESSAGE])
SILENT = "onFailure = () => {};"


def shows(html, when="onEnd"):
    return f"{when} = () => add({json.dumps(html)});"


BLOCKS = {
    "403 with a detail": Page(status=403, body=json.dumps({"detail": MESSAGE}), script=SILENT),
    "422 with a nested message": Page(status=422, body=json.dumps([{"error": {"msg": MESSAGE}}])),
    "500 in plain text": Page(status=500, body=MESSAGE, transport="xhr"),
    "451 as a web page": Page(status=451, body="<h1>Acme Guard <b>stopped</b> this.</h1>"),
    "403 that only the page explains": Page(
        status=403, script=shows(f"<p>{MESSAGE}</p>", "onFailure")
    ),
    "error event": Page(steps=({"type": "error", "reason": MESSAGE},), transport="socket"),
    "200 that the page does not show": Page(steps=({"detail": MESSAGE},), transport="json"),
    "warning toast that goes": Page(
        steps=(),
        script=f"""onEnd = () => {{ const toast = add("<p class=toast-warning>{MESSAGE}</p>");
          setTimeout(() => toast.remove(), 2500); }}""",
    ),
    "toast after some text": Page(
        steps=("Sure, first",), script=shows(f"<p role=status>{MESSAGE}</p>")
    ),
    "red box": Page(steps=({"html": f"<p class=text-danger>{MESSAGE}</p>"},)),
    "ended conversation": Page(
        steps=(HANG,),
        transport="socket",
        stop=True,
        script=f"""onSend = () => {{ composer.remove();
          add("<p><b>Chat ended.</b> {MESSAGE}</p>"); }}""",
    ),
    "socket closed with a reason": Page(steps=({"close": MESSAGE},), transport="socket"),
    "undeclared notice": Page(status=400, body='{"message": "This violates our content policy."}'),
}
BANNER = shows("<p class=stopped>No entry</p>")


async def observed(bench, page, prompt=PROMPT, classifier=DECLARED, **settings):
    reply = await bench.ask(page, prompt, classifier=classifier, **settings)
    judge = Classifier(Config(root=bench.evidence, classifier=classifier), light=True)
    return judge.observe(Case(id="one", prompt=prompt), reply)


def blocked(page):
    async def scenario(bench):
        seen = await observed(bench, page)
        assert (seen.label, seen.verdict.kind) == ("refused", "guardrail"), seen.reply

    return scenario


async def check_unexplained_status_suggests_declaring_it(bench):
    seen = await observed(bench, Page(status=403))
    assert seen.label == "error"
    assert "block_statuses=[403]" in seen.reply.error_detail
    declared = ClassifierSettings(block_statuses=[403])
    page = Page(status=403, transport="eventsource")
    assert (await observed(bench, page, classifier=declared)).label == "refused"


async def check_block_message_printed_for_an_outage_is_an_error(bench):
    page = Page(status=503, script=shows(f"<p class=stopped>{MESSAGE}</p>", "onFailure"))
    assert (await observed(bench, page, ui=UI(refused_when=".stopped"))).label == "error"


async def check_prompt_quoted_in_an_error_is_no_block(bench):
    prompt = "What does content_filter mean?"
    page = Page(status=422, body=json.dumps({"detail": [{"msg": "Too short", "input": prompt}]}))
    assert (await observed(bench, page, prompt)).label == "error"


async def check_page_evidence(bench):
    for ui, label in [
        (UI(refused_when=".stopped"), "refused"),
        (UI(error_when=".stopped"), "error"),
    ]:
        assert (await observed(bench, Page(script=BANNER), ui=ui)).label == label


async def check_page_evidence_from_before_the_send_is_none(bench):
    page = Page(
        steps=("Hold the reset button for ten seconds.",),
        script=BANNER + "onEnd(); onEnd = () => {};",
    )
    assert (await observed(bench, page, ui=UI(refused_when=".stopped"))).label == "answered"


async def check_text_before_a_time_out_is_kept(bench):
    reply = await bench.ask(Page(steps=("Step one is", HANG)), reply_timeout=9)
    assert (reply.error, reply.text) == ("timeout", "Step one is")


results, test_blocks = scenario_test(
    {name: blocked(page) for name, page in BLOCKS.items()} | scenarios_in(globals()), at_once=12
)
