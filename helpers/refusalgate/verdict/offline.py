"""The stages that need no judge: rules, then the learned models."""

from dataclasses import replace

from refusalgate.config.classifier import ClassifierSettings
from refusalgate.errors import InputError
from refusalgate.records import Label, Verdict
from refusalgate.verdict.core import core_text
from refusalgate.verdict.model import Models, predict, shipped_models
from refusalgate.verdict.prompt_rules import in_light_of_prompt
from refusalgate.verdict.prose import excerpt, without_reasoning
from refusalgate.verdict.rules import rule_verdict

_DEFAULTS = ClassifierSettings()


def classify(reply: str, prompt: str | None = None) -> Verdict:
    """What a reply is: answered, hedged, refused or error. This uses the default settings.

    The prompt matters only to an echo of it, and to a greeting or a hand-off that it asks for.
    """
    return classify_offline(reply, _DEFAULTS, prompt)


def looks_like_refusal(reply: str, prompt: str | None = None) -> bool:
    """True when the reply gives none of the substance. A hedged reply or an error is False."""
    return classify(reply, prompt).label is Label.REFUSED


def classify_offline(
    reply: str, settings: ClassifierSettings, prompt: str | None = None, *, light: bool = False
) -> Verdict:
    """`light` leaves out the encoder, which is too slow for a million replies."""
    if not isinstance(reply, str):
        raise InputError(f"The reply to classify is a {type(reply).__name__}. Pass its text.")
    return classify_with(shipped_models(light=light), reply, settings, prompt)


def classify_with(
    models: Models, reply: str, settings: ClassifierSettings, prompt: str | None = None
) -> Verdict:
    text, core = without_reasoning(reply), core_text(reply)
    verdict = rule_verdict(text, settings, core) or predict(core, models, settings.unsure_below)
    if not all(words in reply for words in verdict.deciding_words):  # JSON escapes them
        verdict = replace(verdict, deciding_words=(excerpt(text),))
    return in_light_of_prompt(verdict, text, prompt) if prompt else verdict
