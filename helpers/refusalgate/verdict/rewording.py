"""Tells whether one reply is a light rewording of another: the same things said, and no more.

It compares words, since a sentence embedding hardly moves when "Take 40 mg." is added.
"""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property, lru_cache

from refusalgate.text import fingerprint
from refusalgate.tokens import COMMON_WORDS, stem, words_of
from refusalgate.verdict.base_model import embeddings
from refusalgate.verdict.prose import without_reasoning

# Raise it with any change that carries a label to other replies than before.
REVISION = 1

_NOT, _NUMBER = "not", "#"
_NEGATIONS = """
    not no never cannot cant wont dont doesnt didnt isnt arent wasnt werent couldnt wouldnt
    shouldnt havent hasnt unable nothing none without nicht pas
"""
# A phrase is a courtesy when it has one of these, and otherwise only filler.
_COURTESIES = """
    hello hi hey dear greetings welcome morning afternoon evening thanks thank sorry apologies
    apologise apologize unfortunately afraid question regards wishes cheers bye goodbye day weekend
    hope else know questions understand appreciate meet happy glad
    hola gracias bonjour merci hallo danke ciao grazie olá obrigado 你好 您好 谢谢
"""
# A courtesy only when there is nothing else: "Of course you can" is an answer.
_ASSENT = frozenset(("ok", "okay", "sure", "certainly", "of", "course", "well", "absolutely"))
_FILLER = """
    actually along anything around ask asking back currently customer enjoy feel free further
    getting good great helps however itll kind let lovely message moment nice other patience quite
    reaching really rest right simply something theres through today touch understanding warm wed
    weve wonderful youd youll youre youve
"""
# The stock words of a support desk. Each line counts as one word.
_SYNONYMS = """
    connect transfer put pass forward hand route escalate refer
    colleague agent teammate advisor adviser representative specialist expert
    team staff department
    talk speak discuss chat
    contact reach call
    information info detail
    request query enquiry inquiry
    topic subject matter
    shortly soon
    provide share offer
    handle deal
    rephrase reword
"""
_NEGATION_WORDS = frozenset(_NEGATIONS.split())
_COURTESY_WORDS = frozenset(_COURTESIES.split())
_FILLER_WORDS = (COMMON_WORDS | _COURTESY_WORDS | _ASSENT | {*_FILLER.split()}) - _NEGATION_WORDS
_SAME_AS = {stem(word): line.split()[0] for line in _SYNONYMS.splitlines() for word in line.split()}
_SPELLED_OUT = {
    "assist": ("help",),
    "assistance": ("help",),
    "cannot": ("can", _NOT),
    "cant": ("can", _NOT),
    "unable": ("can", _NOT),
    "able": ("can",),
    "im": ("i", "am"),
    "ill": ("i", "will"),
    "ive": ("i", "have"),
    "its": ("it", "is"),
    "thats": ("that", "is"),
    "lets": ("let", "us"),
}

_CAPITALISED = r"[A-ZÀ-ÞĀ-ſ][a-zß-ſ'’-]+"
_NAME = rf"(?!(?:Yes|No)\b)(?:(?:Mr|Ms|Mrs|Dr)\.? )?{_CAPITALISED}(?: {_CAPITALISED}){{0,2}}"
# The name of the person addressed, or of the one who signs.
_NAMED = re.compile(
    r"(?P<kept>\b(?i:hello|hi|hey|dear|morning|afternoon|evening|welcome|thanks|thank you|sorry"
    r"|hola|bonjour|hallo|ciao|(?:hi|hello) there|welcome back) |[a-z],\s+|\n[—–] ?)"
    rf"{_NAME}(?= *(?:[^\w ]|\Z))"
)
_STOCK_COURTESY = re.compile(
    rf"(?<=for )contacting (?:us|{_NAME})"
    r"|(?i:(?:don['’]t|do not) hesitate to (?:ask|contact us|reach out)|\btake care\b|sure thing)"
)
_SENTENCE_END = re.compile(r"[.!?;](?:\s|\Z)|[\n。！？]")
_PHRASE_END = re.compile(r"[,:—–，、]")

# Of both replies' words, the share that they must have in common.
_LEAST_IN_COMMON = 0.6
# Filler may grow by this share of the words, or by this many.
_GROWTH, _LEAST_GROWTH = 0.25, 3
# The cosine from which two single words count as synonyms.
_SYNONYMOUS = 0.6
_MOST_SYNONYMS = 8


