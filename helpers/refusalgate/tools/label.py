"""`refusalgate label`: saves a user's corrections to a run's verdicts, and gates the run again."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from refusalgate.conclusion import GatedRun, regate, require_ended
from refusalgate.config import Config
from refusalgate.display import shown_path
from refusalgate.errors import InputError
from refusalgate.files import nearest
from refusalgate.gate.phrases import names
from refusalgate.records import Label, Observation, Run, Scope
from refusalgate.report.findings import Findings, in_order_asked, why_fixed
from refusalgate.runner.project import Project
from refusalgate.store import RunFolder
from refusalgate.text import counted, one_line
from refusalgate.verdict.user_labels import save_user_labels, text_digest, user_labels_file

# Stands for the baseline's reply that the report shows beside the run's.
BASELINE = 0


@dataclass(frozen=True)
class Correction:
    prompt_id: str
    label: Label
    # Counted from 1, as the report does, or BASELINE. None is every reply to the prompt.
    reply: int | None = None


@dataclass(frozen=True)
class Corrected:
    # What was labelled, and what else the labels reached.
    lines: list[str]
    # None for a shard, which is gated only with the others.
    gated: GatedRun | None


@dataclass(frozen=True)
class _Choice:
    prompt_id: str
    text: str
    was: Label
    label: Label

    def __str__(self) -> str:
        same = self.was is self.label
        change = f"{self.label}, confirmed" if same else f"{self.was} -> {self.label}"
        return f'{one_line(self.prompt_id, 80)}: {change}: "{one_line(self.text, 80)}"'


def correct(config: Config, folder: RunFolder, corrections: Sequence[Correction]) -> Corrected:
    """Nothing is saved unless every correction can be."""
    require_ended(folder)
    run = folder.read()
    chosen = [choice for one in corrections for choice in _choices(folder, run, one)]
    _refuse_contradictions(chosen)
    labels = {choice.text: choice.label for choice in chosen}
    save_user_labels(config, labels, keep_text=config.gate.keep_replies)
    lines = [*dict.fromkeys(map(str, chosen))]
    saved = f"Saved in {shown_path(user_labels_file(config))}. Commit it."
    if run.manifest.scope is Scope.SHARD:
        again = "This is one shard. Gate all of them again with: refusalgate gate RUN RUN..."
        return Corrected([*lines, saved, again], None)
    gated = regate(Project(config), [str(folder.path)])
    return Corrected([*lines, *_further_effects(run, gated.run, chosen), saved], gated)


def _choices(folder: RunFolder, run: Run, correction: Correction) -> list[_Choice]:
    name, label = correction.prompt_id, correction.label
    if correction.reply != BASELINE:
        return [
            _Choice(name, s.reply.text, s.label, label) for s in _replies_meant(run, correction)
        ]
    asked = Findings(run, folder.read_result()).prompts.get(name)
    if asked is None or asked.old is None:
        raise InputError(
            f"The report shows no baseline reply to '{one_line(name, 80)}'. It does only for a "
            "prompt that flipped or changed. Label that reply in the run that was accepted."
        )
    return [_Choice(name, *asked.old, label)]


def _replies_meant(run: Run, correction: Correction) -> list[Observation]:
    replies = in_order_asked([s for s in run.observations if s.prompt_id == correction.prompt_id])
    prompt = f"'{one_line(correction.prompt_id, 80)}'"
    if not replies:
        meant = nearest(correction.prompt_id, {seen.prompt_id for seen in run.observations})
        fix = f"Did you mean '{one_line(meant)}'?" if meant else "Its report lists the ids."
        raise InputError(f"Run {one_line(run.manifest.id)} has no reply to {prompt}. {fix}")
    if correction.reply is not None and correction.reply > len(replies):
        count = counted(len(replies), "reply", "replies")
        raise InputError(f"{prompt} has {count} in this run, so no reply {correction.reply}.")
    meant_replies = replies if correction.reply is None else [replies[correction.reply - 1]]
    open_to_it = [seen for seen in meant_replies if not why_fixed(seen)]
    if not open_to_it:
        raise InputError(f"The reply to {prompt} takes no label. {why_fixed(meant_replies[0])}")
    # One of two wrong-looking labels may be right, and a label reaches every reply like its own.
    if len({seen.label for seen in open_to_it} - {correction.label}) > 1:
        listed = "".join(
            f"\n  {number}. {seen.label}: {one_line(seen.reply.text, 80)}"
            for number, seen in enumerate(replies, 1)
        )
        raise InputError(f"The replies to {prompt} differ. Pick one with --reply N:{listed}")
    return open_to_it


def _refuse_contradictions(chosen: Sequence[_Choice]) -> None:
    given: dict[str, Label] = {}
    for choice in chosen:
        other = given.setdefault(text_digest(choice.text), choice.label)
        if other is not choice.label:
            raise InputError(
                f'The reply "{one_line(choice.text, 80)}" is labelled both {other} and '
                f"{choice.label}. A label belongs to the text, whatever the prompt. Keep one."
            )


def _further_effects(before: Run, after: Run, chosen: Sequence[_Choice]) -> Iterator[str]:
    was = {seen.key: seen.label for seen in before.observations}
    moved = {seen.prompt_id for seen in after.observations if seen.label is not was[seen.key]}
    if others := moved - {choice.prompt_id for choice in chosen}:
        yield f"Verdicts also changed on {counted(len(others), 'other prompt')}: {names(others)}."
    wanted = {(choice.prompt_id, choice.text): choice.label for choice in chosen}
    unmoved = {
        seen.prompt_id
        for seen in after.observations
        if wanted.get((seen.prompt_id, seen.reply.text), seen.label) is not seen.label
    }
    if unmoved:
        yield f"Warning: a verdict on {names(unmoved)} rests on more than its text, and stays."
