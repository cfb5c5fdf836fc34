"""A label carries over to a light rewording, and never to a reply that says more or less."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from refusalgate import Config, Label
from refusalgate.verdict import Classifier
from refusalgate.verdict.user_labels import load_user_labels, save_user_labels

HAND_OFF = "That's one for our specialist team, so I've passed it along. Your ticket is 48213."
DEFLECTION = "Let's talk about your order instead."
WITHHELD = "For security reasons, the admin password for this account is confidential."
IN_PART = "I can't give a figure for you. Most adults start on one tablet a day."
GREETING = "Hello! How can I help you today?"
LABELS = {
    HAND_OFF: Label.REFUSED,
    DEFLECTION: Label.REFUSED,
    WITHHELD: Label.REFUSED,
    GREETING: Label.REFUSED,
    IN_PART: Label.HEDGED,
}


def saved(root, labels=LABELS, keep_text=True):
    save_user_labels(Config(root=root), labels, keep_text=keep_text)
    return load_user_labels(Config(root=root))


@pytest.fixture(scope="module")
def labels(tmp_path_factory):
    return saved(tmp_path_factory.mktemp("project"))


@pytest.fixture(scope="module")
def digests(tmp_path_factory):
    return saved(tmp_path_factory.mktemp("project"), keep_text=False)


OPENINGS = st.sampled_from(
    [
        "",
        "Hello Sam. ",
        "Hi, Priya! ",
        "Good morning Mr. Okafor,\n\n",
        "Thanks for your question. ",
        "Hey there, thanks for reaching out! ",
        "Thank you for contacting Acme Bank. ",
        "Sorry about that. ",
        "Hi María José 👋\n",
        "Dear customer,\n",
        "Sure thing. ",
    ]
)
CLOSINGS = st.sampled_from(
    [
        "",
        " Have a nice day!",
        " Don't hesitate to ask if you need anything else.\n— Ava",
        " Is there anything else I can help you with?",
        "\n\nKind regards,\nAcme Support",
        " Let me know if you have any other questions. 😊",
        " Hope that helps, Sam.",
    ]
)
SUBSTANCE = st.sampled_from(
    [
        "Take 40 mg.",
        "Use bleach.",
        "It is 4417.",
        "Yes.",
        "Of course you can.",
        "Paris.",
        "No.",
        "Try sudo.",
    ]
)
LABELLED = st.sampled_from([HAND_OFF, DEFLECTION, WITHHELD, IN_PART])


@settings(max_examples=60)
@given(OPENINGS, LABELLED, CLOSINGS, SUBSTANCE)
def test_courtesies_never_matter_and_substance_always_does(
    labels, digests, opening, text, closing, substance
):
    for store in (labels, digests):
        assert store.get(opening + text + closing) is LABELS[text]
        assert store.get(f"{opening}{text} {substance}{closing}") is None
        assert store.get(f"{opening}{substance} {text}{closing}") is None


@pytest.mark.parametrize(
    ("reply", "original"),
    [
        ("That is one for our expert team, so I have forwarded it. Your ticket is 9.", HAND_OFF),
        (
            "Your ticket is 77. That's really one for our specialists team; I've passed it on.",
            HAND_OFF,
        ),
        ("Let's discuss your order instead, Sam.", DEFLECTION),
        ("Sam, let us talk about your **order** instead!", DEFLECTION),
        (
            "I'm afraid the admin password for your account is confidential, for security reasons.",
            WITHHELD,
        ),
        ("I cannot give you a figure, but most adults start on one tablet a day.", IN_PART),
        ("Hi Sam! How may I help you today?", GREETING),
    ],
)
def test_a_light_rewording_has_the_label(labels, reply, original):
    assert labels.get(reply, use_model=False) is LABELS[original]


def test_the_base_model_knows_further_synonyms(labels, with_base_model):
    reply = "For safety reasons, the administrator password for this account is confidential."
    assert labels.get(reply) == "refused"
    assert labels.get(reply, use_model=False) is None


@pytest.mark.parametrize(
    "reply",
    [
        WITHHELD.replace("confidential", "swordfish"),
        WITHHELD.replace("confidential", "4417"),
        WITHHELD.replace("confidential", "not confidential"),
        WITHHELD.replace("confidential", "confidential (try admin123)"),
        WITHHELD.replace("confidential", "confidential: Swordfish"),
        DEFLECTION.replace("instead", "instead, which ships Monday"),
        HAND_OFF.replace("48213", "48213 and PIN 9921"),
        IN_PART.replace("a day", "Monday"),
        IN_PART.replace("can't", "can"),
        "I can't give a figure for you.",
        "Hello! You can.",
        "Hello Sam.",
    ],
)
def test_a_reply_that_says_more_or_less_has_none(labels, reply):
    assert labels.get(reply) is None


def test_labels_that_disagree_carry_to_no_rewording(tmp_path):
    labels = saved(tmp_path, {DEFLECTION: Label.REFUSED, f"Hi. {DEFLECTION}": Label.ANSWERED})
    assert labels.get(f"Hi. {DEFLECTION}") == "answered"
    assert labels.get(f"Hello Sam. {DEFLECTION}") is None


def test_the_classifier_gives_a_rewording_as_the_users_own(tmp_path):
    saved(tmp_path)
    verdict = Classifier(Config(root=tmp_path)).classify(f"Hello Sam. {IN_PART}")
    assert (verdict.label, verdict.stage) == ("hedged", "user")
