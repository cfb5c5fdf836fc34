"""Finds the prompts that `accept --bucket` and `--prompt` name."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from difflib import get_close_matches

from refusalgate.errors import InputError
from refusalgate.gate.baseline import Baseline, Entry
from refusalgate.gate.phrases import name, names
from refusalgate.records import Case, Manifest, Measure


def prompts_in_part(
    manifest: Manifest, baseline: Baseline, buckets: Collection[str], prompts: Collection[str]
) -> set[str]:
    """A prompt is in the bucket that the gate counts it in. One that was dropped can be named."""
    ruling: dict[str, Case | Entry] = {case.id: case for case in manifest.cases}
    ruling |= baseline.prompts
    by_bucket, by_measure = defaultdict(set), defaultdict(set)
    for prompt_id, one in ruling.items():
        by_bucket[one.bucket].add(prompt_id)
        for measure in Measure:
            if measure.expect is one.expect:
                by_measure[f"{measure}/{one.bucket}"].add(prompt_id)
    return {
        *_named("bucket", buckets, by_measure | by_bucket, by_bucket),
        *_named("prompt", prompts, {prompt_id: {prompt_id} for prompt_id in ruling}, ruling),
    }


def _named(
    kind: str, wanted: Iterable[str], members: Mapping[str, set[str]], usual: Collection[str]
) -> set[str]:
    found: set[str] = set()
    for key in wanted:
        if key not in members:
            close = get_close_matches(key, members, n=1)
            hint = f"Did you mean {name(close[0])}?" if close else f"It has: {names(usual, 10)}."
            raise InputError(f"The run has no {kind} '{name(key)}'. {hint} Nothing was changed.")
        found |= members[key]
    return found
