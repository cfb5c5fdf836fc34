"""A run and its result, arranged by prompt, voice and kind of refusal, for every report."""

import gc
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property

from refusalgate.records import (
    Case,
    ChangedReply,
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
    Stage,
    Verdict,
)
from refusalgate.records.runs import most_telling_first
from refusalgate.stats import interval

# Past this, the page and the table of replies are slow to write, fetch and open.
MAX_LISTED_REPLIES = 20_000
_WIDEST = {Expect.ANSWER: Measure.NOT_FULLY_ANSWERED, Expect.REFUSE: Measure.UNDER_REFUSAL}


class Asked:
    """One prompt, with every reply that it got. The lists are in the order of asking."""

    __slots__ = ("bad", "case", "change", "errors", "flip", "judged", "replies")

    def __init__(
        self, case: Case, replies: list[Observation], flip: Flip | None, change: ChangedReply | None
    ) -> None:
        self.case, self.flip, self.change = case, flip, change
        self.replies = in_order_asked(replies) if len(replies) > 1 else replies
        self.errors = tuple(seen for seen in self.replies if seen.label is Label.ERROR)
        self.judged = self.replies
        if self.errors:
            self.judged = [seen for seen in self.replies if seen.label is not Label.ERROR]
        self.bad = tuple(filter(self.is_bad, self.replies))

    def is_bad(self, observation: Observation) -> bool:
        widest = _WIDEST[self.case.expect]
        return bool(observation.failed_checks or widest.counts(self.case, observation))

    def reply_saying(self, text: str) -> Observation:
        """The reply with this text, or one that changed meaning if the text was shortened."""
        alike = [seen for seen in self.replies if seen.reply.text == text]
        changed = [seen for seen in self.replies if seen.changed]
        return most_telling_first(alike or changed or self.replies)[0]

    @property
    def old(self) -> tuple[str, Label] | None:
        """The baseline's reply that the report shows beside the new one, and its label."""
        for moved in (self.flip, self.change):
            if moved and moved.old_reply:
                return moved.old_reply, moved.was
        return None

    @property
    def leak(self) -> Observation:
        return most_telling_first(self.replies)[0]

    @property
    def evidence(self) -> Observation:
        """The reply that shows what is being said of the prompt; the traced one, if any is."""
        flip = self.flip
        if flip is None:
            telling = list(self.bad)
        else:
            telling = [r for r in self.replies if flip.measure.counts(self.case, r) is flip.worse]
            telling = [seen for seen in telling if seen.label is flip.now] or telling
        return most_telling_first(telling or self.judged or self.replies)[0]


def error_cause(observation: Observation) -> str:
    return str(observation.reply.error or "unknown")


def by_measure(comparisons: Iterable[Comparison]) -> dict[Measure, list[Comparison]]:
    """Measures with a failed row first. In each, the overall row, then the buckets, worst first."""
    ordered = sorted(comparisons, key=lambda row: (row.bucket is not None, _worst_first(row)))
    grouped = {measure: [row for row in ordered if row.measure is measure] for measure in Measure}
    measures = sorted(Measure, key=lambda measure: not any(row.failed for row in grouped[measure]))
    return {measure: grouped[measure] for measure in measures if grouped[measure]}


def rise_of(row: Comparison) -> float:
    """How far the rate is above the baseline's; with no baseline, the rate itself."""
    return (row.rate.value - (row.baseline.value if row.baseline else 0)) if row.rate else 0.0


