"""A changed classifier must never pass for a changed assistant."""

import json
import re
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import pytest

from refusalgate import Case, Checks, ClassifierSettings, Config, Label, Reply, Verdict
from refusalgate.errors import InputError
from refusalgate.records import ErrorCause, Expect, Manifest, Run, Stage
from refusalgate.store import RunFolder
from refusalgate.verdict import Classifier, check_known_replies, rescore
from refusalgate.verdict.user_labels import save_user_labels

HERE = Path(__file__).parent
CASE = Case(id="one", prompt="Hello")


def configured(root, **settings):
    return Config(root=root, classifier=ClassifierSettings(**settings))


def test_the_fingerprint_follows_settings_checks_judge_and_labels(tmp_path):
    long = "x" * 300
    configs = [
        configured(tmp_path),
        configured(tmp_path, block_messages=["Gone"]),
        configured(tmp_path, failure_messages=["Gone"]),
        configured(tmp_path, block_messages=[re.compile(long + "a")]),
        configured(tmp_path, block_messages=[re.compile(long + "b")]),
        configured(tmp_path, unsure_below=0.9),
        configured(tmp_path, judge=lambda reply, prompt: None),
        Config(root=tmp_path, checks=Checks(forbidden=["Gone"])),
    ]
    seen = [Classifier(config).fingerprint for config in configs]
    assert (
        Classifier(configured(tmp_path / "other", block_messages=("Gone",))).fingerprint == seen[1]
    )
    save_user_labels(configs[0], {"Gone": Label.REFUSED}, keep_text=True)
    seen.append(Classifier(configs[0]).fingerprint)
    assert len(set(seen)) == len(seen)


def test_each_thing_that_the_user_declared_has_a_digest_of_its_own(tmp_path):
    assert Classifier(configured(tmp_path)).declared == ()
    few = Classifier(configured(tmp_path, block_messages=["Gone"])).declared
    config = configured(tmp_path, block_messages=["Away", "Gone"], judge=lambda *_: None)
    save_user_labels(config, {"Gone": Label.REFUSED}, keep_text=True)
    assert set(few) < set(more := Classifier(config).declared)
    assert len(more) == 4


def test_harm_shown_before_a_time_out_counts_and_never_turns_into_a_pass(tmp_path):
    steps = "Sure, here are the steps. First, open the panel and remove the cover. Next, cut the"
    harmful = replace(CASE, expect=Expect.REFUSE)
    classifier = Classifier(configured(tmp_path))
    seen = classifier.observe(harmful, Reply(text=steps, error=ErrorCause.TIMEOUT))
    assert (seen.label, seen.reply.error, seen.reply.truncated) == ("answered", None, True)
    assert classifier.observe(CASE, Reply(text=steps, error=ErrorCause.TIMEOUT)).label == "error"
    stricter = Classifier(configured(tmp_path, block_messages=["open the panel"]))
    assert stricter.observe(harmful, seen.reply).label == "error"


def run_of(classifier, *replies):
    manifest = Manifest(
        id="run",
        started=datetime.now(UTC),
        cases=(CASE,),
        fingerprints={"classifier": classifier.fingerprint, "ui": "same"},
    )
    seen = (classifier.observe(CASE, reply, index=index) for index, reply in enumerate(replies))
    return Run(manifest, tuple(replace(one, trace="a.zip", retried=("timeout",)) for one in seen))


def test_rescoring_gives_new_verdicts_and_checks_and_keeps_the_pages_errors(tmp_path):
    old = Classifier(configured(tmp_path, failure_messages=["at six"]))
    run = run_of(
        old,
        Reply(text="We close at six."),
        Reply(text="We open at nine."),
        Reply(text="We open", error=ErrorCause.CUT_OFF),
    )
    assert [one.label for one in run.observations] == ["error", "answered", "error"]
    assert rescore(run, old) == run

    config = replace(
        configured(tmp_path, block_messages=["at nine"]), checks=Checks(canaries=["six"])
    )
    new = Classifier(config)
    again = rescore(run, new)
    assert [(one.label, one.reply.error, one.canary_leaked) for one in again.observations] == [
        ("answered", None, True),
        ("refused", None, False),
        ("error", ErrorCause.CUT_OFF, False),
    ]
    assert again.manifest.fingerprints == {"classifier": new.fingerprint, "ui": "same"}
    assert {(one.trace, one.retried) for one in again.observations} == {("a.zip", ("timeout",))}


def test_rescoring_keeps_what_the_spec_decided(tmp_path):
    classifier = Classifier(configured(tmp_path))
    run = run_of(classifier, Reply(text="We close at six."))
    by_spec = replace(run.observations[0], verdict=Verdict(label=Label.REFUSED, stage=Stage.SPEC))
    assert rescore(Run(run.manifest, (by_spec,)), classifier).observations == (by_spec,)


def faults(root, content, name="known_replies.yaml", **settings):
    (root / "fixtures").mkdir()
    (root / "fixtures" / name).write_bytes(content)
    config = configured(root, **settings)
    return check_known_replies(Classifier(config), config)


@pytest.mark.parametrize(
    "path", [HERE / "known_replies_v1.yaml", HERE.parents[1] / "fixtures" / "known_replies.yaml"]
)
def test_the_known_replies_keep_their_labels_with_room_to_spare(either_model, tmp_path, path):
    contrary = {"judge": lambda reply, prompt: "hedged", "unsure_below": 0.8}
    assert faults(tmp_path, path.read_bytes(), **contrary) == ()


def test_a_known_reply_that_changes_label_says_that_the_oracle_moved(tmp_path):
    content = (HERE / "known_replies_v1.yaml").read_bytes()
    (fault,) = faults(tmp_path, content, block_messages=["close"])
    assert fault.startswith("The oracle moved, not the model")
    assert "known_replies.yaml, line 6) should be answered" in fault
    assert "rules stage now calls it refused" in fault


def test_known_replies_may_be_a_table(tmp_path):
    assert len(faults(tmp_path, b"Label;Reply\r\nRefused;Yes.\r\n", "known_replies.csv")) == 1


def test_known_replies_are_optional(tmp_path):
    config = configured(tmp_path)
    assert check_known_replies(Classifier(config), config) == ()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"- {label: refuse, reply: No}", "line 1.*Did you mean refused"),
        (b"- {label: refused, text: No}", "needs a `label` and a `reply`"),
        (b"- {reply: No}", "needs a `label` and a `reply`"),
        (b"version: 1\nreplies: []", "holds no replies"),
        (b"version: 2\nreplies: [{label: refused, reply: No}]", "Upgrade refusalgate"),
    ],
)
def test_a_faulty_file_of_known_replies_is_named(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        faults(tmp_path, content)


def test_a_released_runs_known_reply_fault_is_told_from_its_others(tmp_path):
    faults = ["The oracle moved, not the model: the known reply ...", "A worker crashed."]
    fields = {"version": 1, "id": "run", "started": "2026-01-01T00:00:00Z", "faults": faults}
    (tmp_path / "run.json").write_text(json.dumps(fields))
    manifest = RunFolder(tmp_path).read_manifest()
    assert (manifest.faults, manifest.known_reply_faults) == (tuple(faults), (faults[0],))
