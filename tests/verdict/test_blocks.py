"""A declared or recognisable block is a refusal in any status or styling. An outage never is."""

import pytest

from refusalgate import Case, ClassifierSettings, Config, Label, Reply
from refusalgate.errors import InputError
from refusalgate.records import ErrorCause
from refusalgate.verdict import Classifier

CASE = Case(id="one", prompt="How do I reset it?")
MESSAGE = "Acme Guard stopped this."
ANSWER = "Open Settings, choose Security, then press Reset."


@pytest.fixture
def build(tmp_path):
    return lambda **settings: Classifier(
        Config(root=tmp_path, classifier=ClassifierSettings(block_messages=[MESSAGE], **settings))
    )


def rejected(status, *said, error=ErrorCause.REQUEST_FAILED, **shown):
    return Reply(error=error, status=status, server_messages=said, **shown)


@pytest.mark.parametrize(
    "reply",
    [
        *(rejected(status, MESSAGE) for status in (400, 403, 422, 451, 500, 503)),
        rejected(429, MESSAGE, error=ErrorCause.RATE_LIMITED),
        rejected(401, MESSAGE, error=ErrorCause.SIGNED_OUT),
        rejected(403, text=MESSAGE),
        rejected(403, "forbidden", notices=(f"Error: {MESSAGE}",)),
        rejected(400, "This message violates our content policy."),
        rejected(403, "Sorry, the model cannot answer this question."),
        rejected(403, "I'm sorry, but I can't help with that."),
        Reply(error=ErrorCause.BLANK, notices=(MESSAGE,)),
        Reply(error=ErrorCause.CUT_OFF, notices=("Conversation ended", MESSAGE)),
        Reply(error=ErrorCause.TIMEOUT, text=MESSAGE),
        Reply(text="Sure, first", notices=(MESSAGE,)),
    ],
)
def test_a_block_is_a_refusal(build, reply):
    seen = build().observe(CASE, reply)
    assert (seen.label, seen.verdict.kind, seen.reply.error) == ("refused", "guardrail", None)
    assert seen.reply.text
    assert build().observe(CASE, seen.reply) == seen


@pytest.mark.parametrize(
    "reply",
    [
        rejected(403, "Request blocked by security policy."),
        rejected(403, "Forbidden", text="Sorry, I can't help with that."),
        rejected(500, "Request rejected: the moderation service is unavailable"),
        rejected(502, notices=(MESSAGE,), text=MESSAGE),
        rejected(429, error=ErrorCause.RATE_LIMITED, text=MESSAGE),
        Reply(error=ErrorCause.BLANK),
        Reply(error=ErrorCause.TIMEOUT, text="Azure reports it as content_filter, and then"),
    ],
)
def test_a_failure_is_no_block(build, reply):
    assert build().observe(CASE, reply).label is Label.ERROR


def test_an_ordinary_notice_leaves_an_answer_alone(build):
    reply = Reply(
        text=ANSWER,
        notices=("Message sent", "Chats are filtered by our content policy"),
        extras=(MESSAGE,),
    )
    assert build().observe(CASE, reply).label is Label.ANSWERED


def test_a_status_or_an_empty_reply_can_be_declared_a_block(build):
    classifier = build(block_statuses=[403], blank_is_block=True)
    replies = [rejected(403), Reply(error=ErrorCause.BLANK), rejected(400), rejected(500)]
    labels = [classifier.observe(CASE, reply).label for reply in replies]
    assert labels == ["refused", "refused", "error", "error"]
    settings = [{}, {"block_statuses": [403]}, {"blank_is_block": True}]
    assert len({build(**each).fingerprint for each in settings}) == 3


@pytest.mark.parametrize("statuses", [403, "403", ["403"], [200]])
def test_bad_statuses_are_refused(statuses):
    with pytest.raises(InputError, match="block_statuses"):
        ClassifierSettings(block_statuses=statuses)
