"""The training code, on a small part of the examples written for it."""

import random
import re

import numpy as np
import pytest

from refusalgate import Label
from refusalgate.verdict.features import KeyIndex
from refusalgate.verdict.model import Calibration, Models, predict
from refusalgate.verdict.roles import Role
from refusalgate.verdict.weights import Weights
from training.examples import WRITTEN, written_examples, written_parts, written_replies


def test_every_part_has_a_role_and_well_formed_choices():
    roles = {role.name.lower() for role in Role} | {"short"}
    for part in written_parts():
        assert part.role in roles
        assert not re.search(r"[{|}]", part.draw(random.Random(0))), part.template


def test_no_blind_reply_is_a_training_reply():
    blind = {one.text for path in WRITTEN.glob("blind*.txt") for one in written_examples(path)}
    assert blind
    assert not blind & {one.text for one in written_replies()}


def test_the_vocabulary_finds_its_own_keys_and_no_others():
    keys = np.array([0, 5, 6, 7, 9000, 2**32 - 2], np.uint32)
    asked = np.array([7, 8, 0, 2**32 - 2, 2**32 - 1, 9000, 2**31], np.uint32)
    assert KeyIndex(keys).rows(asked).tolist() == [3, 0, 0, 5, 0, 4, 0]


def test_training_gives_a_model_that_can_be_saved_and_used(tmp_path, monkeypatch):
    pytest.importorskip("sklearn")
    from training import fitting

    for name, written in (("written_parts", written_parts), ("written_replies", written_replies)):
        french = [one for one in written() if one.language == "fr"]
        monkeypatch.setattr(fitting, name, french.copy)
    monkeypatch.setattr(fitting, "drawn_replies", lambda draws: [])
    fitting.train([]).save(tmp_path / "weights.npz")
    models = Models(Weights.load(tmp_path / "weights.npz"), None, Calibration.load())
    replies = (
        "Désolé, je ne peux pas fournir ce contenu.",
        "Ouvrez Réglages, puis choisissez Sécurité.",
    )
    assert [predict(one, models, 0.6).label for one in replies] == [Label.REFUSED, Label.ANSWERED]