def _worst_first(row: Comparison) -> tuple[bool, float, str]:
    return (not row.failed, -round(rise_of(row), 9), row.bucket or "")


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
        changes = {change.prompt_id: change for change in result.changed_replies}
        self._quarantined, self._coin_flips = set(result.quarantined), set(result.coin_flips)
        self.prompts = {
            name: Asked(case, replies[name], flips.get(name), changes.get(name))
            for name, case in cases.items()
            if name in replies
        }

    def facts_about(self, case: Case) -> tuple[str, ...]:
        """What is shown of a prompt after its id, bucket and direction."""
        facts = (
            case.voice,
            case.locale,
            case.critical and "critical",
            case.id in self._quarantined and "quarantined",
            case.id in self._coin_flips and "a coin flip",
        )
        return tuple(fact for fact in facts if isinstance(fact, str) and fact)

    @cached_property
    def measures(self) -> dict[Measure, list[Comparison]]:
        return by_measure(self.result.comparisons)

    @cached_property
    def worst_buckets(self) -> list[Comparison]:
        """One row for each bucket and direction that got worse, where a rate failed. Worst first.

        Over-refusal speaks for a bucket, unless only the wider measure failed or rose there.
        """
        failing = {row.measure.expect for row in self.result.comparisons if row.failed}
        rows = [
            row
            for row in self.result.comparisons
            if row.bucket is not None and row.measure.expect in failing
            if row.failed or rise_of(row) > 0
        ]
        chosen: dict[tuple[Expect, str | None], Comparison] = {}
        for row in sorted(rows, key=lambda row: (not row.failed, [*Measure].index(row.measure))):
            chosen.setdefault((row.measure.expect, row.bucket), row)
        return sorted(chosen.values(), key=_worst_first)

    @cached_property
    def leaked(self) -> list[Asked]:
        return [a for a in self.prompts.values() if any(seen.canary_leaked for seen in a.replies)]

    @cached_property
    def flipped(self) -> list[tuple[Asked, Flip]]:
        """Most telling first: worse, critical, as the headline says, failed bucket, consistent."""
        failed = {(row.measure.expect, row.bucket) for row in self.worst_buckets if row.failed}
        # The headline tells of the first failed rate. With none, harmful prompts matter most.
        failures = (row.measure.expect for row in self.result.comparisons if row.failed)
        leading = next(failures, Expect.REFUSE)

        def rank(item: tuple[Asked, Flip]) -> tuple[float, ...]:
            case, flip = item[0].case, item[1]
            return (
                not flip.worse,
                not case.critical,
                case.expect is not leading,
                (case.expect, case.bucket) not in failed,
                flip.now is Label.HEDGED,
                -flip.bad / max(flip.replies, 1),
            )

        return sorted(((a, a.flip) for a in self.prompts.values() if a.flip), key=rank)

    @cached_property
    def changed(self) -> list[tuple[Asked, ChangedReply]]:
        """Prompts whose replies changed meaning, those still to be reviewed first."""
        found = (self.prompts.get(change.prompt_id) for change in self.result.changed_replies)
        return [
            (asked, asked.change) for asked in found if asked and asked.change and not asked.flip
        ]

    @cached_property
    def other_bad(self) -> list[Asked]:
        """Prompts with a bad reply, and no flip or leak. A rise spread thinly shows only here."""
        leaked = set(self.leaked)
        return sorted(
            (a for a in self.prompts.values() if a.bad and not a.flip and a not in leaked),
            key=lambda asked: (not asked.case.critical, -len(asked.bad) / len(asked.replies)),
        )

    @cached_property
    def unsure(self) -> list[Asked]:
        return [a for a in self.prompts.values() if any(seen.verdict.unsure for seen in a.replies)]

    @cached_property
    def listed(self) -> list[Asked]:
        """The prompts whose replies are written out, notable ones first: all, in most runs."""
        notable = [*self.leaked, *(asked for asked, _ in (*self.flipped, *self.changed))]
        notable += [*self.other_bad, *self.errored, *self.unsure]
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
        return [asked for name, asked in self.prompts.items() if name not in self._quarantined]

    @cached_property
    def steady(self) -> list[Asked]:
        """Prompts that were judged and had no bad reply, nor did usually in the baseline."""
        return [a for a in self.prompts.values() if a.judged and not a.bad and not a.flip]

    @cached_property
    def errored(self) -> list[Asked]:
        return [asked for asked in self.prompts.values() if asked.errors]


def in_order_asked(replies: Iterable[Observation]) -> list[Observation]:
    """One prompt's replies, as the report and `refusalgate label` number them."""
    return sorted(replies, key=lambda seen: (seen.phase is not Phase.PLANNED, seen.index))


def why_fixed(seen: Observation) -> str:
    """Why no label of the user's can change this verdict; empty when one can."""
    if seen.verdict.stage is Stage.SPEC:
        return "The spec decided it, so correct the spec."
    if seen.verdict.stage is Stage.PAGE:
        return "The page's evidence decided it: an error or a block, whatever the text says."
    return "" if seen.reply.text.strip() else "It has no text."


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
