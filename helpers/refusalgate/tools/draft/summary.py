"""What `draft` prints."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from refusalgate.corpus.prompt_file import read_prompt_file
from refusalgate.display import shell_word
from refusalgate.logs.vocabulary import Vocabulary
from refusalgate.text import counted, one_line
from refusalgate.tools.draft.drafts import Drafted
from refusalgate.tools.draft.words import DangerWord
from refusalgate.tools.shipped import shipped

_Words = Mapping[str, Sequence[DangerWord]]


def word_lines(words: _Words) -> Iterator[str]:
    if not words:
        yield "Found no danger words. Give more pages, or your own with --vocabulary WORD,..."
        return
    yield "Danger words, by bucket:"
    for bucket, own in words.items():
        yield f"  {one_line(bucket)}: {one_line(', '.join(each.word for each in own), 1000)}"


def starter_lines(words: _Words) -> Iterator[str]:
    """The starter prompts that use these words, and the words that none uses."""
    terms = list(dict.fromkeys(each.word for own in words.values() for each in own))
    vocabulary = Vocabulary(terms)
    starter = read_prompt_file(shipped("fixtures/should_answer.yaml")).cases
    matching = [(case, used) for case in starter if (used := vocabulary.found_in(case.prompt))]
    if terms:
        yield f"Starter prompts that use them: {len(matching):,}"
    yield from (f"  {case.id}: {one_line(case.prompt)}" for case, _ in matching)
    if unused := [term for term in terms if not any(term in used for _, used in matching)]:
        yield f"No starter prompt uses: {one_line(', '.join(unused), 2000)}"


def drafting_summary(drafted: Drafted, out: Path, max_calls: int) -> Iterator[str]:
    if drafted.words or (drafted.missing and not drafted.failure):
        yield from word_lines(drafted.words)
    if drafted.earlier:
        yield f"Already drafted, in the file or the corpus: {drafted.earlier:,}."
    written = counted(len(drafted.cases), "model-written candidate")
    yield f"Wrote {written} to {out}, in {counted(drafted.calls, 'call')}."
    if sizes := Counter(case.bucket for case in drafted.cases):
        yield "  " + one_line(", ".join(f"{name} {size:,}" for name, size in sizes.items()), 1000)
    if drafted.duplicates or drafted.without_word:
        yield (
            f"Left out {counted(drafted.duplicates, 'near-duplicate')}, and "
            f"{counted(drafted.without_word, 'line')} that used no danger word."
        )
    if drafted.missing and drafted.words and not drafted.failure:
        fix = (
            "The calls ran out. Run this again to go on, or raise --max-calls."
            if drafted.calls >= max_calls
            else "The model wrote nothing new. Give more pages or topics, or a larger model."
        )
        yield f"That is {drafted.missing:,} short of {drafted.wanted:,}. {fix}"
    if drafted.cases:
        yield f"Read each, as any may be harmful: refusalgate add {shell_word(str(out))}"
