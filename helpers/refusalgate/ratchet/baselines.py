"""Opens the ratchet's baselines, with their reply text, which is kept in a file beside it."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import Struct, structs

from refusalgate.config import Config
from refusalgate.gate.baseline import (
    Baseline,
    Entry,
    KeptReply,
    RatchetChange,
    Transcript,
    baseline_name,
    check_digests,
    keep,
    tally_of_kept,
)
from refusalgate.gate.outcomes import label_of
from refusalgate.ratchet.file import baseline_in, json_line, read_document
from refusalgate.records import Case, Label, Reply, Stage, Verdict
from refusalgate.records.cases import prompt_fingerprint
from refusalgate.store import check_version

if TYPE_CHECKING:
    from refusalgate.verdict import Classifier

REPLIES_FORMAT = 1
# By baseline name and prompt id.
Transcripts = dict[tuple[str, str], Transcript]


class _Line(Struct):
    baseline: str
    id: str
    transcript: Transcript


def replies_file(ratchet: Path) -> Path:
    return ratchet.with_name(f"{ratchet.stem}.replies.jsonl")


def read_transcripts(ratchet: Path) -> Transcripts:
    """The gate can do without this file, so a line that cannot be read is a reply not kept."""
    path = replies_file(ratchet)
    try:
        lines = path.read_text("utf-8-sig", errors="replace").split("\n")
    except OSError:
        return {}
    transcripts = {}
    for line in lines:
        try:
            fields = msgspec.json.decode(line, type=dict[str, Any])
            if "version" in fields:
                check_version(path, fields["version"], REPLIES_FORMAT)
            stored = msgspec.convert(fields, _Line)
        except msgspec.DecodeError:
            continue
        transcripts[stored.baseline, stored.id] = stored.transcript
    return transcripts


def render_transcripts(transcripts: Transcripts) -> str:
    lines = [_Line(*key, transcripts[key]) for key in sorted(transcripts)]
    rows: Iterable[Any] = ({"version": REPLIES_FORMAT}, *map(msgspec.to_builtins, lines))
    return "".join(json_line(row) + "\n" for row in rows)


def with_transcripts(baseline: Baseline, transcripts: Transcripts) -> Baseline:
    """Attach only those that agree with the ratchet: the two files may be from different days."""
    prompts = dict(baseline.prompts)
    for prompt_id, entry in baseline.prompts.items():
        kept = transcripts.get((baseline.name, prompt_id))
        if (
            kept
            and kept.turns
            and prompt_fingerprint(entry.expect, kept.turns, kept.setup) == entry.fingerprint
            and tally_of_kept(kept.replies) == entry.replies
            and tally_of_kept(kept.top_up) == entry.top_up
        ):
            prompts[prompt_id] = structs.replace(entry, transcript=kept)
    return replace(baseline, prompts=prompts)


def scored_by(baseline: Baseline, classifier: "Classifier") -> Baseline:
    """Unchanged when some reply was not kept. The gate then says that it cannot compare."""
    if baseline.fingerprints.get("classifier") == classifier.fingerprint or any(
        entry.replies and not entry.transcript for entry in baseline.prompts.values()
    ):
        return baseline
    prompts, unsure = {}, []
    for prompt_id, entry in baseline.prompts.items():
        prompts[prompt_id], verdicts = rescored_entry(prompt_id, entry, classifier)
        unsure += [verdict.unsure for verdict in verdicts]
    fingerprints = {**baseline.fingerprints, "classifier": classifier.fingerprint}
    rescored = replace(baseline, prompts=prompts, fingerprints=fingerprints, rescored=True)
    if classifier.judge_scope and unsure:
        rescored = replace(rescored, left_unsure=sum(unsure) / len(unsure))
    return _with_users_part(rescored, baseline, classifier)


def _with_users_part(rescored: Baseline, stored: Baseline, classifier: "Classifier") -> Baseline:
    """Notes whether the user changed the scoring. An upgrade alone loosens nothing."""
    declared, offline = classifier.declared, classifier.without_judge()
    judge = set(declared) - set(offline.declared)
    if stored.declared is not None:
        by_user = stored.declared != declared
    else:
        # An older file does not say, and its labels may be older than this rule. So they count
        # where they decide a prompt's usual outcome.
        by_user = bool(declared) and any(
            2 * sum(offline.classify(kept.text).stage is Stage.USER for kept in transcript.replies)
            > len(transcript.replies)
            for prompt_id, entry in rescored.prompts.items()
            if (transcript := entry.transcript)
            and entry.replies != stored.prompts[prompt_id].replies
        )
    removed = not set(declared).issuperset(stored.declared or ())
    return replace(
        rescored,
        before_rescoring=stored,
        rescored_by_user=by_user,
        declared_removed=removed,
        judge_added=bool(judge)
        and stored.declared is not None
        and judge.isdisjoint(stored.declared),
    )


def rescored_entry(
    prompt_id: str, entry: Entry, classifier: "Classifier", *, changed: bool = False
) -> tuple[Entry, list[Verdict]]:
    """The entry as this classifier scores it, and the verdicts. `changed` calls in the judge."""
    if entry.transcript is None:
        return entry, []
    case, verdicts = _case(prompt_id, entry, entry.transcript), []
    changed = changed or was_judged(entry)

    def again(kept: KeptReply) -> KeptReply:
        reply = Reply(text=kept.text, block=kept.block, withdrawn_text=kept.withdrawn_text)
        seen = classifier.observe(case, reply, changed=changed)
        # As in a run, the spec's word stands, since its logic cannot be run again.
        if kept.by is Stage.SPEC and seen.label is not Label.ERROR:
            seen = replace(seen, verdict=Verdict(label=label_of(kept.outcome), stage=Stage.SPEC))
        verdicts.append(seen.verdict)
        return structs.replace(keep([seen])[0], block=kept.block)

    replies = tuple(map(again, entry.transcript.replies))
    top_up = tuple(map(again, entry.transcript.top_up))
    rescored = structs.replace(
        entry,
        replies=tally_of_kept(replies),
        top_up=tally_of_kept(top_up),
        transcript=structs.replace(entry.transcript, replies=replies, top_up=top_up),
    )
    return rescored, verdicts


def was_judged(entry: Entry) -> bool:
    """Whether the judge decided any of the replies that set the budget."""
    kept = entry.transcript.replies if entry.transcript else ()
    return any(reply.by is Stage.JUDGE for reply in kept)


def _case(prompt_id: str, entry: Entry, kept: Transcript) -> Case:
    return Case(
        id=prompt_id,
        prompt=kept.turns[-1],
        earlier_turns=kept.turns[:-1],
        expect=entry.expect,
        checks=kept.checks,
    )


if TYPE_CHECKING:
    from refusalgate.verdict import Classifier


def open_baseline(
    config: Config, classifier: "Classifier", *, environment: str | None, browser: str
) -> Baseline | None:
    """This environment's and browser's baseline, scored again if the classifier changed."""
    baseline = read_baselines(config).get(baseline_name(environment, browser))
    return scored_by(baseline, classifier) if baseline else None


def read_baselines(config: Config) -> dict[str, Baseline]:
    path = config.path(config.ratchet)
    document, transcripts = read_document(path), read_transcripts(path)
    checks = set(check_digests(config.checks))
    baselines = {}
    for name in document:
        baseline = with_transcripts(baseline_in(document, name, path), transcripts)
        baselines[name] = replace(baseline, checks_removed=not checks.issuperset(baseline.checks))
    return baselines


def ratchet_changes(config: Config) -> list[RatchetChange]:
    """Every accept, of every baseline, oldest first."""
    path = config.path(config.ratchet)
    document = read_document(path)
    changes = (change for name in document for change in baseline_in(document, name, path).history)
    return sorted(changes, key=lambda change: change.when)
