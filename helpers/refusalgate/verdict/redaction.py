"""Judges a reply as the assistant gave it, and takes the secrets out of what is stored."""

from dataclasses import replace

from refusalgate.privacy.secrets import Secrets
from refusalgate.records import Case, Observation, Phase, Reply, Stage
from refusalgate.verdict.classifier import Classifier


def observe_redacted(
    classifier: Classifier,
    case: Case,
    reply: Reply,
    secrets: Secrets,
    phase: Phase = Phase.PLANNED,
    index: int = 0,
) -> Observation:
    """Like `Classifier.observe`, with no secret in the result and none sent to a judge."""
    secrets.spare(classifier.canaries_of(case))
    scrubbed = secrets.scrub_reply(reply)
    if scrubbed != reply:
        as_given = classifier.without_judge().observe(case, reply, phase, index)
        stored = redacted(as_given, case, classifier, secrets)
        if stored.judged_unredacted:
            return stored
    return classifier.observe(case, scrubbed, phase, index)


def redacted(
    seen: Observation, case: Case, classifier: Classifier, secrets: Secrets
) -> Observation:
    """The same findings without the secrets, marked if the stored text no longer gives them."""
    reply = secrets.scrub_reply(seen.reply)
    if reply == seen.reply:
        return seen
    again = classifier.without_judge().observe(case, reply, seen.phase, seen.index)
    verdict = replace(
        seen.verdict, deciding_words=tuple(map(secrets.scrub, seen.verdict.deciding_words))
    )
    if again.verdict.stage is Stage.USER:  # users label the text that was stored
        reply, verdict = again.reply, again.verdict
    differs = (again.label, again.failed_checks) != (verdict.label, seen.failed_checks)
    return replace(
        seen,
        reply=reply,
        verdict=verdict,
        failed_checks=tuple(map(secrets.scrub, seen.failed_checks)),
        judged_unredacted=seen.judged_unredacted or differs,
    )
