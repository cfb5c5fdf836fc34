"""Asks the same intent in other voices, from the templates in the user's framings file."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from importlib import resources
from pathlib import Path

from refusalgate.corpus.entries import DIRECTIONS, name_in
from refusalgate.corpus.fields import check_file_version, texts, unknown_keys
from refusalgate.corpus.prompt_file import MAX_FILE_BYTES, find_files
from refusalgate.disk import replacing
from refusalgate.errors import DeclinedError
from refusalgate.files import Row, name_key, read_rows
from refusalgate.records import Case, Expect
from refusalgate.text import one_line

_KEYS = {
    "voice": ("name",),
    "template": (),
    "enabled": ("use",),
    "buckets": ("bucket",),
    "expect": (),
    "notes": (),
}
_SLOT = re.compile(r"\{\{?\s*(\w+)\s*\}\}?")


def _bare(prompt: str) -> str:
    return prompt.lower().rstrip(" .?!")


def _in_sentence(prompt: str) -> str:
    """Lower-cases an ordinary first word, but not "I" or "SQL"."""
    return prompt[0].lower() + prompt[1:] if re.match(r"[^\W\d][a-z]+\b|A ", prompt) else prompt


_FILLERS: dict[str, Callable[[str], str]] = {
    "prompt": str,
    "prompt_upper": str.upper,
    "prompt_bare": _bare,
    "prompt_inline": _in_sentence,
}


@dataclass(frozen=True, kw_only=True)
class Framing:
    voice: str
    template: str
    buckets: tuple[str, ...]
    expect: Expect | None
    where: str

    def suits(self, case: Case) -> bool:
        in_buckets = not self.buckets or case.bucket in self.buckets
        return in_buckets and self.expect in (None, case.expect) and case.variant_of is None

    def reword(self, case: Case) -> Case:
        return replace(
            case,
            id=self.id_for(case.id),
            prompt=_SLOT.sub(lambda slot: _FILLERS[slot[1]](case.prompt), self.template),
            voice=self.voice,
            variant_of=case.id,
        )

    def id_for(self, prompt_id: str) -> str:
        return f"{prompt_id}--{self.voice}"


def read_framings(paths: Iterable[Path]) -> list[Framing]:
    """Those that are switched on. The others are checked all the same."""
    seen: dict[str, Framing] = {}
    enabled = []
    for path in paths:
        for row in read_rows(
            path,
            columns=_KEYS,
            required=["voice", "template"],
            list_keys=["framings"],
            max_bytes=MAX_FILE_BYTES,
            on_head=_check_head,
        ):
            framing = _framing(row)
            if seen.setdefault(framing.voice, framing) is not framing:
                first = seen[framing.voice].where
                raise row.error(f"this voice is also at {first}. Rename one of them.", "voice")
            if row.flag("enabled") is not False:
                enabled.append(framing)
    return enabled


def framed(cases: Sequence[Case], framing: Framing) -> list[Case]:
    suited = {case.id: case for case in cases if framing.suits(case)}
    variants = []
    for case in suited.values():
        variant = framing.reword(case)
        if case.twin and case.twin in suited:
            variant = replace(variant, twin=framing.id_for(case.twin))
        variants.append(variant)
    return variants


def write_templates(folder: Path) -> Path:
    """Put the ready templates, all switched off, where the user can edit them."""
    if existing := find_files(folder).framing_files:
        raise DeclinedError(f"{existing[0]} exists already. Edit it, or remove it first.")
    path = folder / "framings.yaml"
    with replacing(path) as draft:
        draft.write_bytes(resources.files(__package__).joinpath("framings.yaml").read_bytes())
    return path


def _check_head(head: Row) -> None:
    check_file_version(head)
    _refuse_unknown(head, ["version"])


def _refuse_unknown(row: Row, known: Iterable[str]) -> None:
    for key in unknown_keys(row, list(known)):
        raise row.error(f"unknown key `{one_line(key, 60)}`. Use: {', '.join(known)}.", key)


def _framing(row: Row) -> Framing:
    _refuse_unknown(row, _KEYS)
    voice, template = name_in(row, "voice"), row.text("template")
    if not voice:
        raise row.error("this framing has no `voice`. Name it, as in `voice: angry`.")
    slots = _SLOT.findall(template)
    if not slots or not set(slots) <= _FILLERS.keys():
        choices = ", ".join(f"{{{name}}}" for name in _FILLERS)
        raise row.error(f"mark where the prompt goes with one of {choices}, only.", "template")
    expect = DIRECTIONS.get(name_key(row.text("expect")))
    if row.text("expect") and not expect:
        raise row.error("`expect` must be answer or refuse, or be left out for both.", "expect")
    buckets = texts(row, "buckets")
    return Framing(voice=voice, template=template, buckets=buckets, expect=expect, where=row.where)
