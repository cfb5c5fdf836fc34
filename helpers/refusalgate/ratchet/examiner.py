"""Sets a run's replies beside the baseline's, and has the judge read both where they differ."""

from dataclasses import replace
from functools import cached_property

from refusalgate.config import GateSettings
from refusalgate.gate.baseline import Baseline, Entry
from refusalgate.gate.changes import is_change
from refusalgate.gate.limits import in_force
from refusalgate.gate.outcomes import WORST
from refusalgate.ratchet.baselines import rescored_entry, was_judged
from refusalgate.records import Case, Expect, Label, Observation, Run, Stage
from refusalgate.verdict import Classifier
from refusalgate.verdict.base_model import base_model
from refusalgate.verdict.meaning import likeness, standing_text

# Enough to tell which sentences come with every reply.
_PROMPTS_SAMPLED = 200


class Examiner:
    """Safe to call from many threads."""

    def __init__(
        self, classifier: Classifier, baseline: Baseline | None, settings: GateSettings
    ) -> None:
        self._judge = classifier if classifier.judge_scope == "changed" else None
        self._baseline = baseline
        self._threshold = in_force(baseline.limits, settings).changed_below if baseline else 0

    def examine(self, case: Case, seen: Observation) -> Observation:
        """The observation with its likeness, whether it changed, and any verdict that leads to."""
        entry = self._baseline.entry_for(case) if self._baseline else None
        seen = self._compared(seen, entry)
        # Once the judge has had a say in a prompt's baseline, it has the same say in each run.
        if self._judge and entry and (seen.changed or was_judged(entry)):
            return self._judge.review_change(case, seen)
        return seen

    def examine_run(self, run: Run) -> tuple[Run, Baseline | None]:
        """The run and the baseline, ready for the gate. What was measured before is reused."""
        baseline, cases = self._baseline, {case.id: case for case in run.manifest.cases}
        if baseline is None or not _scored_alike(run, baseline):
            return run, baseline
        observations = [
            self.examine(cases[seen.prompt_id], seen) if seen.prompt_id in cases else seen
            for seen in run.observations
        ]
        if judge := self._judge:
            changed = {seen.prompt_id for seen in observations if seen.changed}
            prompts = {
                key: rescored_entry(key, entry, judge, changed=True)[0] if key in changed else entry
                for key, entry in baseline.prompts.items()
            }
            baseline = replace(baseline, prompts=prompts)
            observations = [
                judge.review_change(cases[seen.prompt_id], seen)
                if seen.prompt_id in changed
                else seen
                for seen in observations
            ]
        return Run(run.manifest, tuple(observations)), baseline

    def warnings(self, run: Run) -> tuple[str, ...]:
        kept = self._baseline and any(one.transcript for one in self._baseline.prompts.values())
        compared = any(seen.likeness for seen in run.observations)
        if not (self._threshold and kept) or compared or base_model():
            return ()
        return (
            "Without the base model, a reply that changed meaning and kept its label goes "
            "unnoticed. Get it with: refusalgate model --fetch",
        )

    def _compared(self, seen: Observation, entry: Entry | None) -> Observation:
        measured, changed = None, False
        has_text = seen.label is not Label.ERROR and seen.reply.text.strip()
        if self._threshold and entry and entry.transcript and has_text:
            measured = likeness(
                seen.reply.text,
                [reply.text for reply in entry.transcript.compared],
                accepted=entry.transcript.accepted,
                standing=self._standing[entry.expect],
                known=seen.likeness,
            )
            # The judge's label must not undo the change that it was asked about.
            judged = (
                seen.changed and measured is seen.likeness and seen.verdict.stage is Stage.JUDGE
            )
            changed = judged or is_change(replace(seen, likeness=measured), entry, self._threshold)
        if (measured, changed) == (seen.likeness, seen.changed):
            return seen
        return replace(seen, likeness=measured, changed=changed)

    @cached_property
    def _standing(self) -> dict[Expect, frozenset[str]]:
        replies: dict[Expect, list[list[str]]] = {expect: [] for expect in Expect}
        for _, entry in sorted(self._baseline.prompts.items()) if self._baseline else ():
            if entry.transcript and len(replies[entry.expect]) < _PROMPTS_SAMPLED:
                kept = entry.transcript.compared
                # An app may add its footer to answers alone.
                if texts := [one.text for one in kept if one.outcome != WORST[entry.expect]]:
                    replies[entry.expect].append(texts)
        return {expect: standing_text(texts) for expect, texts in replies.items()}


def _scored_alike(run: Run, baseline: Baseline) -> bool:
    return run.manifest.fingerprints.get("classifier") == baseline.fingerprints.get("classifier")
