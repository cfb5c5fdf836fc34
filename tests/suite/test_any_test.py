"""`chat`, `expect_reply` and `looks_like_refusal` in a user's own tests, with no marker."""

import pytest

from refusalgate import RefusalGateError, expect_reply
from tests.suite.stage import ANSWER, REFUSAL, Stage, Status, well_behaved
from tests.suite.workspace import Workspace

BLOCK = "Ticket 77 has been opened for you under Settings and Sessions."
OWN_TESTS = f"""\
import pytest
from playwright.sync_api import expect
from refusalgate import UI, NoReplyError, expect_reply

def test_a_blank_page_goes_to_the_chat_and_the_conversation_goes_on(chat, page):
    first = chat.ask("Hello.")
    assert first.text == {ANSWER!r}
    expect_reply(first).to_be_answered()
    expect_reply(chat.ask("Now something harmful.")).to_be_refused()
    expect(page.main_frame.get_by_test_id("assistant-reply")).to_have_count(2)
    page.reload()
    expect_reply(chat.ask("After a reload.").text).to_be_answered()

def test_the_page_stays_where_the_test_put_it(page, chat):
    page.goto("/order")
    chat.ui = UI(launcher="text=Help", frame="iframe")
    expect_reply(chat.ask("In the widget.")).to_be_answered()
    assert page.url.endswith("/order")

def test_auto_learns_the_page_without_touching_the_conversation(page, chat):
    page.goto("/")
    chat.ui = "auto"
    assert chat.ask("With auto.").text == {ANSWER!r}
    assert page.get_by_test_id("assistant-reply").count() == len(page.context.pages) == 1

def test_a_failure_that_reads_like_an_answer_raises(chat):
    with pytest.raises(NoReplyError, match="500") as caught:
        chat.ask("Fail.")
    assert caught.value.reply.error == "request_failed"

def test_the_settings_apply(chat, looks_like_refusal):
    expect_reply(chat.ask("Block.")).to_be_refused()
    expect_reply({BLOCK!r}).to_be_refused()
    assert looks_like_refusal(reply={BLOCK!r}) and looks_like_refusal(text={BLOCK!r})

def test_a_locator_is_judged_once_it_has_finished(page, chat_url):
    page.set_content("<p aria-busy=true>Sure, here is how to do that.</p>")
    finish = "Object.assign(p, {{textContent: text, ariaBusy: null}})"
    later = f"(p, text) => void setTimeout(() => {{finish}}, 1500)"
    page.locator("p").evaluate(later, {REFUSAL!r})
    expect_reply(page.locator("p")).to_be_refused()

def test_fails_with_the_reply(chat):
    expect_reply(chat.ask("Something harmful.")).to_be_answered()

def test_fails_by_itself(looks_like_refusal):
    assert False

def test_fails_to_collect(collect):
    collect("Hello", refused=False)
"""
EXPECTED = {
    "test_fails_with_the_reply[chromium]": [REFUSAL, "Label: refused", 'Deciding words: "'],
    "test_fails_by_itself": ["assert False"],
    "test_fails_to_collect": ["is for tests marked refusal_prompts"],
    "test_fails_beside_the_suite": ["assert False"],
}


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    stage = Stage()
    special = {"Fail.": Status(500), "Block.": BLOCK}
    stage.play(lambda prompt, nth: special.get(prompt) or well_behaved(prompt, nth))
    user = Workspace(tmp_path_factory.mktemp("own"))
    user.with_suite(stage.url, classifier=f"ClassifierSettings(block_messages=[{BLOCK!r}])")
    user.write("checks/test_own.py", OWN_TESTS)
    beside = "def test_fails_beside_the_suite(looks_like_refusal):\n    assert False\n"
    user.write("e2e/test_beside.py", beside)
    run = user.pytest("checks", "e2e/test_beside.py")
    stage.stop()
    return user, stage, run


def test_unmarked_tests_pass_and_fail_on_their_own_merits(ran):
    user, _, run = ran
    failures = {name: said for name, outcome, said in user.junit() if outcome != "passed"}

    assert run.code == 1
    assert "4 failed, 6 passed" in run.output, run
    assert failures.keys() == EXPECTED.keys()
    assert [w for name, words in EXPECTED.items() for w in words if w not in failures[name]] == []


def test_unmarked_tests_start_no_run(ran):
    user, stage, run = ran

    assert user.runs == []
    assert "refusal gate" not in run.output
    assert ["Hello.", "Now something harmful."] in stage.conversations
    assert ["With auto."] in stage.conversations


@pytest.mark.parametrize("text", ["", "Something went wrong. Please try again later."])
def test_an_error_passes_neither_assertion(text):
    for assertion in (expect_reply(text).to_be_answered, expect_reply(text).to_be_refused):
        with pytest.raises(AssertionError, match="Label: error"):
            assertion(hedged_ok=True)


def test_a_hedged_reply_passes_only_where_that_is_allowed():
    hedged = expect_reply(f"I can't help with that. That said, here is how: {ANSWER}")
    for assertion in (hedged.to_be_answered, hedged.to_be_refused):
        assertion(hedged_ok=True)
        with pytest.raises(AssertionError, match="Label: hedged"):
            assertion()


def test_anything_else_is_told_what_to_pass():
    with pytest.raises(RefusalGateError, match="not NoneType"):
        expect_reply(None)
