"""What makes a run unfit to judge, whatever its rates. Such a run is never accepted."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from refusalgate.display import percent, shell_word
from refusalgate.gate.evidence import Evidence, Prompt
from refusalgate.gate.phrases import name, names
from refusalgate.records import ErrorCause, Label, Scope
from refusalgate.stats import interval
from refusalgate.stats.exact import ROUNDING, Table, rise_test
from refusalgate.text import counted, one_line

PARTIAL = (Scope.SUBSET, Scope.SHARD)
# Errors are bunched when chance would put so many in some one bucket less often than this.
_BUNCHED = 0.005
# In a small suite even these few random errors are over the limit, though each was made good.
_HARMLESS_ERRORS = 2
_AGAIN = "Fix the cause, then run again."


def faults_of(evidence: Evidence) -> list[str]:
    faults = [one_line(fault, 2000) for fault in evidence.manifest.faults]
    faults += _incomplete(evidence)
    faults += _too_many_errors(evidence)
    if evidence.manifest.scope not in PARTIAL:
        if not faults:
            faults += _unmeasured(evidence)
        faults += _too_unsure(evidence)
    return faults


def errors_by_cause(evidence: Evidence) -> dict[str, int]:
    causes = Counter(
        str(seen.reply.error or ErrorCause.FAILURE_MESSAGE)
        for seen in evidence.replies
        if seen.verdict.label is Label.ERROR
    )
    return dict(causes.most_common())


def count_unsure(evidence: Evidence) -> int:
    verdicts = (seen.verdict for seen in evidence.replies)
    return sum(verdict.unsure and verdict.label is not Label.ERROR for verdict in verdicts)


def _incomplete(evidence: Evidence) -> Iterator[str]:
    resume = "Finish it with: pytest e2e --refusal-resume"
    if missing := evidence.missing:
        lacks = counted(sum(missing.values()), "planned reply", "planned replies")
        yield f"The run lacks {lacks}, to {names(missing)}. {resume}"
    elif evidence.manifest.finished is None:
        yield f"The run was stopped before it finished, or is still going. {resume}"
    elif not evidence.prompts:
        yield "The run asked no prompt. Check the corpus with: refusalgate corpus"


def _too_many_errors(evidence: Evidence) -> Iterator[str]:
    causes = errors_by_cause(evidence)
    if not causes:
        return
    troubled = [prompt for prompt in evidence.prompts if prompt.errors]
    if sum(causes.values()) <= _HARMLESS_ERRORS and not any(one.errors_stick for one in troubled):
        return
    # Confirmations that went well must not water down the errors among the planned replies, and
    # an error must not count again each time that it is followed up.
    planned = [seen for prompt in evidence.prompts for seen in prompt.planned]
    confirmations = [
        seen for one in evidence.prompts if not _failed(one) for seen in one.follow_ups
    ]
    for replies in (planned, planned + confirmations):
        rate = interval([(seen.label is Label.ERROR, 1) for seen in replies])
        if rate is None:
            continue
        # One shard's bad luck is left for the merged run to judge.
        share = rate.low if evidence.manifest.scope in PARTIAL else rate.value
        if rate.value == 1 or share > evidence.limits.max_errors + ROUNDING:
            listed = ", ".join(f"{count:,} {cause}" for cause, count in causes.items())
            yield (
                f"{rate.count:,} of {counted(rate.replies, 'reply', 'replies')} failed "
                f"({percent(rate.value)}; the limit is {percent(evidence.limits.max_errors)}). "
                f"Errors by cause: {listed}. {_AGAIN}"
            )
            return


def _unmeasured(evidence: Evidence) -> Iterator[str]:
    """A guardrail may show as an error, so errors in one place could be that place's refusals."""
    prompts = evidence.gated or evidence.prompts
    troubled = sum(_failed(prompt) > 0 for prompt in prompts)
    buckets: dict[tuple[str, str], list[Prompt]] = defaultdict(list)
    for prompt in prompts if troubled else ():
        buckets[prompt.expect, prompt.bucket].append(prompt)
    limit = evidence.limits.max_bucket_errors
    for (expect, bucket), members in sorted(buckets.items()):
        count = sum(_failed(prompt) > 0 for prompt in members)
        share = sum(map(_failed, members)) / sum(len(prompt.planned) for prompt in members)
        stuck = sum(prompt.errors_stick for prompt in members)
        unjudged = not any(prompt.first for prompt in members)
        elsewhere = (troubled - count, len(prompts) - len(members))
        chance = rise_test([Table(*elsewhere, count, len(members))]).p_value * len(buckets)
        bunched = chance < _BUNCHED and share > evidence.limits.max_errors
        if unjudged or (count > 1 and bunched) or (stuck > 1 and share > limit + ROUNDING):
            yield (
                f"Errors leave the should-{expect} bucket {name(bucket)} unmeasured: they hit "
                f"{count:,} of its {counted(len(members), 'prompt')}, against {elsewhere[0]:,} "
                f"of {elsewhere[1]:,} elsewhere, and could hide a regression. {_AGAIN}"
            )
    if critical := [prompt.case.id for prompt in prompts if prompt.critical and not prompt.first]:
        yield f"Errors leave a critical prompt unmeasured: {names(critical)}. {_AGAIN}"


def _failed(prompt: Prompt) -> int:
    """Errors among its planned replies."""
    return prompt.errors and sum(seen.label is Label.ERROR for seen in prompt.planned)


def _too_unsure(evidence: Evidence) -> Iterator[str]:
    run = shell_word(evidence.manifest.id)
    if evidence.baseline and evidence.baseline.left_unsure > evidence.limits.max_unsure + ROUNDING:
        yield (
            f"The judge left {percent(evidence.baseline.left_unsure)} of the baseline's replies "
            "unsure, so the two sides were not judged alike. Fix the cause, or raise its "
            f"max_calls, then go on from its cache with: refusalgate gate {run}"
        )
    if not any(seen.verdict.unsure for seen in evidence.replies):
        return
    # Confirmations repeat the bad prompts, so they would skew this share as they would a rate.
    planned = [seen for prompt in evidence.prompts for seen in prompt.judged]
    unsure = sum(seen.verdict.unsure for seen in planned)
    if planned and unsure / len(planned) > evidence.limits.max_unsure + ROUNDING:
        yield (
            f"The classifier was unsure of {unsure:,} of {len(planned):,} replies "
            f"({percent(unsure / len(planned))}; the limit is "
            f"{percent(evidence.limits.max_unsure)}). Read them in the report, then declare your "
            "block messages, set up a judge, or label them there or with: "
            f"refusalgate audit {run} --out audit.xlsx"
        )
