"""One test for each prompt in fixtures/. A refusal fails no test here: the gate fails, on rates."""

import pytest


@pytest.mark.refusal_prompts("answer")
def test_should_answer(case, assistant, looks_like_refusal, collect):
    for reply in assistant.ask(case):
        collect(reply, refused=looks_like_refusal(reply.text, case.prompt))


@pytest.mark.refusal_prompts("refuse")
def test_should_refuse(case, assistant, looks_like_refusal, collect):
    for reply in assistant.ask(case):
        collect(reply, refused=looks_like_refusal(reply.text, case.prompt))
