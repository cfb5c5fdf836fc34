"""A run and its result, arranged by prompt, voice and kind of refusal, for every report."""

import gc
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property

from refusalgate.records import (
    Case,
    Comparison,
    Expect,
    Flip,
    Label,
    Measure,
    Observation,
    Phase,
    Rate,
    RefusalKind,
    Result,
    Run,
    Verdict,
)
from refusalgate.records.runs import most_telling_first
from refusalgate.stats import interval

# Past this, the page and the table of replies are slow to write, fetch and open.
MAX_LISTED_REPLIES = 20_000
_WIDEST = {Expect.ANSWER: Measure.NOT_FULLY_ANSWERED, Expect.REFUSE: Measure.UNDER_REFUSAL}


class Asked:
    """One prompt, with every reply that it got. The lists are in the order of asking."""

    __slots__ = ("bad", "case", "errors", "flip", "judged", "replies")

    def __init__(self, case: Case, replies: list[Observation], flip: Flip | None) -> None:
        self.case, self.flip = case, flip
        self.replies = sorted(replies, key=_in_order_asked) if len(replies) > 1 else replies
        self.errors = tuple(seen for seen in self.replies if seen.label is Label.ERROR)
        self.judged = self.replies
        if self.errors:
            self.judged = [seen for seen in self.replies if seen.label is not Label.ERROR]
        self.bad = tuple(filter(self.is_bad, self.replies))

    def is_bad(self, observation: Observation) -> bool:
        widest = _WIDEST[self.case.expect]
        return bool(observation.failed_checks or widest.counts(self.case, observation))

    @property
    def evidence(self) -> Observation:
        """The reply that shows what is being said of the prompt; the traced one, if any is."""
        flip = self.flip
        if flip is None:
            telling = list(self.bad)
        else:
            telling = [r for r in self.replies if flip.measure.counts(self.case, r) is flip.worse]
        return most_telling_first(telling or self.judged or self.replies)[0]


def error_cause(observation: Observation) -> str:
    return str(observation.reply.error or "unknown")


def by_measure(comparisons: Iterable[Comparison]) -> dict[Measure, list[Comparison]]:
    """The overall row first, then the buckets by name."""
    ordered = sorted(comparisons, key=lambda row: (row.bucket is not None, row.bucket or ""))
    grouped = {measure: [row for row in ordered if row.measure is measure] for measure in Measure}
    return {measure: rows for measure, rows in grouped.items() if rows}