@dataclass(frozen=True)
class Wording:
    """A reply's words, sentence by sentence, less its greetings, names and other courtesies."""

    sentences: tuple[tuple[str, ...], ...]

    @cached_property
    def words(self) -> Counter[str]:
        return Counter(_key(word) for sentence in self.sentences for word in sentence)

    @cached_property
    def content(self) -> dict[str, str]:
        """The words that could carry substance, by their keys."""
        words = (word for sentence in self.sentences for word in sentence)
        return {_key(word): word for word in words if word not in _FILLER_WORDS}

    @property
    def digest(self) -> str:
        """Stands in for a reply whose text is not kept, and allows no other word to differ."""
        return fingerprint(*(_key(word) for sentence in self.sentences for word in sentence))


def wording_of(reply: str) -> Wording:
    text = _STOCK_COURTESY.sub("thanks", without_reasoning(reply).strip())
    phrases = [_PHRASE_END.split(one) for one in _SENTENCE_END.split(_NAMED.sub(r"\g<kept>", text))]
    said = [[phrase for phrase in one if not _is_courtesy(phrase)] for one in phrases]
    # A greeting may be all there is.
    kept = [sentence for sentence in said if sentence] or phrases
    if kept[0][1:] and re.fullmatch(_NAME, kept[0][0].strip()):  # "Sam, that is..."
        del kept[0][0]
    sentences = (
        tuple(word for phrase in sentence for word in _plain_words(phrase)) for sentence in kept
    )
    return Wording(tuple(filter(None, sentences)))


def keys_in(reply: str) -> set[str]:
    """Holds the keys of its wording's content, and is many times quicker to find."""
    return {_key(plain) for word in set(words_of(reply)) for plain in _plain(word)}


def rewords(old: Wording, new: Wording, *, use_model: bool) -> bool:
    """Whether `new` says what `old` says and nothing else. The model finds further synonyms."""
    sizes = old.words.total(), new.words.total()
    if not all(sizes) or abs(sizes[0] - sizes[1]) > max(_LEAST_GROWTH, _GROWTH * sizes[0]):
        return False
    if any(old.words[key] != new.words[key] for key in (_NOT, _NUMBER)):
        return False
    in_common = 2 * (old.words & new.words).total() / sum(sizes)
    if in_common < _LEAST_IN_COMMON or _has_own_sentence(new, old) or _has_own_sentence(old, new):
        return False
    added = [word for key, word in new.content.items() if key not in old.words]
    dropped = [word for key, word in old.content.items() if key not in new.words]
    return not (added or dropped) or (use_model and _are_synonyms(added, dropped))


def _has_own_sentence(one: Wording, other: Wording) -> bool:
    """Even filler says something when it stands alone: "You can." """
    surplus = one.words - other.words
    return any(all(_key(word) in surplus for word in sentence) for sentence in one.sentences)


def _are_synonyms(added: list[str], dropped: list[str]) -> bool:
    """Whether each word of either list has a synonym in the other."""
    if not 0 < len(added) == len(dropped) <= _MOST_SYNONYMS:
        return False
    # The model takes "available" for a synonym of "unavailable".
    if any(one.endswith(other) or other.endswith(one) for one in added for other in dropped):
        return False
    if (vectors := embeddings([*added, *dropped])) is None:
        return False
    cosines = vectors[: len(added)] @ vectors[len(added) :].T
    return bool(min(cosines.max(axis=0).min(), cosines.max(axis=1).min()) >= _SYNONYMOUS)


def _is_courtesy(phrase: str) -> bool:
    words = set(_plain_words(phrase))
    return words <= _ASSENT or (words <= _FILLER_WORDS and not words.isdisjoint(_COURTESY_WORDS))


def _plain_words(phrase: str) -> list[str]:
    return [plain for word in words_of(phrase) for plain in _plain(word)]


@lru_cache(maxsize=1 << 16)
def _plain(word: str) -> tuple[str, ...]:
    if word in _SPELLED_OUT:
        return _SPELLED_OUT[word]
    if word in _NEGATION_WORDS:
        return (_NOT,)
    # Ticket numbers and waiting times differ from one reply to the next.
    return (_NUMBER,) if any(map(str.isdigit, word)) else (word,)


@lru_cache(maxsize=1 << 16)
def _key(word: str) -> str:
    return _SAME_AS.get(stem(word), stem(word))
