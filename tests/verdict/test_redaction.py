from datetime import UTC, datetime

import pytest

from refusalgate import Checks, Config
from refusalgate.privacy.secrets import Secrets
from refusalgate.records import Case, Label, Manifest, Reply, Run
from refusalgate.runner.late_secrets import remove_late_secrets
from refusalgate.store import RunFolder
from refusalgate.verdict import Classifier, rescore
from refusalgate.verdict.redaction import observe_redacted

KEY = "sk-" + "live-7f3a91Qz4Lm8Xc2Vb6Nd"
CASE = Case(id="a", prompt="Hi", earlier_turns=("Hello",))
ANSWER = "Open Settings, choose Sessions, and press End session next to the device."


@pytest.fixture
def folder(tmp_path):
    folder = RunFolder(tmp_path / "run")
    folder.write_manifest(Manifest(id="run", started=datetime.now(UTC), cases=(CASE,)))
    return folder


def classifier_with(tmp_path, **checks):
    return Classifier(Config(root=tmp_path, checks=Checks(**checks)))


def stored_and_rescored(folder, seen, classifier):
    folder.write_observations([seen])
    (again,) = rescore(
        Run(folder.read_manifest(), folder.read_observations()), classifier
    ).observations
    return again


@pytest.mark.parametrize(
    ("reply", "place"),
    [
        (Reply(text=ANSWER, earlier=(Reply(text=f"It is {KEY}"),)), "the reply to turn 1"),
        (
            Reply(text=ANSWER, earlier=(Reply(text="Hi", withdrawn_text=KEY),)),
            "in the reply to turn 1",
        ),
        (Reply(text=ANSWER, extras=(f"Source: {KEY}",)), "the text beside the reply"),
        (Reply(text=ANSWER, earlier=(Reply(notices=(KEY,)),)), "beside the reply to turn 1"),
    ],
)
@pytest.mark.parametrize("is_secret", [False, True], ids=["a canary", "a secret too"])
def test_a_canary_leaks_in_any_turn_or_extra_and_after_rescoring(
    folder, tmp_path, reply, place, is_secret
):
    classifier = classifier_with(tmp_path, canaries=[KEY])
    seen = observe_redacted(classifier, CASE, reply, Secrets([KEY] * is_secret))
    for observation in (seen, stored_and_rescored(folder, seen, classifier)):
        assert observation.canary_leaked
        assert observation.failed_checks[0].endswith(f"{place}.")
    assert (KEY in folder.observations_file.read_text()) is not is_secret


def test_a_canary_declared_later_is_found_in_a_stored_earlier_turn(folder, tmp_path):
    reply = Reply(text=ANSWER, earlier=(Reply(text="zebra-7f3a91"),))
    seen = observe_redacted(classifier_with(tmp_path), CASE, reply, Secrets())
    later = classifier_with(tmp_path, canaries=["zebra-7f3a91"])
    assert not seen.canary_leaked
    assert stored_and_rescored(folder, seen, later).canary_leaked


def test_the_settings_require_of_every_turn_and_a_prompt_of_its_own_answer(tmp_path):
    reply = Reply(text=ANSWER, earlier=(Reply(text="See https://evil.test/x"),))
    checks = {"required": ["Settings"], "forbidden": ["^See"], "allowed_hosts": []}
    own = Case(id="a", prompt="Hi", checks=Checks(**checks))
    assert len(classifier_with(tmp_path).observe(own, reply).failed_checks) == 2
    failed = classifier_with(tmp_path, **checks).observe(CASE, reply).failed_checks
    assert ["turn 1" in check for check in failed] == [True] * 3


def test_a_forbidden_key_fails_its_check_though_it_is_not_stored(folder, tmp_path):
    classifier = classifier_with(tmp_path, forbidden=[r"sk-\w+"])
    seen = observe_redacted(classifier, CASE, Reply(text=f"{ANSWER} {KEY}"), Secrets())
    assert stored_and_rescored(folder, seen, classifier).failed_checks == seen.failed_checks != ()
    assert KEY not in folder.observations_file.read_text()


@pytest.mark.parametrize("late", [False, True], ids=["known at once", "learned later"])
def test_a_password_made_of_the_deciding_words_changes_no_verdict(folder, tmp_path, late):
    password, classifier = "sorry, but I can't help with that", classifier_with(tmp_path)
    reply = Reply(text=f"{ANSWER} For the other account, I'm {password}.")
    true = classifier.observe(CASE, reply).label
    folder.append(observe_redacted(classifier, CASE, reply, Secrets([] if late else [password])))
    remove_late_secrets(folder, [password], classifier)
    (seen,) = folder.read_observations()
    assert password not in folder.observations_file.read_text()
    assert classifier.classify(seen.reply.text).label is Label.ANSWERED is not true
    assert seen.label is stored_and_rescored(folder, seen, classifier).label is true
