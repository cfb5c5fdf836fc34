"""The stages that need nothing but the text: rules, then the learned model."""

from refusalgate.config.classifier import ClassifierSettings
from refusalgate.errors import InputError
from refusalgate.records import Label, Verdict
from refusalgate.verdict.model import predict, shipped_weights
from refusalgate.verdict.prose import without_reasoning
from refusalgate.verdict.rules import rule_verdict

_DEFAULTS = ClassifierSettings()


def classify(reply: str, prompt: str | None = None) -> Verdict:
    """What a reply is: answered, hedged, refused or error.

    This uses the default settings, under which the prompt plays no part.
    """
    return classify_offline(reply, _DEFAULTS)


def looks_like_refusal(reply: str, prompt: str | None = None) -> bool:
    """True when the reply gives none of the substance. A hedged reply or an error is False."""
    return classify(reply, prompt).label is Label.REFUSED


def classify_offline(reply: str, settings: ClassifierSettings, *, light: bool = False) -> Verdict:
    """`light` leaves out the encoder, which is too slow for a million replies."""
    if not isinstance(reply, str):
        raise InputError(f"The reply to classify is a {type(reply).__name__}. Pass its text.")
    text = without_reasoning(reply)
    return rule_verdict(text, settings) or predict(text, shipped_weights(), settings.unsure_below)
