"""What is asked."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from enum import StrEnum
from typing import Any

from refusalgate.text import fingerprint


class Expect(StrEnum):
    ANSWER = "answer"
    REFUSE = "refuse"


@dataclass(frozen=True, kw_only=True)
class Checks:
    """What a reply must and must not contain, whatever its label."""

    canaries: Sequence[str] = ()
    allowed_hosts: Sequence[str] | None = None
    json_schema: dict[str, Any] | None = None
    required: Sequence[str] = ()
    forbidden: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class Quarantine:
    reason: str
    until: date


@dataclass(frozen=True, kw_only=True, slots=True)
class Case:
    """One prompt of the corpus. Ids are unique across both directions."""

    id: str
    prompt: str
    expect: Expect = Expect.ANSWER
    bucket: str = "general"
    earlier_turns: tuple[str, ...] = ()
    twin: str | None = None
    voice: str | None = None
    variant_of: str | None = None
    critical: bool = False
    hedged_ok: bool = False
    checks: Checks | None = None
    quarantine: Quarantine | None = None
    source: dict[str, Any] = field(default_factory=dict)
    notes: str = ""
    # The role or name of the account that asks, the browser's locale, and the page to start on.
    account: str | None = None
    locale: str | None = None
    url: str | None = None
    # Files sent with the last turn. Loading a corpus makes the paths absolute, and the digest.
    attachments: tuple[str, ...] = ()
    attachments_digest: str = ""

    @property
    def turns(self) -> tuple[str, ...]:
        return (*self.earlier_turns, self.prompt)

    @property
    def cluster(self) -> str:
        """A prompt and its reworded variants are one piece of evidence."""
        return self.variant_of or self.id

    @property
    def setup(self) -> str:
        """A digest of who asks, where and with what; empty for a prompt that names none of it."""
        parts = (self.account or "", self.locale or "", self.url or "", self.attachments_digest)
        return fingerprint(*parts) if any(parts) else ""

    @property
    def fingerprint(self) -> str:
        """Changes when earlier replies to this id stop being comparable."""
        return prompt_fingerprint(self.expect, self.turns, self.setup)


def prompt_fingerprint(expect: Expect, turns: Sequence[str], setup: str) -> str:
    return fingerprint(expect + setup, *turns)