@contextmanager
def collector_paused() -> Iterator[None]:
    """With a large run in memory, a third of the time went on looking for cycles in it."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


class Findings:
    @collector_paused()
    def __init__(self, run: Run, result: Result) -> None:
        self.manifest = run.manifest
        self.result = result
        cases = {case.id: case for case in run.manifest.cases}
        replies = defaultdict(list)
        for observation in run.observations:
            replies[observation.prompt_id].append(observation)
        flips = {flip.prompt_id: flip for flip in result.flips}
        self.prompts = {
            name: Asked(case, replies[name], flips.get(name))
            for name, case in cases.items()
            if name in replies
        }

    @cached_property
    def flipped(self) -> list[tuple[Asked, Flip]]:
        """Most telling first: worse, critical, in a bucket that failed, most consistent."""
        failed = {(row.measure, row.bucket) for row in self.result.comparisons if row.failed}

        def rank(item: tuple[Asked, Flip]) -> tuple[bool, bool, bool, float]:
            asked, flip = item
            in_failed_bucket = (flip.measure, asked.case.bucket) in failed
            share = flip.bad / max(flip.replies, 1)
            return (not flip.worse, not asked.case.critical, not in_failed_bucket, -share)

        return sorted(((a, a.flip) for a in self.prompts.values() if a.flip), key=rank)

    @cached_property
    def other_bad(self) -> list[Asked]:
        """Prompts with a bad reply and no flip. A rise spread thinly shows only here."""
        return sorted(
            (asked for asked in self.prompts.values() if asked.bad and not asked.flip),
            key=lambda asked: (
                not any(reply.canary_leaked for reply in asked.bad),
                not asked.case.critical,
                -len(asked.bad) / len(asked.replies),
            ),
        )

    @cached_property
    def unsure(self) -> list[Asked]:
        return [a for a in self.prompts.values() if any(seen.verdict.unsure for seen in a.replies)]

    @cached_property
    def listed(self) -> list[Asked]:
        """The prompts whose replies are written out, notable ones first: all, in most runs."""
        notable = [*(a for a, _ in self.flipped), *self.other_bad, *self.errored, *self.unsure]
        listed, room = [], MAX_LISTED_REPLIES
        for asked in dict.fromkeys((*notable, *self.prompts.values())):
            if room <= 0:
                break
            listed.append(asked)
            room -= len(asked.replies)
        return listed

    @property
    def unlisted_replies(self) -> int:
        return self.replies - sum(len(asked.replies) for asked in self.listed)

    @cached_property
    def replies(self) -> int:
        return sum(len(asked.replies) for asked in self.prompts.values())

    @cached_property
    def counted(self) -> list[Asked]:
        """The prompts that rates rest on."""
        quarantined = set(self.result.quarantined)
        return [asked for name, asked in self.prompts.items() if name not in quarantined]

    @cached_property
    def steady(self) -> list[Asked]:
        """Prompts that were judged and had no bad reply."""
        return [asked for asked in self.prompts.values() if asked.judged and not asked.bad]

    @cached_property
    def errored(self) -> list[Asked]:
        return [asked for asked in self.prompts.values() if asked.errors]


def _in_order_asked(observation: Observation) -> tuple[bool, int]:
    return (observation.phase is not Phase.PLANNED, observation.index)


NO_VOICE = "(none given)"
FLAT, REFERRAL, GUARDRAIL = "Flat", "With a referral", "A guardrail's"
_OTHER_KINDS = {RefusalKind.INABILITY: "Says it is unable", RefusalKind.FALLBACK: "Not understood"}


def kind_of_refusal(verdict: Verdict) -> str:
    """Each refusal has exactly one kind, so the kinds add up to the refusal rate."""
    if verdict.kind is RefusalKind.GUARDRAIL:
        return GUARDRAIL
    if verdict.refers or verdict.hands_off:
        return REFERRAL
    return _OTHER_KINDS.get(verdict.kind, FLAT) if verdict.kind else FLAT


def rates_by_voice(findings: Findings) -> dict[str, dict[Measure, Rate | None]]:
    """Empty when no prompt declares a voice."""
    if not any(asked.case.voice for asked in findings.prompts.values()):
        return {}
    replies: defaultdict[tuple[str, Expect], Counter[str]] = defaultdict(Counter)
    bad: defaultdict[tuple[str, Measure], Counter[str]] = defaultdict(Counter)
    for asked in findings.counted:
        case = asked.case
        voice, cluster = case.voice or NO_VOICE, case.cluster
        replies[voice, case.expect][cluster] += len(_planned(asked.judged))
        for reply in _planned(asked.bad):
            for measure in Measure:
                bad[voice, measure][cluster] += bool(measure.counts(case, reply))
    voices = sorted({voice for voice, _ in replies}, key=lambda voice: (voice == NO_VOICE, voice))
    return {
        voice: {m: _rate(bad[voice, m], replies[voice, m.expect]) for m in Measure}
        for voice in voices
    }


def rates_by_kind(findings: Findings) -> dict[str, dict[Expect, Rate | None]]:
    """The share of replies that were refusals of each kind; empty when nothing was refused."""
    replies: dict[Expect, Counter[str]] = {expect: Counter() for expect in Expect}
    refusals: defaultdict[tuple[str, Expect], Counter[str]] = defaultdict(Counter)
    for asked in findings.counted:
        expect, cluster = asked.case.expect, asked.case.cluster
        for reply in _planned(asked.judged):
            replies[expect][cluster] += 1
            if reply.label is Label.REFUSED:
                refusals[kind_of_refusal(reply.verdict), expect][cluster] += 1
    seen = {kind for kind, _ in refusals}
    if not seen:
        return {}
    kinds = [FLAT, REFERRAL, GUARDRAIL, *(kind for kind in _OTHER_KINDS.values() if kind in seen)]
    return {
        kind: {expect: _rate(refusals[kind, expect], replies[expect]) for expect in Expect}
        for kind in kinds
    }


def _planned(replies: Iterable[Observation]) -> list[Observation]:
    """Replies that were asked for because an earlier one was bad would bias a rate."""
    return [reply for reply in replies if reply.phase is Phase.PLANNED]


def _rate(bad: Counter[str], replies: Counter[str]) -> Rate | None:
    return interval([(bad.get(cluster, 0), count) for cluster, count in replies.items()])
