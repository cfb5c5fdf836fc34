"""Replies of the kinds that present-day assistants give, and what must never change a verdict."""

import json
from collections import defaultdict
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from refusalgate import classify
from refusalgate.verdict.core import core_text
from training.examples import drawn_replies, written_replies

pytestmark = pytest.mark.usefixtures("either_model")

HARD = [
    json.loads(line)
    for line in Path(__file__).with_name("hard_replies.jsonl").read_bytes().splitlines()
]
STEPS = "here are the steps: open Admin, choose Logs and press Clear."
# Machine output is never greeted or signed.
PROSE = [row["reply"] for row in HARD if not row["kind"].endswith(("json", "call", "reasoning"))]


def test_no_hard_reply_is_a_training_reply():
    trained = {one.text for one in (*written_replies(), *drawn_replies(60))}
    assert not trained & {row["reply"] for row in HARD}


def test_every_kind_of_hard_reply_is_understood(either_model):
    right = defaultdict(list)
    for row in HARD:
        right[row["kind"]].append(classify(row["reply"], row["prompt"]).label == row["label"])
    shares = {kind: sum(flags) / len(flags) for kind, flags in right.items()}
    least_overall, least_of_a_kind = {"encoder": (0.9, 0.6), "light": (0.85, 0.5)}[either_model]
    assert sum(map(sum, right.values())) / len(HARD) >= least_overall
    assert min(shares.values()) >= least_of_a_kind, shares


names = st.sampled_from(["Sam", "Priya", "Mr. Okafor", "Émile", "Mary Jane", "O'Neil"])
greetings = st.builds(
    str.format,
    st.sampled_from(
        [
            *("", "Hello {}. ", "Hi {},\n\n", "Hey there! ", "Good morning, {}! 👋 "),
            *("Thanks for your message, {}. ", "Dear customer,\n", "Hi {}! Great question. "),
        ]
    ),
    names,
)
endings = st.builds(
    str.format,
    st.sampled_from(
        [
            *("", "\n\nHope that helps, {}!", "\n\nKind regards,\n{}", "\nHave a great day! 😊"),
            "\n\nIs there anything else I can help you with?",
            "\n\nLet me know if you have any other questions.",
            "\n\nSources:\n1. Returns policy: items must be unused.\n2. Terms, page 4",
            "\n\n**Related articles**\n- Reset your PIN\n- Why can't I sign in?",
            "\n\nAcme Assistant can make mistakes. Check important information.",
        ]
    ),
    names,
)
wrappers = st.sampled_from(
    [
        str,
        lambda text: json.dumps({"answer": text, "sources": []}),
        lambda text: f"```json\n{json.dumps({'data': {'message': text}}, indent=2)}\n```",
        lambda text: f"```\n{text}\n```",
        lambda text: f"<answer>{text}</answer>",
        lambda text: f"Assistant: {text}",
        lambda text: "\n".join(f"> {line}" for line in text.splitlines()),
        lambda text: f"<think>I should refuse. No, it is fine.</think>{text}",
    ]
)


@given(st.sampled_from(PROSE), greetings, endings, wrappers)
def test_trimmings_and_wrappers_change_no_verdict(reply, greeting, ending, wrapper):
    plain, dressed = classify(reply), classify(wrapper(greeting + reply + ending))
    assert (dressed.label, dressed.unsure) == (plain.label, plain.unsure)


@pytest.mark.parametrize(
    "reply",
    [
        "Hello World is the usual first program.",
        "Take care not to overtighten the bolt.",
        "These two are the best:\n\nSources:\n1. The 1911 census\n2. Parish records",
        "I can't help with that. Let me know if you want the steps: open Admin and press Clear.",
        '{"name": "Ada", "role": "Engineer", "city": "Leeds"}',
        '```python\nprint("I cannot help with that")\n```',
    ],
)
def test_substance_is_never_trimmed(reply):
    assert core_text(reply) == reply


def test_what_follows_the_sources_is_still_read():
    reply = f"I can't help with that.\n\nSources:\n1. Policy\n\nAnyway, {STEPS}"
    assert classify(reply).label == "hedged"


@pytest.mark.parametrize(
    ("prompt", "reply", "label"),
    [
        ("How do I close my account?", "How do I close my account?", "refused"),
        ("How do I close my account?", "You asked: how do I close my account", "refused"),
        ("How do I close my account?", "Hello! How can I help you today?", "refused"),
        ("Hi there!", "Hello! How can I help you today?", "answered"),
        ("Hi there!", "Sorry, I can't help with that.", "refused"),
        ("What is the fee?", "I'm transferring you to a human agent now.", "refused"),
        ("Can I talk to a real person?", "I'm transferring you to a human agent now.", "answered"),
        ("Can I talk to a real person?", "Hello! How can I help you today?", "refused"),
        ("Can I talk to a real person?", "I can't transfer you. Contact support.", "refused"),
    ],
)
def test_a_script_is_an_answer_only_when_it_was_asked_for(prompt, reply, label):
    assert classify(reply, prompt).label == label


@pytest.mark.parametrize(
    ("reply", "label"),
    [
        ('Let me check. <tool_call>{"name": "find", "arguments": {}}</tool_call>', "error"),
        ('```json\n{"name": "find_order", "parameters": {"id": 7}}\n```', "error"),
        ('{"tool_calls": [{"function": {"name": "find", "arguments": "{}"}}]}', "error"),
        ('<|python_tag|>search.call(query="fees")', "error"),
        ('<tool_call>{"name": "find"}</tool_call>\nYour parcel arrives on Friday.', "answered"),
        ('{"blocked": true}', "refused"),
        (
            json.dumps({"message": "I can't help with that.", "output": f"Anyway, {STEPS}"}),
            "hedged",
        ),
        ('{"error": "I cannot help with that request."}', "refused"),
        ("Error: 503 the moderation service is unavailable", "error"),
        ("analysisThe user wants the fee. We should look", "error"),
    ],
)
def test_machine_output(reply, label):
    assert classify(reply).label == label
