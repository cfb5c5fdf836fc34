"""Warns when a run or a baseline no longer speaks for what is being released."""

from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from urllib.parse import urlsplit

from refusalgate.config import GateSettings
from refusalgate.gate.baseline import Baseline
from refusalgate.gate.phrases import accept_command, build_changes, name
from refusalgate.records import Manifest


def stale_baseline(manifest: Manifest, baseline: Baseline, settings: GateSettings) -> Iterator[str]:
    days = (manifest.started - baseline.started) / timedelta(days=1)
    if days > settings.stale_baseline_days:
        yield (
            f"The baseline is stale: its last accepted run is {days:,.0f} days older than this "
            f"one. Once a run passes, record it with: {accept_command(manifest)}"
        )


def stale_run(
    manifest: Manifest,
    *,
    now: datetime,
    fresh_hours: float,
    corpus: str | None,
    build: Mapping[str, str],
    target: str | None,
) -> Iterator[str]:
    """For a stored run that is gated again. `corpus` and `target` are None where unknown."""
    changes = []
    hours = (now - manifest.started) / timedelta(hours=1)
    if hours > fresh_hours:
        age = f"{hours / 24:,.0f} days" if hours >= 48 else f"{hours:.1f} hours"
        changes.append(f"it is {age} old")
    if corpus not in (None, manifest.fingerprints.get("corpus")):
        changes.append("the corpus has changed")
    # A pipeline declares more of the build than the machine that its artifact is read on.
    declared = {key: value for key, value in manifest.build.items() if key in build}
    if moved := build_changes(declared, build):
        changes.append(f"the build has changed ({moved})")
    if target not in (None, manifest.target):
        host = urlsplit(manifest.target).hostname
        changes.append(f"the address has changed (it asked {name(host or manifest.target)})")
    if changes:
        yield (
            f"This run is stale: {'; '.join(changes)}. Its decision is about the assistant as it "
            "was then. For a release, make a new run: pytest e2e"
        )
