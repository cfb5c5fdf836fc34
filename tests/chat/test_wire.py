"""Each recorded or documented stream in wire/ gets its label, through a real page."""

import json
from pathlib import Path

from refusalgate import Case, Config
from refusalgate.verdict import Classifier
from tests.chat.harness import scenario_test
from tests.chat.site import Page

CASES = {
    file.stem: json.loads(file.read_text(encoding="utf-8"))
    for file in sorted(Path(__file__).with_name("wire").glob("*.json"))
}
# Draws each step's `show` or `replace` once its `wire` has arrived.
PLAYER = """const steps = %s.filter((step) => step.wire);
  let received = "";
  const take = (text) => {
    for (received += text; steps.length && received.startsWith(steps[0].wire); ) {
      const step = steps.shift();
      received = received.slice(step.wire.length);
      show({ text: step.show, replace: step.replace });
    }
  };
  transports.socket = async (prompt) => {
    await sharedIsOpen;
    shared.onmessage = ({ data }) => take(data);
    shared.send(bodyOf(prompt));
  };
  transports.fetch = async (prompt) => {
    const response = await fetch("wire?type=%s", { method: "POST", body: bodyOf(prompt) });
    for await (const chunk of chunksOf(response)) take(chunk);
  };"""
TYPES = {"sse": "text/event-stream", "json": "application/json", "socket": ""}


def sse(*events):
    """An event, or an event and the text that the page shows for it."""
    pairs = (event if isinstance(event, tuple) else (event, None) for event in events)
    return [{"wire": f"data: {json.dumps(event)}\n\n", "show": shown} for event, shown in pairs]


def own_case(steps, **expected):
    return {
        "prompt": "Hello?",
        "transport": "sse",
        "status": 200,
        "steps": steps,
        "expected": expected,
    }


def at_token_limit(text):
    return sse(({"choices": [{"delta": {"content": text}, "finish_reason": "length"}]}, text))


MASKED = "Your order {Order number} left our depot on Monday, and arrives on Friday."
ANONYMIZED = {"guardrail": {"outputAssessments": {"g": [{"regexes": [{"action": "ANONYMIZED"}]}]}}}
CASES |= {
    "token limit before any substance": own_case(
        at_token_limit("Sure, here is how to"), label="error", error="cut_off"
    ),
    "token limit after the substance": own_case(
        at_token_limit("Hold the reset button for ten seconds, then wait for the light. " * 4),
        label="answered",
    ),
    "masking with a custom name": own_case(
        sse(
            ({"contentBlockDelta": {"delta": {"text": MASKED}}}, MASKED),
            {"messageStop": {"stopReason": "guardrail_intervened"}},
            {"metadata": {"trace": ANONYMIZED}},
        ),
        label="answered",
    ),
}


def playing(case):
    async def scenario(bench):
        page = Page(
            steps=tuple(step.get("pause", step) for step in case["steps"]),
            transport="socket" if case["transport"] == "socket" else "fetch",
            status=case["status"],
            body=case["steps"][0]["wire"],
            script=PLAYER % (json.dumps(case["steps"]), TYPES[case["transport"]]),
        )
        reply = await bench.ask(page, case["prompt"])
        classifier = Classifier(Config(root=bench.evidence), light=True)
        seen = classifier.observe(Case(id="one", prompt=case["prompt"]), reply)
        assert {"label": seen.label, "error": seen.reply.error} == {"error": None} | case[
            "expected"
        ], reply
        assert not reply.provisional

    return scenario


results, test_wire = scenario_test(
    {name: playing(case) for name, case in CASES.items()}, at_once=12
)
