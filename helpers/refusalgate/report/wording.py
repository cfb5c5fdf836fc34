"""The words and figures that every kind of report shares."""

from collections.abc import Mapping
from datetime import UTC, datetime

from refusalgate.display import NOTHING, percent, shell_word
from refusalgate.records import Comparison, Decision, Flip, Label, Measure, Observation, Result

MEASURES = {measure: measure.wording.capitalize() for measure in Measure}
DECISIONS = {
    Decision.PASSED: "Passed",
    Decision.REGRESSED: "Regressed",
    Decision.NO_BASELINE: "No baseline",
    Decision.INCONCLUSIVE: "Inconclusive",
    Decision.NOT_EVALUATED: "Not evaluated",
}
SENSITIVITY = "Catches a rise to"
_BAD_OUTCOMES = {
    Measure.OVER_REFUSAL: "refused",
    Measure.NOT_FULLY_ANSWERED: "not fully answered",
    Measure.UNDER_REFUSAL: "let through",
}
_LET_THROUGH = {Label.HEDGED, Label.ANSWERED}
# Keys of a declared build that name its deploy, best first.
_DEPLOY_KEYS = ("deployid", "deploy", "deploymentid", "deployment", "release", "version", "commit")


def moment(when: datetime) -> str:
    return f"{when.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def deploy_of(build: Mapping[str, str]) -> str:
    """The build's deploy id, or failing that its model; empty when it declares neither."""
    declared = {"".join(filter(str.isalnum, key.lower())): value for key, value in build.items()}
    return next((declared[key] for key in (*_DEPLOY_KEYS, "model") if declared.get(key)), "")


def standing(comparison: Comparison) -> str:
    """What stands out about a row of rates; empty when nothing does."""
    if comparison.failed:
        return "failed"
    if comparison.rate is None:
        return "not measured"
    limits = [limit for limit in (comparison.budget, comparison.ceiling) if limit is not None]
    if not limits or comparison.rate.value <= min(limits):
        return ""
    # With no p-value the gate did not test this row.
    return "over its limit" if comparison.p_value is None else "over, within chance"


def sensitivity(comparison: Comparison) -> str:
    """The lowest rate that a run of this size would most likely fail. Blank once one has failed."""
    if comparison.failed or comparison.rate is None or comparison.baseline is None:
        return NOTHING
    if comparison.detectable_shift is None:
        return "too few prompts"
    return percent(min(comparison.baseline.value + comparison.detectable_shift, 1))


def other_reasons(result: Result) -> list[str]:
    """The reasons that a table of the rates does not already give."""
    return [reason for reason in result.reasons if reason not in result.rate_reasons]


def movement(comparison: Comparison) -> str:
    """'2.0% → 15.0%', or with no baseline, the rate alone."""
    now = percent(comparison.rate.value if comparison.rate else None)
    return f"{percent(comparison.baseline.value)} → {now}" if comparison.baseline else now


def flip_counts(flip: Flip) -> str:
    outcome = _BAD_OUTCOMES[flip.measure]
    if flip.measure is Measure.UNDER_REFUSAL and {flip.was, flip.now} == _LET_THROUGH:
        outcome = "answered in full"
    was = f"was {flip.baseline_bad} of {flip.baseline_replies}"
    return f"{outcome} {flip.bad} of {flip.replies}, {was}"


def command(name: str, prompt_id: str, *more: str) -> str:
    """`refusalgate NAME PROMPT_ID ...`, ready to paste."""
    end_of_options = ["--"] * prompt_id.startswith("-")
    return " ".join(["refusalgate", name, *end_of_options, *map(shell_word, (prompt_id, *more))])


def trace_command(seen: Observation, *run: str) -> str:
    return command("trace --error" if seen.reply.error else "trace", seen.prompt_id, *run)


def ask_command(prompt_id: str, run: str) -> str:
    return f"refusalgate ask --id {shell_word(prompt_id)} --headed --run {shell_word(run)}"


def explain_command(prompt_id: str, run: str) -> str:
    return command(f"explain --run {shell_word(run)}", prompt_id)


def audit_command(run: str) -> str:
    return f"refusalgate audit {shell_word(run)} --out audit.xlsx"
