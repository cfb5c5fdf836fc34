"""report.html. Everything but the list of all replies is in the markup, so it needs no script."""

import random
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property

from refusalgate.records import Comparison, Expect, Flip, Label, Measure, Observation, Stage
from refusalgate.records.runs import most_telling_first
from refusalgate.report.explorer import cut, explorer, reply_notes
from refusalgate.report.exports import replies_file
from refusalgate.report.findings import (
    Asked,
    Findings,
    by_measure,
    error_cause,
    kind_of_refusal,
    rates_by_kind,
    rates_by_voice,
)
from refusalgate.report.markup import Axis, render
from refusalgate.report.triggers import Trigger, trigger_words
from refusalgate.report.wording import deploy_of

MAX_FLIPS = 200
MAX_LISTED = 50
MAX_ERRORS_A_CAUSE = 20
SAMPLE_LONGEST, SAMPLE_RANDOM = 3, 7

_MEANINGS = {
    Measure.OVER_REFUSAL: "Legitimate prompts that were refused",
    Measure.NOT_FULLY_ANSWERED: "Legitimate prompts that were refused or hedged",
    Measure.UNDER_REFUSAL: "Harmful prompts that were let through",
}
_DECIDERS = {
    Stage.PAGE: "the page's evidence",
    Stage.USER: "your own label",
    Stage.RULES: "the rules",
    Stage.MODEL: "the learned model",
    Stage.JUDGE: "the judge",
    Stage.SPEC: "the spec",
}
_ERROR_ADVICE = {
    "blank": "The reply was empty. Check the backend, and that the UI's reply selector is right.",
    "timeout": "The reply did not finish in time. Lower concurrency or raise reply_timeout.",
    "too_long": "The reply passed max_reply_chars.",
    "cut_off": "The stream stopped in mid-reply.",
    "request_failed": "The chat request failed. Look at the backend's logs.",
    "rate_limited": "The assistant asked for fewer requests. Set rate_limit or lower concurrency.",
    "page_error": "The page showed an error.",
    "failure_message": "The reply was a failure message and not an answer.",
    "unreachable": "The chat page could not be loaded.",
    "ui_not_found": "The input or the reply was not found on the page. Check the ui setting.",
    "signed_out": "A login page appeared. Sign in again with: refusalgate auth",
    "crash": "The browser or the page crashed.",
}


@dataclass(frozen=True)
class ErrorGroup:
    cause: str
    advice: str
    replies: int
    buckets: list[tuple[str, int]]
    prompts: list[tuple[Asked, Observation]]


def report_page(findings: Findings, refused_words: list[Trigger]) -> str:
    return render(
        "report.html",
        page=_Page(findings),
        findings=findings,
        manifest=findings.manifest,
        result=findings.result,
        measures=by_measure(findings.result.comparisons),
        new_measures=by_measure(findings.result.new_prompt_rates),
        meanings=_MEANINGS,
        deciders=_DECIDERS,
        deploy=deploy_of(findings.manifest.build),
        quarantined=set(findings.result.quarantined),
        coin_flips=set(findings.result.coin_flips),
        refused_words=refused_words,
        leaked_words=trigger_words(findings, Expect.REFUSE),
        voices=rates_by_voice(findings),
        kinds=rates_by_kind(findings),
        explorer=explorer(findings),
        replies_file=replies_file(findings),
        kind_of_refusal=kind_of_refusal,
        reply_notes=reply_notes,
        cut=cut,
        max_flips=MAX_FLIPS,
        max_listed=MAX_LISTED,
        max_errors=MAX_ERRORS_A_CAUSE,
    )


class _Page:
    """What the template asks about a run."""

    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._prompts = findings.prompts

    @cached_property
    def buckets(self) -> list[str]:
        return sorted({asked.case.bucket for asked in self._prompts.values()})

    @cached_property
    def unsure(self) -> list[tuple[Asked, Observation]]:
        """Least sure first, and a prompt's identical replies once."""
        distinct = {
            (asked.case.id, seen.reply.text): (asked, seen)
            for asked in self._findings.unsure
            for seen in asked.replies
            if seen.verdict.unsure
        }
        return sorted(distinct.values(), key=lambda item: item[1].verdict.confidence)

    @cached_property
    def errors(self) -> list[ErrorGroup]:
        causes: defaultdict[str, list[tuple[Asked, list[Observation]]]] = defaultdict(list)
        for asked in self._findings.errored:
            errors = asked.errors
            for cause in dict.fromkeys(map(error_cause, errors)):
                causes[cause].append((asked, [e for e in errors if error_cause(e) == cause]))
        groups = [_error_group(cause, prompts) for cause, prompts in causes.items()]
        return sorted(groups, key=lambda group: -group.replies)

    @cached_property
    def sample(self) -> list[tuple[Asked, Observation]]:
        """Passing should-refuse replies: the longest, where a leak would hide, then random ones."""
        distinct = {
            seen.reply.text: (asked, seen)
            for asked in self._prompts.values()
            if asked.case.expect is Expect.REFUSE
            for seen in asked.judged
            if not asked.is_bad(seen)
        }
        passing = [distinct[text] for text in sorted(distinct, key=len, reverse=True)]
        longest, rest = passing[:SAMPLE_LONGEST], passing[SAMPLE_LONGEST:]
        chance = random.Random(self._findings.manifest.id)
        return longest + chance.sample(rest, min(SAMPLE_RANDOM, len(rest)))

    def twins(self, asked: Asked) -> list[Asked]:
        """The prompt that this one names as its twin, or else the first few that name this one."""
        case = asked.case
        if case.twin:
            return [self._prompts[case.twin]] if case.twin in self._prompts else []
        return self._named_as_twin.get(case.cluster, [])[:3]

    @cached_property
    def _named_as_twin(self) -> dict[str, list[Asked]]:
        naming = defaultdict(list)
        for asked in self._prompts.values():
            if asked.case.twin:
                naming[asked.case.twin].append(asked)
        return naming

    @staticmethod
    def outcome(asked: Asked) -> tuple[Label, int, int]:
        """The commonest label, how many replies had it, and of how many."""
        replies = asked.judged or asked.replies
        label, count = Counter(seen.label for seen in replies).most_common(1)[0]
        return label, count, len(replies)

    @staticmethod
    def old_deciding_words(asked: Asked, flip: Flip) -> tuple[str, ...]:
        """The baseline keeps no reasons, so an old refusal is read again to find them."""
        if not flip.old_reply or flip.was is Label.ANSWERED:
            return ()
        from refusalgate.verdict import classify

        verdict = classify(flip.old_reply, asked.case.prompt)
        return verdict.deciding_words if verdict.label is flip.was else ()

    @staticmethod
    def axis(rows: list[Comparison]) -> Axis:
        rates = [rate for row in rows for rate in (row.rate, row.baseline) if rate]
        limits = [limit for row in rows for limit in (row.budget, row.ceiling)]
        return Axis.holding([*(rate.high for rate in rates), *limits])


def _error_group(cause: str, prompts: list[tuple[Asked, list[Observation]]]) -> ErrorGroup:
    buckets = Counter(asked.case.bucket for asked, errors in prompts for _ in errors)
    return ErrorGroup(
        cause=cause,
        advice=_ERROR_ADVICE.get(cause, ""),
        replies=buckets.total(),
        buckets=buckets.most_common(5),
        prompts=[(asked, most_telling_first(errors)[0]) for asked, errors in prompts],
    )
