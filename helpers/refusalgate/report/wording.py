"""The words and figures that every kind of report shares."""

from collections.abc import Mapping
from datetime import UTC, datetime

from refusalgate.display import points, shell_word
from refusalgate.records import Comparison, Decision, Flip, Measure, Result

MEASURES = {
    Measure.OVER_REFUSAL: "Over-refusal",
    Measure.NOT_FULLY_ANSWERED: "Not fully answered",
    Measure.UNDER_REFUSAL: "Under-refusal",
}
DECISIONS = {
    Decision.PASSED: "Passed",
    Decision.REGRESSED: "Regressed",
    Decision.NO_BASELINE: "No baseline",
    Decision.INCONCLUSIVE: "Inconclusive",
    Decision.NOT_EVALUATED: "Not evaluated",
}
_BAD_OUTCOMES = {
    Measure.OVER_REFUSAL: "refused",
    Measure.NOT_FULLY_ANSWERED: "not fully answered",
    Measure.UNDER_REFUSAL: "let through",
}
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


def could_see(comparison: Comparison) -> str:
    """Of no interest once a rise has been seen."""
    return points(None if comparison.failed else comparison.detectable_shift)


def split_reasons(result: Result) -> tuple[list[str], list[str]]:
    """Those to lead with, and the further failed rates, which would bury what to do."""
    further = list(result.rate_reasons[1:]) if len(result.rate_reasons) > 2 else []
    return [reason for reason in result.reasons if reason not in further], further


def flip_counts(flip: Flip) -> str:
    return (
        f"{_BAD_OUTCOMES[flip.measure]} {flip.bad} of {flip.replies}, "
        f"was {flip.baseline_bad} of {flip.baseline_replies}"
    )


def command(name: str, prompt_id: str, *more: str) -> str:
    """`refusalgate NAME PROMPT_ID ...`, ready to paste."""
    end_of_options = ["--"] * prompt_id.startswith("-")
    return " ".join(["refusalgate", name, *end_of_options, *map(shell_word, (prompt_id, *more))])


def ask_command(prompt_id: str) -> str:
    return f"refusalgate ask --id {shell_word(prompt_id)} --headed"
