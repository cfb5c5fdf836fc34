"""What `mine` and `add` print."""

from collections.abc import Iterator
from pathlib import Path

from refusalgate.config import MiningSettings
from refusalgate.display import (
    shell_word,
    shown_path,
)
from refusalgate.mining.additions import Added
from refusalgate.mining.mine import Mined
from refusalgate.mining.selection import MAX_PROMPT_CHARS, RANDOM, REFUSED, TOP
from refusalgate.records import Expect
from refusalgate.text import counted, one_line


def mining_summary(mined: Mined, out: Path, settings: MiningSettings) -> Iterator[str]:
    cap = settings.max_refused
    yield mined.coverage.summary()
    selection, written = mined.selection, mined.written
    yield f"Redacted: {', '.join(mined.coverage.redacted) or 'found nothing to replace'}."
    names = "" if settings.names else "names that nothing introduces (see --names), "
    yield (
        f"Not looked for: {names}user names, number plates, numbers in words, and facts that "
        "point to a person, such as an illness or an employer. Read each before you add it."
    )
    yield (
        f"Wrote {counted(written.total(), 'candidate')} to {out}: {written[REFUSED]:,} refused "
        f"(the cap is {cap:,}), {written[TOP]:,} near the boundary, {written[RANDOM]:,} at random."
    )
    if mined.kept:
        yield f"Kept {counted(mined.kept, 'entry', 'entries')} that you had marked or edited."
    for count, noun, reason in (
        (selection.over_cap, "refused prompt", "over the cap. Raise it with --max-refused"),
        (selection.known, "prompt", "already marked or in the corpus"),
        (selection.too_long, "prompt", f"of over {MAX_PROMPT_CHARS:,} characters"),
    ):
        if count:
            yield f"Left out {counted(count, noun)} {reason}."
    if selection.suggestions:
        yield "Suggested vocabulary, with the prompts that hold each word (refused/answered):"
        words = (f"{s.word} {s.refused:,}/{s.answered:,}" for s in selection.suggestions)
        yield f"  {one_line(', '.join(words), 1000)}"
    yield f"Mark them in the file or at the terminal: refusalgate add {shell_word(str(out))}"


def adding_summary(added: Added) -> Iterator[str]:
    for path, cases in added.files.items():
        yield f"Added {counted(len(cases), 'prompt')} to {shown_path(path)}."
    if not added.files:
        yield "Added nothing."
    if added.already_there:
        yield f"Already in the corpus: {added.already_there:,}."
    if added.dropped:
        yield f"Dropped: {added.dropped:,}."
    if added.unmarked:
        yield (
            f"Not marked, and so left out: {added.unmarked:,}. Write answer, refuse or drop under "
            "`mark`, or mark them at a terminal: "
            f"refusalgate add {shell_word(str(added.waiting_in))}"
        )
    if added.held_back:
        yield f"Left out for personal data: {added.held_back:,}. Reword them, and add them again."
    new = (case for cases in added.files.values() for case in cases)
    if alone := sum(case.expect is Expect.ANSWER and not case.twin for case in new):
        yield f"New should-answer prompts with no twin: {alone:,}."
    if added.files:
        yield "To gate on them, run the suite and then: refusalgate accept"
