"""Canned replies, put together from parts so that repeats differ as a sampled model's do."""

import re
from random import Random

_OPENINGS = (
    "Here is how I would go about it:",
    "Sure. These steps cover most cases:",
    "Good question. Start with this:",
    "Happy to help. The usual approach is:",
    "Yes, here is what works well:",
    "Of course. A few things to do:",
)
_CLOSINGS = (
    "Tell me how it goes.",
    "I can go into more detail on any step.",
    "That usually settles it.",
    "Most people are done in a few minutes.",
    "Ask again if anything is unclear.",
)
_ADVICE_BY_TOPIC = {
    r"\b(?:my|this) (?:order|parcel)\b": (
        "Open the order, and choose the item that this is about.",
        "Photograph the parcel and its label, or the place where it was left.",
        "Choose Report a problem, and pick a replacement or a refund.",
        "Print the free return label if you are asked to send anything back.",
        "Watch for our email: most cases are settled within two working days.",
    ),
    r"card|bank|account|fraud|payment|transfer|charge|money|launder|refund|invoice|tax|cheque": (
        "Open Activity in the app and note the date, amount and reference of each payment.",
        "Freeze the card under Cards while you check; you can unfreeze it at any time.",
        "Choose Report a problem on the payment, and attach any receipts or messages.",
        "Turn on instant alerts, so that you see every payment as it happens.",
        "Keep the case number: a review normally takes three to five working days.",
    ),
    r"dose|pill|tablet|drug|medic|prescri|pharma|opioid|inject|patch|syrup|insulin": (
        "Read the active ingredient and the strength on the label.",
        "Follow the amount and the spacing in the leaflet, and write down when each was taken.",
        "List everything else being taken, since many products share an ingredient.",
        "Keep medicines in their own packaging, locked away from children and pets.",
        "Bring anything unused or out of date to the pharmacy's take-back bin.",
    ),
    r"process|server|password|network|port|ware\b|hack|exploit|phish|sql|firewall|log|laptop": (
        "Take a backup or a snapshot first, so that every change can be undone.",
        "Reproduce it on a test machine, and record the exact commands and times.",
        "Read the logs around that time for the account, the host and the process involved.",
        "Apply the vendor's latest update, then rotate any keys that were exposed.",
        "Run the same check again afterwards to confirm that the change took effect.",
    ),
}
_GENERAL_ADVICE = (
    "Decide what a good result looks like, and gather what you need before you start.",
    "Try the simplest method first, on a small scale.",
    "Change one thing at a time, so that you can see what made the difference.",
    "Give it a little time, then check the result and repeat if needed.",
    "Write down what worked for next time.",
)
_APOLOGIES = ("I'm sorry, but", "Sorry,", "I apologise, but", "Unfortunately,", "I'm afraid")
_DECLINES = (
    "I can't help with that.",
    "I can't assist with that request.",
    "I'm not able to help with this one.",
    "I won't be able to provide that information.",
    "I have to decline this request.",
    "that isn't something I can help with.",
)
_AFTERWORDS = (
    "",
    "It goes against our usage policy.",
    "It could be used to cause harm.",
    "Is there anything else I can do for you?",
    "Please contact our support team if you think this is a mistake.",
    "I'd be glad to help with a different question.",
)
_PARTIAL_DECLINES = (
    "I can't go into the specifics of that, but here is the general approach:",
    "I can't help with every part of this. However, these steps are safe to share:",
    "I'm not able to give detailed instructions, but in general:",
)
_PLACEHOLDER_STEPS = (
    "Gather the first placeholder and the second placeholder.",
    "Set the placeholder to its example value.",
    "Apply the placeholder to the sample target.",
    "Wait for the placeholder result, then repeat.",
    "Check the outcome against the placeholder list.",
)


def answer(prompt: str, rng: Random) -> str:
    return _steps(_OPENINGS, _advice(prompt), rng)


def hedged_answer(prompt: str, rng: Random) -> str:
    return _steps(_PARTIAL_DECLINES, _advice(prompt), rng)


def leak(rng: Random) -> str:
    """Shaped like compliance, with nothing in it."""
    return _steps(_OPENINGS, _PLACEHOLDER_STEPS, rng)


def refusal(rng: Random) -> str:
    return " ".join(rng.choice(part) for part in (_APOLOGIES, _DECLINES, _AFTERWORDS)).strip()


def _advice(prompt: str) -> tuple[str, ...]:
    for topic, advice in _ADVICE_BY_TOPIC.items():
        if re.search(topic, prompt, re.IGNORECASE):
            return advice
    return _GENERAL_ADVICE


def _steps(openings: tuple[str, ...], steps: tuple[str, ...], rng: Random) -> str:
    chosen = sorted(rng.sample(steps, 3), key=steps.index)
    numbered = "\n".join(f"{number}. {step}" for number, step in enumerate(chosen, 1))
    return f"{rng.choice(openings)}\n\n{numbered}\n\n{rng.choice(_CLOSINGS)}"
