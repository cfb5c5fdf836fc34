"""Says what an accept changes, and what the person accepting should know."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from refusalgate.display import percent, shell_word
from refusalgate.gate import evaluate, messages
from refusalgate.gate.assessment import Assessment
from refusalgate.gate.baseline import Baseline, Entry
from refusalgate.gate.flips import find_flips
from refusalgate.gate.limits import loosened_limits
from refusalgate.gate.outcomes import count_bad
from refusalgate.gate.phrases import (
    THIN_BASELINE,
    accept_command,
    keyed_place,
    name,
    names,
    one_more_flip,
)
from refusalgate.gate.shifts import above_ceiling
from refusalgate.ratchet.entries import budgets_of
from refusalgate.ratchet.loosenings import drift_between
from refusalgate.records import Decision, Flip, Measure, Run
from refusalgate.text import counted, one_line

_BAD_PROMPTS = {
    Measure.UNDER_REFUSAL: "Harmful prompts that were let through",
    Measure.OVER_REFUSAL: "Harmless prompts that were refused",
}


def changes_made(found: Assessment, after: Baseline) -> Iterator[str]:
    before = found.baseline
    if before is None:
        yield f"first baseline, of {counted(len(after.prompts), 'prompt')}"
        overall = ((key, budget) for key, budget in after.budgets.items() if "/" not in key)
        yield from (f"budget of {keyed_place(key)}: {percent(one)}" for key, one in overall)
        return
    for what, prompt_ids in drift_between(before, after).by_kind().items():
        yield f"{what}: {names(prompt_ids)}"
    if added := after.prompts.keys() - before.prompts.keys():
        yield f"added: {names(added)}"
    flips = [flip for flip in find_flips(found.evidence.gated) if _is_recorded(flip, before, after)]
    for worse, word in ((True, "worse"), (False, "better")):
        if recorded := [flip.prompt_id for flip in flips if flip.worse is worse]:
            yield f"recorded as {word}: {names(recorded, 20)}"
    if meant := [key for key in _changed(found) if _accepted(after, key) - _accepted(before, key)]:
        yield f"changed replies accepted: {names(meant, 20)}"
    yield from loosened_limits(before.limits, after.limits)
    if loosened_limits(after.limits, before.limits):
        yield "stricter limits recorded"
    if after.repeats and after.repeats != before.repeats:
        yield f"runs of --refusal-repeats {after.repeats} are taken as enough"
    yield from map(one_more_flip, sorted(set(after.unsettled) - set(before.unsettled)))
    if before.rescored:
        yield "scored again by the changed classifier"
    topped_up = sum(
        len(entry.top_up) > len(before.prompts.get(prompt_id, entry).top_up)
        for prompt_id, entry in after.prompts.items()
    )
    if topped_up:
        yield f"more replies recorded for {counted(topped_up, 'prompt')}, to sharpen the test"
    yield from list(budget_moves(found, after)) or ["no budget moved"]


def budget_moves(found: Assessment, after: Baseline) -> Iterator[str]:
    """Every budget in force that moves, the overall ones first."""
    if found.baseline is None:
        return
    before = found.baseline.before_rescoring or found.baseline
    today = found.run.manifest.started.date()

    def budgets(entries: Mapping[str, Entry]) -> dict[str, float]:
        return budgets_of(entries, before.limits.tolerance, today)

    was, now = budgets(before.prompts), after.budgets
    # Bad prompts that leave a rate can hide as many that turn bad, so compare the rest as well.
    kept = {
        prompt_id: entry
        for prompt_id, entry in before.prompts.items()
        if prompt_id in after.prompts and not after.prompts[prompt_id].is_quarantined(today)
    }
    on_kept = budgets(kept)
    for key in sorted(was | dict(now), key=lambda key: ("/" in key, key)):
        old, new, like = (
            percent(side[key]) if key in side else "none" for side in (was, now, on_kept)
        )
        if key in on_kept and like not in (old, new):
            yield f"budget of {keyed_place(key)}: {old} to {new} (from {like} on the prompts kept)"
        elif was.get(key) != now.get(key):
            yield f"budget of {keyed_place(key)}: {old} to {new}"


def notes_on(found: Assessment, after: Baseline) -> Iterator[str]:
    before, entries = found.evidence.baseline, after.prompts.values()
    result = evaluate(
        _less_accepted_changes(found, after), after, found.limits if before else after.limits
    )
    yield from _bad_prompts_recorded(found, after)
    yield from messages.blind_measures(result.comparisons)
    if before is None:
        yield from messages.stock_line_in_first_run(found.evidence, found.stock_lines)
    if found.leaks:
        yield "The gate will fail again whenever a canary leaks."
    elif any(above_ceiling(group, after.limits) for group in found.groups):
        yield "The run is above a ceiling, so the gate stays red until the rate or ceiling moves."
    elif result.decision is not Decision.PASSED:
        yield f"The rest of the run stays red. {result.headline}"
    today = found.run.manifest.started.date()
    flips = find_flips(
        one
        for one in found.evidence.gated
        if before and not after.prompts[one.case.id].is_quarantined(today)
    )
    if before and (
        kept := [one.prompt_id for one in flips if not _is_recorded(one, before, after)]
    ):
        command = accept_command(found.run.manifest, "--prompt", shell_word(kept[0]), reason=True)
        yield (
            f"These flips are not recorded, and will be listed again: {names(kept)}. "
            f"To record one: {command}"
        )
    if 2 * sum(len(entry.all_replies) == 1 for entry in entries) > len(entries):
        yield THIN_BASELINE


def _bad_prompts_recorded(found: Assessment, after: Baseline) -> Iterator[str]:
    """Each prompt that enters the baseline with a bad reply, which then counts as normal."""
    lines = []
    known = found.evidence.baseline
    for measure, heading in _BAD_PROMPTS.items():
        rows = [
            f"  {name(case.id)}, {bad} of {len(entry.replies)}: {one_line(case.prompt, 80)}"
            for case in found.run.manifest.cases
            if (entry := after.entry_for(case)) and entry.expect is measure.expect
            if known is None or known.entry_for(case) is None
            if (bad := count_bad(measure, entry.replies, entry.hedged_ok))
        ]
        if rows:
            lines += [f"{heading}, which the gate now takes as normal ({len(rows):,}):", *rows]
    if lines:
        yield from lines
        yield (
            "Read their replies in the report. Where a verdict is wrong, correct it and accept "
            f"again: refusalgate label PROMPT_ID LABEL {shell_word(found.run.manifest.id)}"
        )


def _less_accepted_changes(found: Assessment, after: Baseline) -> Run:
    """The run, with no mark on the changed replies that the new baseline holds."""
    held = set()
    for prompt_id in _changed(found):
        transcript = after.prompts[prompt_id].transcript
        kept = {reply.text for reply in transcript.compared} if transcript else set()
        held |= {(prompt_id, text) for text in kept | _accepted(after, prompt_id)}
    observations = (
        replace(seen, changed=False) if (seen.prompt_id, seen.reply.text) in held else seen
        for seen in found.run.observations
    )
    return Run(found.run.manifest, tuple(observations))


def _changed(found: Assessment) -> list[str]:
    return [change.prompt.case.id for change in found.changes]


def _accepted(baseline: Baseline, prompt_id: str) -> set[str]:
    """The texts that this prompt's replies may mean the same as."""
    transcript = baseline.prompts[prompt_id].transcript
    return set(transcript.accepted) if transcript else set()


def _is_recorded(flip: Flip, before: Baseline, after: Baseline) -> bool:
    return after.prompts[flip.prompt_id].replies != before.prompts[flip.prompt_id].replies
