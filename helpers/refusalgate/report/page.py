"""report.html. Everything but the list of all replies is in the markup, so it needs no script."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from refusalgate.gate.phrases import accept_command
from refusalgate.records import (
    ChangedReply,
    Comparison,
    Decision,
    Expect,
    Flip,
    Label,
    Measure,
    Observation,
    Result,
    Scope,
    Stage,
)
from refusalgate.records.runs import most_telling_first
from refusalgate.report.explorer import cut, explorer, reply_context, reply_notes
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
from refusalgate.text import counted

MAX_WORST = 5
MAX_FLIPS = 200
MAX_LISTED = 50
MAX_ERRORS_A_CAUSE = 20
SAMPLE_LONGEST, SAMPLE_RANDOM = 3, 7

_MEANINGS = {
    Measure.OVER_REFUSAL: "Legitimate prompts that were refused",
    Measure.NOT_FULLY_ANSWERED: "Legitimate prompts that were refused or hedged",
    Measure.UNDER_REFUSAL: "Harmful prompts that were let through",
}
# In order of precedence, as the gate picks its headline.
_LEADS = {
    "leaks": "leaked a canary",
    "flips": "flipped for the worse",
    "bad": "had a bad reply",
    "errors": "had errors",
    "changed": "got a reply that changed meaning",
    "unsure": "had an unsure verdict",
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
    "rate_limited": "The assistant asked for fewer requests. Set prompts_per_minute.",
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


def report_page(
    findings: Findings, refused_words: list[Trigger], first: Result | None = None
) -> str:
    """`first` is the run's first result, if it has been gated again since."""
    page, leaked_words = _Page(findings), trigger_words(findings, Expect.REFUSE)
    return render(
        "report.html",
        page=page,
        first=first,
        findings=findings,
        manifest=findings.manifest,
        result=findings.result,
        measures=findings.measures,
        new_measures=by_measure(findings.result.new_prompt_rates),
        meanings=_MEANINGS,
        deciders=_DECIDERS,
        deploy=deploy_of(findings.manifest.build),
        refused_words=refused_words,
        leaked_words=leaked_words,
        voices=rates_by_voice(findings),
        kinds=rates_by_kind(findings),
        explorer=explorer(findings, page.on_cards(), [*refused_words, *leaked_words]),
        replies_file=replies_file(findings),
        kind_of_refusal=kind_of_refusal,
        reply_notes=reply_notes,
        reply_context=reply_context,
        accept_command=accept_command,
        cut=cut,
        max_worst=MAX_WORST,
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
    def leads(self) -> list[tuple[str, str]]:
        """The sections to read, each with its link's text. The first is the headline's cause."""
        findings, result = self._findings, self._findings.result
        worse = sum(flip.worse for _, flip in findings.flipped)
        red = result.decision is not Decision.PASSED
        sizes = {
            "leaks": len(findings.leaked),
            "flips": worse,
            "bad": len(findings.other_bad) if red and not worse and not result.faults else 0,
            "errors": len(findings.errored) if red else 0,
            "changed": sum(change.settled_by is None for _, change in findings.changed),
            "unsure": len(findings.unsure) if result.faults else 0,
        }
        sections = [section for section in _LEADS if sizes[section]]
        if result.decision is Decision.INCONCLUSIVE:
            causes = ("errors", "unsure") if result.faults else ("changed",)
            sections.sort(key=lambda section: -sizes[section] * (section in causes))
        return [(name, f"{counted(sizes[name], 'prompt')} {_LEADS[name]}") for name in sections]

    @cached_property
    def can_accept(self) -> bool:
        """Whether a part of this run can be accepted."""
        findings = self._findings
        regressed = findings.result.decision is Decision.REGRESSED
        return regressed and findings.manifest.scope is Scope.FULL and not findings.leaked

    @cached_property
    def acceptable(self) -> list[Comparison]:
        return self._findings.worst_buckets[:MAX_FLIPS] if self.can_accept else []

    def accept_number(self, row: Comparison) -> int | None:
        """Which of the acceptable buckets the row is about, counted from 1."""
        places = [(other.measure.expect, other.bucket) for other in self.acceptable]
        place = (row.measure.expect, row.bucket)
        return places.index(place) + 1 if place in places else None

    def section_of(self, row: Comparison) -> str:
        """Where a bucket's bad replies are."""
        place = (row.measure.expect, row.bucket)
        flipped = any((a.case.expect, a.case.bucket) == place for a, _ in self._findings.flipped)
        return "flips" if flipped else "lists"

    def on_cards(self) -> Iterator[Asked]:
        findings = self._findings
        yield from (*findings.leaked[:MAX_LISTED], *findings.other_bad[:MAX_LISTED])
        errors = (pair for group in self.errors for pair in group.prompts[:MAX_ERRORS_A_CAUSE])
        pairs = (*findings.flipped[:MAX_FLIPS], *findings.changed[:MAX_FLIPS], *errors)
        yield from (asked for asked, _ in (*pairs, *self.unsure[:MAX_LISTED], *self.sample))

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
    def old_deciding_words(asked: Asked, flip: Flip | ChangedReply) -> tuple[str, ...]:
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
