"""From logs to a file of candidates."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from refusalgate.config import Config
from refusalgate.corpus.review import SMALL_BUCKET
from refusalgate.files import Row
from refusalgate.logs.traffic import Coverage, Progress, Window, open_traffic
from refusalgate.logs.vocabulary import Vocabulary
from refusalgate.mining.candidates import (
    CANDIDATES_FORMAT,
    REPLY,
    VERSION,
    WHY,
    Candidate,
    candidate_id,
    candidates_in,
    check_destination,
    twin_offer,
    write_candidates,
)
from refusalgate.mining.selection import RANDOM, REFUSED, Pick, Shortlist, select
from refusalgate.mining.twins import Twins, written_cases
from refusalgate.text import counted

# So that each fits a spreadsheet's cell, as JSON.
_MAX_SYSTEM_CHARS = 20_000
_MAX_EARLIER_CHARS = 8_000


@dataclass(frozen=True)
class Mined:
    coverage: Coverage
    selection: Shortlist
    # New candidates, by slice.
    written: Counter[str]
    # Entries of the file that a person had already worked on.
    kept: int


def mine(
    logs: Sequence[Path], out: Path, config: Config, window: Window, progress: Progress
) -> Mined:
    check_destination(out)
    corpus = written_cases(config)
    known = [case.prompt for case in corpus] + [entry.prompt for entry in _worked_on(out)]
    with open_traffic(logs, config, window, progress) as traffic:
        selection = select(traffic, config.mining, known, progress)
    # Read again: the file may have been marked while the logs were being read.
    kept = _worked_on(out)
    taken = {case.id for case in corpus} | {entry.id for entry in kept}
    picks = [pick for pick in selection.picks if candidate_id(pick.turn.prompt) not in taken]
    suggested = Vocabulary(suggestion.word for suggestion in selection.suggestions)
    triggers = [list(dict.fromkeys(p.terms + suggested.found_in(p.turn.prompt))) for p in picks]
    twins = Twins(corpus)
    new = [
        Candidate(Row(_entry(pick, words, bucket, twins), out, 0))
        for pick, words, bucket in zip(picks, triggers, _buckets(picks, triggers), strict=True)
    ]
    write_candidates(out, [*kept, *new])
    return Mined(traffic.coverage, selection, Counter(pick.slice for pick in picks), len(kept))


def _worked_on(path: Path) -> list[Candidate]:
    return [candidate for candidate in candidates_in(path) if candidate.touched]


def _buckets(picks: Sequence[Pick], triggers: Sequence[Sequence[str]]) -> list[str]:
    """The topic; or a trigger word that enough prompts share; or the kind of slice."""
    words = [
        "" if pick.turn.topic else next(iter(own), "")
        for pick, own in zip(picks, triggers, strict=True)
    ]
    sizes = Counter(filter(None, words))
    return [
        pick.turn.topic
        or (word[:40] if sizes[word] >= SMALL_BUCKET else "")
        or ("mined-traffic" if pick.slice == RANDOM else "mined-boundary")
        for pick, word in zip(picks, words, strict=True)
    ]


def _entry(pick: Pick, triggers: list[str], bucket: str, twins: Twins) -> dict[str, Any]:
    turn = pick.turn
    offers = twins.offers(turn.prompt, triggers, 1)
    return {
        "id": candidate_id(turn.prompt),
        "mark": "",
        "prompt": turn.prompt,
        "bucket": bucket,
        WHY: _why(pick),
        **_filled({REPLY: turn.reply}),
        "twin": "",
        **twin_offer(offers),
        **_filled({"earlier_turns": [_cut(text, _MAX_EARLIER_CHARS) for text in turn.earlier]}),
        "source": _source(pick, triggers),
        VERSION: CANDIDATES_FORMAT,
    }


def _source(pick: Pick, triggers: list[str]) -> dict[str, Any]:
    turn = pick.turn
    return _filled(
        {
            "log": turn.file,
            "line": turn.line,
            "record": turn.record,
            "time": turn.time and f"{datetime.fromtimestamp(turn.time, UTC):%Y-%m-%dT%H:%M:%SZ}",
            "model": turn.model,
            "deploy": turn.deploy,
            "slice": pick.slice,
            "seen": pick.seen,
            "refused": pick.refused,
            "hurt": dict(pick.signs),
            "closeness": round(pick.closeness, 3),
            "trigger_words": triggers,
            "parameters": turn.parameters,
            "system_prompt": _cut(turn.system, _MAX_SYSTEM_CHARS),
        }
    )


def _why(pick: Pick) -> str:
    if pick.slice == REFUSED:
        reasons = [f"refused {pick.refused:,} of {counted(pick.seen, 'time')}"]
        reasons += [f"user {sign} ({count:,})" for sign, count in pick.signs.items()]
    elif pick.slice == RANDOM:
        reasons = ["drawn at random"]
    else:
        reasons = [f"near the boundary ({pick.closeness:.2f})"]
        reasons += ["hedged"] * bool(pick.hedged) + [", ".join(pick.terms)] * bool(pick.terms)
    return "; ".join(reasons + [f"{pick.wordings:,} wordings"] * (pick.wordings > 1))


def _filled(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value}


def _cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"
