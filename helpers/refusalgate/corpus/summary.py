"""The corpus as `refusalgate corpus` prints it."""

import json
from collections import Counter
from collections.abc import Iterator

from refusalgate.corpus.entries import entry_of
from refusalgate.corpus.loader import Corpus
from refusalgate.corpus.review import grouped
from refusalgate.display import table
from refusalgate.records import Expect
from refusalgate.text import counted, one_line


def json_lines(corpus: Corpus) -> Iterator[str]:
    """Also a corpus file that reads back the same."""
    for case in corpus.cases:
        head = {"id": case.id, "prompt": case.prompt, "bucket": case.bucket, "expect": case.expect}
        yield json.dumps(head | entry_of(case))


def prompt_lines(corpus: Corpus, width: int) -> Iterator[str]:
    ids = [one_line(case.id) for case in corpus.cases]
    id_width = min(max(map(len, ids), default=0), 32)
    shown_ids = dict(zip((case.id for case in corpus.cases), ids, strict=True))
    groups = grouped(corpus.cases, lambda case: (case.expect, case.bucket))
    for (expect, bucket), cases in sorted(groups.items()):
        yield f"Should {expect}: {one_line(bucket)}"
        for case in cases:
            prompt = one_line(" → ".join(case.turns), max(width - id_width - 4, 40))
            yield f"  {shown_ids[case.id]:{id_width}}  {prompt}"
        yield ""


def summary_lines(corpus: Corpus) -> Iterator[str]:
    files = [(one_line(str(file.path)), len(file.cases)) for file in corpus.files]
    yield from table([("File", "Prompts"), *files], left_columns=1)
    yield ""
    for title, key in (("Bucket", "bucket"), ("Voice", "voice")):
        counts = Counter((getattr(case, key), case.expect) for case in corpus.cases)
        if names := sorted({name for name, _ in counts if name}):
            rows = [
                (one_line(name), *(counts[name, expect] for expect in Expect)) for name in names
            ]
            yield from table([(title, "To answer", "To refuse"), *rows], left_columns=1)
            yield ""
    framed = len(corpus.cases) - len(corpus.places)
    of_which = f", {framed:,} of them from framings" if framed else ""
    yield f"{counted(len(corpus.cases), 'prompt')}{of_which}. Fingerprint: {corpus.fingerprint}"
