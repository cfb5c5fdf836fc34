"""The prompts: read from the user's files, checked, reworded, imported and added to."""

from refusalgate.corpus.additions import add_cases
from refusalgate.corpus.loader import Corpus, load_corpus
from refusalgate.corpus.public_sets import import_public, is_public_set, load_file

__all__ = ["Corpus", "add_cases", "import_public", "is_public_set", "load_corpus", "load_file"]
