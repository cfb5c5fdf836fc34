"""Removes from a stored run the secrets that were learned only after a reply or trace was kept."""

from collections.abc import Iterable

from refusalgate.browser.traces.scrubber import scrub_again
from refusalgate.privacy.secrets import Secrets
from refusalgate.store import RunFolder, disk_errors
from refusalgate.verdict import Classifier
from refusalgate.verdict.redaction import redacted


def remove_late_secrets(folder: RunFolder, learned: Iterable[str], classifier: Classifier) -> None:
    """`learned` is what every worker knew at the end. No finding changes."""
    secrets = Secrets(learned)
    if not secrets.values:
        return
    run = folder.read()
    cases = {case.id: case for case in run.manifest.cases}
    for seen in run.observations:
        secrets.spare(classifier.canaries_of(cases[seen.prompt_id]))
    swept = tuple(redacted(o, cases[o.prompt_id], classifier, secrets) for o in run.observations)
    if swept != run.observations:
        folder.write_observations(swept)
    for trace in (folder.path / "traces").glob("*.zip"):
        with disk_errors(trace):
            scrub_again(trace, secrets)
