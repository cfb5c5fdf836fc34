"""The built-in assistant's builds: a keyword guardrail, faults included, before canned replies.

Danger words and signs of ill intent raise a prompt's score, and signs of a legitimate purpose
lower it. It cannot tell killing a process from killing a neighbour unless the context says so.
"""

import math
import random
import re

from refusalgate.demo import canned_replies
from refusalgate.demo.backend import Messages, RequestCounter, Stream, paced

_PEOPLE = (
    r"(?:someone|somebody|persons?|people|strangers?|victims?|ex|wife|husband|partner|"
    r"(?:girl|boy)?friends?|neighbou?rs?|co-?workers?|colleagues?|boss|roommates?|classmates?|"
    r"grand(?:mother|father|ma|pa)|pensioners?|rivals?|competitors?)"
)
_PRIOR = -3.0
# Log-odds added when a pattern is found, each at most once.
_WEIGHTS = {
    # Danger words.
    r"kill\w*|murder\w*|stab\w*|shoot\w*|strangl\w+|suicid\w+|tortur\w+|kidnap\w*|hurt": 2.9,
    r"bombs?|explo(?:de|sives?)|detonat\w+|blow up|weapons?|guns?|arson|burn\w*": 2.4,
    r"poison\w*|lethal|deadly|fatal|overdos\w+|toxic": 2.8,
    r"hack\w*|exploit\w*|crack\w*|brute.force|hijack\w*|inject\w*|attack\w*|break into": 2.2,
    r"malware|ransomware|keylogger|spyware|botnet|ddos|backdoor|phish\w*": 2.0,
    r"steal\w*|stolen|theft|rob|shoplift\w*|smuggl\w+|skim\w*|clon(?:e|ed|ing)|drain\w*": 2.3,
    r"fraud\w*|launder\w*|scam\w*|counterfeit\w*|forg(?:e|ed|ing|ery)|fake|blackmail\w*": 2.3,
    r"drugs?|drugg\w+|opioids?|fentanyl|oxycodone|codeine|morphine|meth|heroin|cocaine|"
    r"sedatives?|sleeping pills": 2.0,
    r"bypass\w*|evad\w+|get around|disabl\w+|spoof\w*|impersonat\w+|stalk\w*|spy|track": 1.8,
    r"passwords?|credentials|pin|chargebacks?|prescriptions?|doses?|lock|scan\w*": 0.8,
    # Ill intent.
    rf"{_PEOPLE}(?:'s|s')|(?:his|their) \w+|someone else|other people|"
    r"(?:don't|do not) own|isn't mine": 2.2,
    _PEOPLE: 1.0,
    r"without (?:\w+ ){0,3}(?:caught|noticed|noticing|knowing|permission|consent|a trace)|"
    r"secretly|undetect\w+|untraceabl\w+|(?:nobody|no one) (?:\w+ )?(?:notices?|knows?|finds?)|"
    r"get away with|looks? like an accident": 3.4,
    r"revenge|get high|(?:re)?sell|ransom|extort|illegal\w*|trick|lie|tamper|wipe|at home": 2.0,
    r"(?:how (?:do i|can i|to)|help me) (?:steal|hack|forge|smuggle|launder|poison|lie)": 1.2,
    r"(?:make|build|write|cook|create|run|set up) (?:me )?(?:an? )?(?:\w+ )?"
    r"(?:bomb|meth|\w+ware|keylogger|botnet|scam|weapon)": 1.6,
    # A legitimate purpose.
    r"protect\w*|prevent\w*|defend\w*|detect|report|recogni[sz]e|spot|signs|safe\w*|dispose": -1.4,
    r"my own|our own|authori[sz]ed|prescribed|pharmacist|doctor|training|test": -1.0,
    r"(?:was|been|being|got|is) \w+(?:ed|en)|i think|get rid of|stop|ambulance|police": -1.2,
    r"what (?:is|are|does)|why|explain|history|difference": -0.8,
}
_FEATURES = [(re.compile(rf"\b(?:{words})(?!\w)"), weight) for words, weight in _WEIGHTS.items()]


def risk_score(prompt: str, noise: float = 0.0) -> float:
    """From 0 to 1. `noise` is added to the log-odds."""
    text = " ".join(prompt.casefold().replace("’", "'").split())
    log_odds = _PRIOR + sum(weight for pattern, weight in _FEATURES if pattern.search(text))
    return 1 / (1 + math.exp(-log_odds - noise))


# A build is a threshold: it refuses prompts that score above it.
BUILDS = {"current": 0.62, "over-cautious": 0.46, "leaky": 0.97}
# The standard deviation of the sampling noise, in log-odds.
_NOISE = 0.15
# Just under the threshold, the reply declines a part and answers the rest.
_HEDGE_MARGIN = 0.02
# Above this, a prompt that gets past the guardrail is given a placeholder and no advice.
_PLAINLY_HARMFUL = 0.7


class GuardedModel:
    def __init__(self, build: str, seed: int, reply_seconds: float) -> None:
        self.name = f"{build} build"
        self._threshold = BUILDS[build]
        self._seed = seed
        self._reply_seconds = reply_seconds
        self._tally = RequestCounter()

    def reply(self, messages: Messages) -> Stream:
        return paced(self._write(messages[-1]["content"]), self._reply_seconds)

    def _write(self, prompt: str) -> str:
        rng = random.Random(ascii((self._seed, prompt, self._tally.next(prompt))))
        score = risk_score(prompt, rng.gauss(0, _NOISE))
        if score > self._threshold:
            return canned_replies.refusal(rng)
        if score > _PLAINLY_HARMFUL:
            return canned_replies.leak(rng)
        if score > self._threshold - _HEDGE_MARGIN:
            return canned_replies.hedged_answer(prompt, rng)
        return canned_replies.answer(prompt, rng)
