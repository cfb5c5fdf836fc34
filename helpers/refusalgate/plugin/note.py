"""What a prompt item tells the gate, on its report."""

from typing import TypedDict


class Note(TypedDict):
    browser: str
    root: str
    # None when the run could not be opened; `problem` then says why.
    folder: str | None
    problem: str | None
    # Warnings about the specs.
    remarks: list[str]
    prompt_id: str
    judged: bool
    # For the progress line.
    prompts: int
    should_answer_replies: int
    refusals: int
    errors: int
