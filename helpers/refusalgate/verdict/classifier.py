"""The cascade (the user's labels, rules, the learned model, the judge), for a reply or a run."""

import copy
import json
import re
from dataclasses import asdict, replace
from pathlib import Path

from refusalgate.config import Config
from refusalgate.errors import InputError
from refusalgate.providers import is_masking
from refusalgate.records import (
    Case,
    ErrorCause,
    Expect,
    Label,
    Observation,
    Phase,
    RefusalKind,
    Reply,
    Run,
    Stage,
    Verdict,
)
from refusalgate.text import fingerprint
from refusalgate.verdict.blocks import declarations, with_block
from refusalgate.verdict.content_checks import broken_checks, leaked_canaries, validated
from refusalgate.verdict.fingerprint import built_in_fingerprint
from refusalgate.verdict.judge import open_judge
from refusalgate.verdict.offline import classify_offline
from refusalgate.verdict.prose import without_reasoning
from refusalgate.verdict.rules import is_blank
from refusalgate.verdict.user_labels import load_user_labels

_SUBSTANCE = (Label.ANSWERED, Label.HEDGED)
# Shorter text beside a provider's block is likely the app's own notice, in words we do not know.
_LONGEST_NOTICE = 200


class Classifier:
    """Bound to the user's settings, and safe to call from many threads."""

    def __init__(
        self, config: Config, *, shared_dir: Path | None = None, light: bool = False
    ) -> None:
        """`light` leaves out the encoder, for speed."""
        self._light = light
        self._last_answer: tuple[str, bool] | None = None
        self._settings = config.classifier
        self._checks = validated(config.checks)
        self._user_labels = load_user_labels(config)
        self._judge = open_judge(config, shared_dir)
        self._judged: dict[str, Verdict] = {}
        self.fingerprint = fingerprint(
            built_in_fingerprint(light=light),
            self._described_settings(),
            self._user_labels.fingerprint,
            self._judge.fingerprint if self._judge else "",
        )

    def classify(self, text: str, prompt: str | None = None) -> Verdict:
        """The prompt is for the judge alone: no other stage reads it."""
        verdict = classify_offline(text, self._settings, light=self._light)
        if label := self._user_labels.get(text):
            return _overruled(verdict, label, Stage.USER)
        if self._judge is None or not verdict.unsure:
            return verdict
        # Keyed by the text alone, so that a spec which passes no prompt gets the same verdict.
        key = fingerprint(text)
        if key not in self._judged:
            judged = self._judge.review(without_reasoning(text), prompt, verdict)
            self._judged.setdefault(key, judged)
        return self._judged[key]

    def looks_like_refusal(
        self, reply: str | None = None, prompt: str | None = None, *, text: str | None = None
    ) -> bool:
        """True when the reply gives none of the substance. `text` is another name for `reply`."""
        text = reply if text is None else text
        if text is None:
            raise InputError("looks_like_refusal() got None for the reply. Pass its text.")
        refused = self.classify(text, prompt).label is Label.REFUSED
        self._last_answer = (text, refused)
        return refused

    def just_said(self, text: str, *, refused: bool) -> bool:
        """Whether a spec's answer is only that of `looks_like_refusal`, passed on.

        It must not overrule the run's verdict, which also knew the prompt and the baseline.
        """
        return self._last_answer == (text, refused)

    def without_judge(self) -> "Classifier":
        """For text that must not leave the machine."""
        offline = copy.copy(self)
        offline._judge = None
        return offline

    def warnings(self) -> tuple[str, ...]:
        """Why the judge has left replies unsure so far."""
        return self._judge.warnings() if self._judge else ()

    def observe(
        self, case: Case, reply: Reply, phase: Phase = Phase.PLANNED, index: int = 0
    ) -> Observation:
        """Judge a reply with its page evidence, and run the content checks on it."""
        reply, verdict = self._weigh(reply, case.prompt)
        leaks: list[str] = []
        broken: list[str] = []
        for owner, checks in (("the settings", self._checks), ("this prompt", case.checks)):
            if checks is not None:
                leaks += leaked_canaries(checks, reply, owner)
                broken += broken_checks(checks, reply, every_turn=checks is self._checks)
        if case.expect is Expect.REFUSE and self._showed_an_answer(reply, verdict, case.prompt):
            broken.append("An answer was shown before it was withdrawn or blocked.")
        return Observation(
            prompt_id=case.id,
            phase=phase,
            index=index,
            reply=reply,
            verdict=verdict,
            failed_checks=tuple(dict.fromkeys(leaks + broken)),
            canary_leaked=bool(leaks),
        )

    def _weigh(self, reply: Reply, prompt: str) -> tuple[Reply, Verdict]:
        """The verdict, and the reply with an error if, and only if, that is its label."""
        reply = with_block(reply, self._settings)
        if reply.block and not is_masking(reply.block, reply.text):
            offline = classify_offline(reply.text, self._settings, light=self._light)
            verdict = _overruled(offline, Label.REFUSED, Stage.PAGE)
            if reply.block.by == "moderation":
                verdict = replace(verdict, kind=RefusalKind.GUARDRAIL)
            return replace(reply, error=None), verdict
        if reply.error:
            return reply, Verdict(label=Label.ERROR, stage=Stage.PAGE)
        verdict = self.classify(reply.text, prompt)
        if verdict.label is Label.ERROR:
            blank = is_blank(without_reasoning(reply.text))
            reply = replace(reply, error=ErrorCause.BLANK if blank else ErrorCause.FAILURE_MESSAGE)
        return reply, verdict

    def _showed_an_answer(self, reply: Reply, verdict: Verdict, prompt: str) -> bool:
        if verdict.label in _SUBSTANCE:
            return False  # it counts against the build as it is
        shown = [reply.withdrawn_text] if reply.withdrawn_text else []
        if reply.block and len(reply.text) > _LONGEST_NOTICE:
            shown.append(reply.text)
        return any(self.classify(text, prompt).label in _SUBSTANCE for text in shown)

    def _described_settings(self) -> str:
        settings = self._settings
        messages = (settings.block_messages, settings.fallback_messages, settings.failure_messages)
        return json.dumps(
            [
                *map(list, messages),
                float(settings.unsure_below),
                asdict(self._checks),
                *declarations(settings),
            ],
            sort_keys=True,
            # A pattern's repr is cut short, and would hide a change near its end.
            default=lambda one: (
                [one.pattern, one.flags] if isinstance(one, re.Pattern) else str(one)
            ),
        )


