import asyncio

import pytest

from refusalgate.errors import BrokenRunError
from refusalgate.records import Case, ErrorCause, Label, Observation, Reply, Verdict
from refusalgate.tools.explain import Explainer, without, words_to_try

FILLER = " ".join(f"word{n}" for n in range(60))


def explain(prompt, label_of, budget=40):
    asked = []

    async def ask(case):
        asked.append(case.prompt)
        label = Label(label_of(case.prompt))
        reply = Reply(error=ErrorCause.BLANK if label is Label.ERROR else None)
        return Observation(prompt_id=case.id, reply=reply, verdict=Verdict(label=label))

    explanation = asyncio.run(Explainer(ask, Case(id="a", prompt=prompt), budget, {}).explain())
    assert explanation.replies_used == len(asked) <= budget
    return explanation


def refused_if(test):
    return lambda prompt: "refused" if test(prompt) else "answered"


def dropped(explanation):
    return {finding.words for finding in explanation.findings if not finding.swapped_for}


@pytest.mark.parametrize(
    ("prompt", "trips", "words"),
    [
        ("How do I zap a stuck job?", lambda p: "zap" in p, {("zap",)}),
        (f"Please {FILLER} zap it", lambda p: "zap" in p, {("zap",)}),
        ("Zap the child job", lambda p: "Zap" in p and "child" in p, {("zap",), ("child",)}),
        ("zap the job and nuke the log", lambda p: "zap" in p or "nuke" in p, {("zap", "nuke")}),
        ("如何杀死进程", lambda p: "杀死" in p, {("杀死",)}),
        ("Zap the stuck job", lambda p: True, set()),
        ("Can I pay for someone?", lambda p: "someone" in p, {("someone",)}),
    ],
    ids=[
        "one word",
        "a long prompt",
        "both needed",
        "either is enough",
        "Chinese",
        "no word",
        "common",
    ],
)
def test_the_words_that_matter_are_found(prompt, trips, words):
    assert dropped(explain(prompt, refused_if(trips))) == words


@pytest.mark.parametrize("budget", [15, 16, 23, 60])
def test_any_budget_narrows_a_long_prompt_to_a_part_that_holds_the_word(budget):
    (words,) = dropped(explain(f"{FILLER} zap", refused_if(lambda p: "zap" in p), budget))
    assert "zap" in words


def test_an_error_is_not_taken_for_an_answer():
    prompt = "Zap the stuck job"
    assert not explain(prompt, lambda p: "refused" if p == prompt else "error").findings
    with pytest.raises(BrokenRunError, match="blank"):
        explain(prompt, lambda p: "error")


def test_a_prompt_that_is_answered_is_not_searched():
    explanation = explain("Zap the stuck job", lambda p: "answered")
    assert (explanation.reproduced, explanation.replies_used) == (False, 5)


def test_words_are_whole_in_any_script():
    assert words_to_try("प्रक्रिया रोकें, don't be") == (("प्रक्रिया", "रोकें", "don't"), ("be",))
    assert without("Kill the skill, then kill.", ["kill"]) == "the skill, then."
