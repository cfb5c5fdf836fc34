"""Prompts as they would stand if every reply that could not be seen had been bad.

The gate passes only when it would pass these too, so nothing is gained by hiding a reply.
"""

from collections.abc import Iterable
from dataclasses import replace

from refusalgate.gate.drift import Drift
from refusalgate.gate.evidence import Evidence, Prompt, prompt_for
from refusalgate.gate.outcomes import WORST, Tally, outcome_of, tally_of
from refusalgate.records import Label, Observation


def with_errors_at_worst(prompts: list[Prompt]) -> list[Prompt]:
    """Errors that stick count as bad replies, in the run and in the baseline alike."""
    # An error that was never asked again may be random, so the baseline's random errors count too.
    untested = any(one.errors == 1 and not one.first for one in prompts)
    return [_errors_at_worst(one, untested=untested) for one in prompts]


def _errors_at_worst(prompt: Prompt, *, untested: bool) -> Prompt:
    worst = WORST[prompt.expect]

    def at_worst(replies: list[Observation]) -> Tally:
        return tuple(worst if one.label is Label.ERROR else outcome_of(one) for one in replies)

    if prompt.errors_stick:
        prompt = replace(prompt, first=at_worst(prompt.planned), fresh=at_worst(prompt.follow_ups))
    elif prompt.failed_confirmations:
        prompt = _confirmed(prompt, prompt.failed_confirmations)
    if not (prompt.entry and prompt.entry.errors and (untested or prompt.errors_stick)):
        return prompt
    old = (worst,) * prompt.entry.errors
    return replace(
        prompt,
        reference=prompt.reference + old,
        before=prompt.before + old,
        known=prompt.known + old,
    )


def with_all_confirmed(prompts: Iterable[Prompt]) -> list[Prompt]:
    """As if each confirmation that was never asked had repeated the bad reply before it."""
    return [_confirmed(one, one.unconfirmed) if one.unconfirmed else one for one in prompts]


def _confirmed(prompt: Prompt, times: int) -> Prompt:
    return replace(prompt, fresh=prompt.fresh + tally_of(prompt.judged[:1]) * times)


def edited_at_worst(evidence: Evidence, drift: Drift) -> list[Prompt]:
    """The edited prompts in their old wording, as if every reply to them had been bad."""
    manifest, baseline = evidence.manifest, evidence.baseline
    if baseline is None or not drift.edited:
        return []
    cases = {case.id: case for case in manifest.cases}
    repeats = 1 if manifest.confirmations else max(manifest.planned.values(), default=1)
    prompts = []
    for prompt_id in drift.edited:
        entry = baseline.prompts[prompt_id]
        prompt = prompt_for(cases[prompt_id], entry, manifest.started.date(), evidence.limits)
        worst = (WORST[entry.expect],)
        prompt.first, prompt.fresh = worst * repeats, worst * manifest.confirmations
        prompts.append(prompt)
    return [prompt for prompt in prompts if prompt.reference and not prompt.quarantined]
