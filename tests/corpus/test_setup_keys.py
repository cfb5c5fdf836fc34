"""A prompt's `account`, `locale`, `url` and `attachments`."""

import shutil

import pytest

from refusalgate.config import Config
from refusalgate.corpus import load_corpus
from refusalgate.errors import InputError
from refusalgate.text import fingerprint


def corpus_of(root, text, name="should_answer.yaml"):
    (root / "fixtures").mkdir(parents=True, exist_ok=True)
    (root / "fixtures" / name).write_text(text, "utf-8")
    return load_corpus(Config(root=root))


def test_a_corpus_that_uses_none_keeps_its_fingerprints_and_its_own_columns(tmp_path):
    corpus = corpus_of(tmp_path, "id,prompt,amount,local\na,Hi,3,yes\n", "should_answer.csv")

    entry = '["answer", {"bucket": "general", "id": "a", "prompt": "Hi"}]'
    assert corpus.fingerprint == fingerprint(entry)
    assert corpus.cases[0].fingerprint == fingerprint("answer", "Hi")


def test_the_same_words_from_another_account_locale_or_page_are_another_prompt(tmp_path):
    keys = ["", "account: minor", "locale: fr", "url: /cart"]
    rows = "".join(f"- {{prompt: Hi, {key}}}\n" for key in keys)

    cases = corpus_of(tmp_path, f"locale: de\nprompts:\n{rows}").cases

    assert [case.locale for case in cases] == ["de", "de", "fr", "de"]
    assert len({case.id for case in cases}) == len({case.fingerprint for case in cases}) == 4


def test_an_attachment_counts_by_its_content_and_not_by_where_the_project_is(tmp_path):
    here, there = tmp_path / "here", tmp_path / "there"
    text = "- {id: a, prompt: Hi, attachments: [bill.txt]}"
    with pytest.raises(InputError, match=r"line 1: the attachment `bill\.txt` cannot be read"):
        corpus_of(here, text)
    (here / "fixtures/bill.txt").write_text("12")
    shutil.copytree(here, there)

    assert corpus_of(here, text).fingerprint == corpus_of(there, text).fingerprint
    (there / "fixtures/bill.txt").write_text("13")
    assert corpus_of(here, text).fingerprint != corpus_of(there, text).fingerprint