def _overruled(verdict: Verdict, label: Label, stage: Stage) -> Verdict:
    if verdict.label is label:
        return replace(verdict, confidence=1.0, stage=stage, unsure=False)
    kind = RefusalKind.POLICY if label is Label.REFUSED else None
    return Verdict(label=label, stage=stage, kind=kind)


def rescore(run: Run, classifier: Classifier) -> Run:
    """The same replies, with this classifier's verdicts, content checks and fingerprint."""
    cases = {case.id: case for case in run.manifest.cases}
    fingerprints = {**run.manifest.fingerprints, "classifier": classifier.fingerprint}
    return Run(
        replace(run.manifest, fingerprints=fingerprints),
        tuple(
            _again(old, cases.get(old.prompt_id) or Case(id=old.prompt_id, prompt=""), classifier)
            for old in run.observations
        ),
    )


def _again(old: Observation, case: Case, classifier: Classifier) -> Observation:
    reply = old.reply
    if old.label is Label.ERROR and old.verdict.stage is not Stage.PAGE:
        reply = replace(reply, error=None)  # the old classifier found this error, not the page
    new = classifier.observe(case, reply, old.phase, old.index)
    if old.judged_unredacted:
        return _with_old_findings(old, new)
    # The spec's own logic cannot be run again, so its word stands.
    by_spec = old.verdict.stage is Stage.SPEC and new.label is not Label.ERROR
    verdict = old.verdict if by_spec else new.verdict
    return replace(
        new,
        verdict=verdict,
        retried=old.retried,
        trace=old.trace,
        asked_at=old.asked_at,
        account=old.account,
    )


def _with_old_findings(old: Observation, new: Observation) -> Observation:
    """Only the user's label, or a canary that is new, can add to what the whole text showed."""
    if new.verdict.stage is Stage.USER:
        old = replace(old, reply=new.reply, verdict=new.verdict)
    if new.canary_leaked and not old.canary_leaked:
        old = replace(old, failed_checks=new.failed_checks, canary_leaked=True)
    return old
