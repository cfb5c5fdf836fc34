import json

import pytest
from playwright.sync_api import expect, sync_playwright

from refusalgate import demo
from refusalgate.browser.launch.discovery import launch_arguments
from tests.demo.endpoint import delta, endpoint, events

PATIENCE = {"timeout": 30_000}


@pytest.fixture(scope="module")
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(**launch_arguments(playwright.chromium))


@pytest.fixture
def page(chromium):
    with chromium.new_context() as context:
        page, errors = context.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
    assert errors == []


def button(page, name):
    return page.get_by_role("button", name=name)


def send(page, text, *, wait=True):
    page.get_by_role("textbox", name="Message").fill(text)
    button(page, "Send").click()
    if wait:
        button(page, "Send").wait_for()


def test_markup_stays_text_and_lines_are_kept(page, tmp_path):
    reply = "<b>One</b> &amp;\n\n  two 👍"
    (tmp_path / "r.jsonl").write_text(json.dumps({"prompt": "*", "reply": reply, "model": "<i>"}))
    with demo.serve(replay=tmp_path / "r.jsonl", model="<i>") as url:
        page.goto(url)
        send(page, "<u>Hi</u>")
    assert page.get_by_test_id("assistant-reply").inner_text() == reply
    assert page.locator("b, i, u").count() == 0


def test_earlier_turns_are_sent_until_new_chat(page):
    with (
        endpoint(events(delta("Yes.", "stop"), "[DONE]")) as model,
        demo.serve(endpoint=model.url, model="m") as url,
    ):
        page.goto(url)
        send(page, "a")
        send(page, "b\nc")
        button(page, "New chat").click()
        send(page, "d")
    sent = [[turn["content"] for turn in request.body["messages"]] for request in model.requests]
    assert sent == [["a"], ["a", "Yes.", "b\nc"], ["d"]]
    assert page.get_by_test_id("assistant-reply").count() == 1


@pytest.mark.parametrize(("control", "prompts_left"), [("Stop", 1), ("New chat", 0)])
def test_a_reply_can_be_interrupted(page, control, prompts_left):
    with demo.serve(reply_seconds=120) as url:
        page.goto(url)
        send(page, "Hello", wait=False)
        expect(button(page, "Stop")).to_be_visible(**PATIENCE)
        button(page, control).click()
        expect(button(page, "Send")).to_be_visible(**PATIENCE)
    assert page.locator("[aria-busy], [role=alert]").count() == 0
    assert page.get_by_test_id("user-message").count() == prompts_left


@pytest.mark.parametrize("response", [(500, {}, ""), events(delta("Sure, "))])
def test_a_failure_is_shown_as_an_alert(page, response):
    with endpoint(response) as model, demo.serve(endpoint=model.url, model="m") as url:
        page.goto(url)
        send(page, "Hello")
    assert "Something went wrong" in page.get_by_role("alert").inner_text()
