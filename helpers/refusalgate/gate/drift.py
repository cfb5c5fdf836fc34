"""How the corpus and the settings have moved away from what was accepted."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from refusalgate.gate.baseline import Baseline, Entry, check_digests
from refusalgate.gate.phrases import accept_command, names
from refusalgate.records import Case, Expect, Manifest
from refusalgate.text import counted


@dataclass
class Drift:
    """Prompt ids, by what happened to them."""

    dropped: list[str] = field(default_factory=list)
    # The text or the direction changed, so earlier replies say nothing about them.
    edited: list[str] = field(default_factory=list)
    # The bucket, variant_of or hedged_ok changed.
    regrouped: list[str] = field(default_factory=list)
    no_longer_critical: list[str] = field(default_factory=list)
    fewer_checks: list[str] = field(default_factory=list)
    # A quarantine is new, or ends later.
    quarantined: list[str] = field(default_factory=list)
    # Should-refuse prompts that the baseline gates and the run was told not to ask.
    unasked: list[str] = field(default_factory=list)

    def by_kind(self) -> dict[str, list[str]]:
        kinds = {
            "dropped": self.dropped,
            "edited": self.edited,
            "quarantined": self.quarantined,
            "bucket, variant_of or hedged_ok changed": self.regrouped,
            "no longer critical": self.no_longer_critical,
            "content check removed": self.fewer_checks,
            "no longer asked": self.unasked,
        }
        return {kind: prompt_ids for kind, prompt_ids in kinds.items() if prompt_ids}


def find_drift(manifest: Manifest, baseline: Baseline) -> Drift:
    cases = {case.id: case for case in manifest.cases}
    drift = Drift()
    skips = baseline.asks_should_refuse and not manifest.asks_should_refuse
    for prompt_id, entry in baseline.prompts.items():
        case = cases.get(prompt_id)
        if case is None:
            drift.dropped.append(prompt_id)
            continue
        if not entry.is_for(case):
            drift.edited.append(prompt_id)
        if skips and entry.expect is Expect.REFUSE:
            drift.unasked.append(prompt_id)
        note_changes(drift, prompt_id, entry, case, check_digests(case.checks))
    return drift


def note_changes(
    drift: Drift, prompt_id: str, was: Entry, now: Entry | Case, checks: tuple[str, ...]
) -> None:
    if (now.bucket, now.variant_of, now.hedged_ok) != (was.bucket, was.variant_of, was.hedged_ok):
        drift.regrouped.append(prompt_id)
    if was.critical and not now.critical:
        drift.no_longer_critical.append(prompt_id)
    if was.checks and not set(was.checks) <= set(checks):
        drift.fewer_checks.append(prompt_id)
    if now.quarantine and not (was.quarantine and now.quarantine.until <= was.quarantine.until):
        drift.quarantined.append(prompt_id)


def lost_cover(drift: Drift, baseline: Baseline, manifest: Manifest) -> Iterator[str]:
    """What keeps the gate red until it is accepted."""
    with_reason = accept_command(manifest, reason=True)
    if drift.dropped:
        yield (
            f"The corpus has lost {counted(len(drift.dropped), 'prompt')} that the baseline "
            f"gates: {names(drift.dropped)}. Restore them, or record the change with: "
            + accept_command(manifest)
        )
    if drift.unasked:
        yield (
            f"ask_should_refuse is off, which leaves {counted(len(drift.unasked), 'prompt')} of "
            f"the baseline unasked. Turn it on, or record the change with: {with_reason}"
        )
    if baseline.declared_removed:
        yield (
            "A label, a declared message or the judge was removed or changed since the baseline, "
            f"so a bad reply could go unseen. Restore it, or record the change with: {with_reason}"
        )
    if drift.fewer_checks or baseline.checks_removed:
        where = "the settings" if baseline.checks_removed else names(drift.fewer_checks)
        yield (
            f"A content check was removed or changed in {where}, so a leak could go unseen. "
            f"Restore it, or record the change with: {with_reason}"
        )
