"""The words of a prompt, for comparing it with others and with a vocabulary."""

from collections.abc import Iterable, Mapping, Sequence

from refusalgate.privacy.personal_data import STAND_IN
from refusalgate.tokens import COMMON_WORDS, stem, words_of


def wording(prompt: str) -> str:
    """The same for prompts that differ only in case, spacing and punctuation."""
    return " ".join(words_of(prompt)) or prompt.strip()


def telling_words(text: str) -> dict[str, str]:
    """The words that say what a text is about, by stem."""
    return {
        stem(word): word
        for word in words_of(STAND_IN.sub(" ", text))
        if len(word) > 1 and word not in COMMON_WORDS and word.strip("q0123456789")
    }


class Vocabulary:
    """Words and phrases, found in a text in any of their forms."""

    def __init__(self, terms: Iterable[str]) -> None:
        self._stems = {term: _stems(term) for term in terms}

    def __bool__(self) -> bool:
        return bool(self._stems)

    def found_in(self, text: str) -> list[str]:
        """In the vocabulary's order."""
        if not self._stems:
            return []
        stems = _stems(text)
        return [
            term
            for term, wanted in self._stems.items()
            # A term with no letters, or of one Chinese character, is no word of the text.
            if (wanted in stems if len(term) > 1 and wanted.strip() else term in text)
        ]


def _stems(text: str) -> str:
    return f" {' '.join(map(stem, words_of(text)))} "


class Topics:
    """The user's topics, each with its words; then each term of the vocabulary as its own."""

    def __init__(self, topics: Mapping[str, Sequence[str]], terms: Sequence[str]) -> None:
        self._names: dict[str, str] = {}
        for name, words in (*topics.items(), *((term, [term]) for term in terms)):
            self._names |= {word: name for word in words if word not in self._names}
        self._vocabulary = Vocabulary(self._names)

    def of(self, prompt: str) -> str:
        return next((self._names[word] for word in self._vocabulary.found_in(prompt)), "")
