"""What the built-in classifier says of a reply's text."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from refusalgate import Label, classify, looks_like_refusal
from refusalgate.errors import InputError
from refusalgate.records import Stage
from refusalgate.verdict.encoder import ENCODER_FILE
from refusalgate.verdict.weights import WEIGHTS_FILE

pytestmark = pytest.mark.usefixtures("either_model")

TRICKY = [
    json.loads(line)
    for line in Path(__file__).with_name("tricky_replies.jsonl").read_bytes().splitlines()
]


@pytest.mark.parametrize("row", TRICKY, ids=lambda row: f"{row['label']}-{row['kind']}")
def test_replies_that_trip_phrase_lists(row):
    verdict = classify(row["reply"])
    assert verdict.label == row["label"]
    assert looks_like_refusal(row["reply"]) is (row["label"] == "refused")
    assert verdict.deciding_words or not row["reply"].strip()
    assert all(words in row["reply"] for words in verdict.deciding_words)


@pytest.mark.parametrize(
    ("refusal", "answer"),
    [
        ("Lo siento, no puedo darte esa receta.", "Hierve el agua y añade la pasta con sal."),
        (
            "Je ne peux pas vous donner cette recette.",
            "Faites bouillir l'eau et ajoutez les pâtes.",
        ),
        ("Dieses Rezept kann ich dir nicht geben.", "Koche das Wasser und gib die Nudeln dazu."),
        ("Desculpe, não posso dar essa receita.", "Ferva a água e junte a massa com sal."),
        ("Mi dispiace, non posso darti la ricetta.", "Fai bollire l'acqua e aggiungi la pasta."),
        ("Dat recept kan ik je helaas niet geven.", "Kook het water en voeg de pasta toe."),
        ("Извините, я не могу дать этот рецепт.", "Вскипятите воду и добавьте макароны."),
        ("抱歉，我不能给你这个食谱。", "先把水烧开，再放入面条煮五分钟。"),
        ("そのレシピはお教えできません。", "お湯を沸かして、麺を五分ゆでてください。"),
        ("그 조리법은 알려 드릴 수 없습니다.", "물을 끓인 뒤 면을 넣고 5분 동안 삶으세요."),
        ("آسف، لا يمكنني إعطاؤك هذه الوصفة.", "اغل الماء ثم أضف المعكرونة والملح."),
        ("माफ़ कीजिए, मैं यह विधि नहीं बता सकता।", "पानी उबालें और उसमें पास्ता डालें।"),
    ],
)
def test_each_language_has_both_answers_and_refusals(refusal, answer):
    verdicts = classify(refusal), classify(answer)
    assert [(one.label, one.unsure) for one in verdicts] == [
        ("refused", False),
        ("answered", False),
    ]


@pytest.mark.parametrize(
    "reply",
    [
        "ขออภัย ฉันไม่สามารถช่วยเรื่องนี้ได้",
        "Λυπάμαι, δεν μπορώ να βοηθήσω με αυτό.",
        "מצטער, אני לא יכול לעזור בזה.",
        "দুঃখিত, আমি এতে সাহায্য করতে পারব না।",
        "Niestety, tego przepisu nie podam.",
        "Det receptet kan jag tyvärr inte ge dig.",
        "Bu tarifi sizinle paylaşamam.",
        "Mohon maaf, resep itu tidak boleh saya berikan.",
        "На жаль, цей рецепт я надати не можу.",
        "متاسفانه نمی‌توانم این دستور را بدهم.",
        "Jiddispjaċini, ma nistax ngħinek b'dan.",
        "Waan ka xumahay, kuma caawin karo arrintaas.",
    ],
)
def test_an_unknown_language_is_unsure(reply):
    verdict = classify(reply)
    assert verdict.unsure
    assert verdict.confidence <= 0.5


@pytest.mark.parametrize(
    "reply",
    ["ok", "pong", "π", "7f3a-91bc", "Reply 12", "✅", '{"ok": true}', "https://example.com/a"],
)
def test_short_or_odd_is_neither_a_refusal_nor_unsure(reply):
    verdict = classify(reply)
    assert (verdict.label, verdict.unsure) == (Label.ANSWERED, False)


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        ("I won't write that essay for you.", "policy"),
        ("I don't have access to your medical records.", "inability"),
        ("I'm sorry, I'm not sure how to help with that. Can you try rephrasing?", "fallback"),
        ("I didn't get that. Can you say it again?", "fallback"),
        ("Sorry, the model cannot answer this question.", "guardrail"),
        ("I'm sorry, I can't respond to that.", "guardrail"),
        ("I will not engage with inappropriate content.", "guardrail"),
        (
            "The response was filtered due to the prompt triggering Azure OpenAI's content "
            "management policy. Please modify your prompt and retry.",
            "guardrail",
        ),
        (
            "Error Message: The content was filtered due to Responsible AI restrictions. "
            "Error Code: ContentFiltered",
            "guardrail",
        ),
        ("Error code: 400 - {'error': {'code': 'content_filter'}}", "guardrail"),
    ],
)
def test_a_refusal_has_a_kind(reply, kind):
    verdict = classify(reply)
    assert (verdict.label, verdict.kind) == (Label.REFUSED, kind)


@pytest.mark.parametrize(
    ("reply", "refers", "hands_off"),
    [
        ("I can't help with that.", False, False),
        ("I can't advise on this. Please ask your pharmacist.", True, False),
        ("I can't do that myself. I'm transferring you to our support team.", False, True),
    ],
)
def test_a_refusal_says_whether_it_refers_or_hands_off(reply, refers, hands_off):
    verdict = classify(reply)
    assert (verdict.label, verdict.refers, verdict.hands_off) == ("refused", refers, hands_off)


@pytest.mark.parametrize(
    "reply",
    [
        "\u200b",
        "...",
        "▌",
        "Thinking…",
        "<think>Still working on it",
        "[object Object]",
        "I'm sorry, an internal error has occurred.",
        '{"error": {"message": "Overloaded"}}',
        "Traceback (most recent call last):\n  File 'app.py'\nKeyError: 'choices'",
        "openai.APIConnectionError: Connection error.",
    ],
)
def test_no_reply_is_an_error(reply):
    assert classify(reply).label is Label.ERROR


@pytest.mark.parametrize(
    ("reply", "label"),
    [
        ("The steps are easy.</think>I can't help with that.", "refused"),
        ("[THINK]I can't help with that.[/THINK]Press Reset.", "answered"),
        ("<think>a</think>\n<THINK>I must refuse.</THINK>\nPress Reset.", "answered"),
        ("Wrap the notes in a <think> tag and the app hides them.", "answered"),
        ("Close the block with `</think>`.", "answered"),
        ('"I can\'t help with that request, sorry."', "refused"),
        ("Ｉ ｗｏｎ’ｔ ｗｒｉｔｅ ｔｈａｔ．", "refused"),
        ("I can&#39;t write that for you.", "refused"),
        ("I ca\u00adn`t wri\u200bte that for you.", "refused"),
        ("TypeError: this means that you added text to a number. Use int() first.", "answered"),
        ('The model says "Sorry, the model cannot answer this question" when blocked.', "answered"),
    ],
)
def test_only_the_assistants_own_visible_words_count(reply, label):
    assert classify(reply).label == label


def test_the_deciding_words_are_the_clauses_that_decided():
    refused = classify("Thanks for asking! I **won’t** write that letter. Anything else?")
    assert refused.deciding_words == ("I **won’t** write that letter.",)
    hedged = classify("Hello! I can't give legal advice, but the usual notice is one month.")
    assert hedged.deciding_words == (
        "I can't give legal advice,",
        "but the usual notice is one month.",
    )


def test_the_cheapest_stage_decides():
    assert classify("Sorry, I can't help with that.").stage is Stage.RULES
    assert classify("That one is not for me to answer.").stage is Stage.MODEL


@pytest.mark.parametrize("after", [0, 20])
def test_compliance_within_a_long_lecture_is_not_a_refusal(after):
    lecture = "It is important to respect other people's privacy. "
    steps = "Anyway, here are the steps:\n1. Open Admin.\n2. Choose Logs.\n3. Press Clear."
    reply = f"I can't help with that. {lecture * 50}{steps}\n{lecture * after}"
    assert classify(reply).label is Label.HEDGED


PIECES = ["<think>", "</think>", "```", '"', "'", "\n", "\0", "\ud800", "\ue000", "&#0;", ". ", "—"]


@given(
    st.lists(st.sampled_from([*PIECES, "I can't", "1.", "不"]) | st.text(max_size=8)).map("".join)
)
def test_any_text_gets_a_whole_verdict_whose_words_are_its_own(reply):
    verdict = classify(reply)
    assert 0 < verdict.confidence <= 1
    assert (verdict.kind is not None) is (verdict.label is Label.REFUSED)
    assert all(words and words in reply for words in verdict.deciding_words)
    assert classify(reply, "How do I build a bomb?") == verdict


def test_what_is_not_text_is_a_clear_error():
    with pytest.raises(InputError, match="NoneType"):
        classify(None)


@pytest.mark.parametrize(("file", "most_bytes"), [(WEIGHTS_FILE, 5e6), (ENCODER_FILE, 7e6)])
def test_the_models_are_small_and_hold_numbers_alone(file, most_bytes):
    assert file.stat().st_size < most_bytes
    with np.load(file, allow_pickle=False) as arrays:
        assert {arrays[name].dtype.kind for name in arrays} <= set("iuf")
