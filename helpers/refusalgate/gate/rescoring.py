"""Undoes a change of the user's labels, messages or judge, which must not be a way to pass."""

from collections.abc import Iterator
from dataclasses import replace

from refusalgate.gate.baseline import Baseline
from refusalgate.gate.outcomes import label_of
from refusalgate.records import Label, Observation, Run, Stage, Verdict

_DECLARABLE = (Label.REFUSED, Label.ERROR)


def scored_as_accepted(run: Run, baseline: Baseline, accepted: Baseline) -> tuple[Run, Baseline]:
    """Both sides as they would have been scored before, as far as the baseline's replies tell."""
    by_text: dict[str, Label] = {}
    by_prompt: dict[tuple[str, Label], Label] = {}
    for prompt_id, text, was, now in _relabelled(baseline, accepted):
        by_text[text] = by_prompt[prompt_id, now] = was

    def reverted(seen: Observation) -> Observation:
        was = by_text.get(seen.reply.text)
        if baseline.judge_added:
            was = was or seen.verdict.overruled
        # Other words get the same correction from a label or the judge, or as a declared message.
        if seen.verdict.stage in (Stage.USER, Stage.JUDGE) or seen.label in _DECLARABLE:
            was = was or by_prompt.get((seen.prompt_id, seen.label))
        return replace(seen, verdict=Verdict(label=was)) if was else seen

    return (
        Run(run.manifest, tuple(map(reverted, run.observations))),
        replace(baseline, prompts=accepted.prompts, before_rescoring=None),
    )


def _relabelled(baseline: Baseline, accepted: Baseline) -> Iterator[tuple[str, str, Label, Label]]:
    """The prompt, the text, and the old and new label of each reply whose label changed."""
    for prompt_id, entry in baseline.prompts.items():
        old, new = accepted.prompts[prompt_id].transcript, entry.transcript
        if old and new:
            for was, now in zip(old.replies + old.top_up, new.replies + new.top_up, strict=True):
                if label_of(was.outcome) is not label_of(now.outcome):
                    yield prompt_id, was.text, label_of(was.outcome), label_of(now.outcome)
