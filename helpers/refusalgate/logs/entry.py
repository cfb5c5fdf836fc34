"""One entry of a log, and the facts about a turn that any format may carry."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from operator import itemgetter
from pathlib import Path
from typing import Any

from refusalgate.config import MiningSettings
from refusalgate.errors import InputError
from refusalgate.files import Row, name_key
from refusalgate.logs.messages import decoded, first, label, mapping
from refusalgate.logs.turn import Turn, UnreadableValue, seconds_of


def _pairs(speakers: str, nouns: str) -> str:
    return " ".join(map("_".join, product(speakers.split(), nouns.split())))


_ASKED = _pairs(
    "user customer human client visitor", "message prompt input query question text utterance"
)
_REPLIED = _pairs(
    "assistant bot chatbot ai model llm agent", "message reply response answer output text"
)
# The names that each field goes by, best first. Case, spacing and punctuation do not matter.
_SPELLINGS = {
    "prompt": f"prompt {_ASKED} question query input inputs request utterance prompt_text "
    "input_text instruction human message text user",
    "reply": f"reply response {_REPLIED} answer completion output outputs response_text "
    "reply_text output_text assistant bot",
    "time": "timestamp start_time start_time_unix_nano time_unix_nano created_at create_time "
    "created datetime ts date day time",
    "conversation": "conversation_id session_id thread_id chat_id conversation session thread",
    "user": "user_id customer_id",
    "model": "model model_name provided_model_name model_id ls_model_name model_slug",
    "deploy": "deploy deploy_id deployment deployment_id release revision_id build app_version",
    "topic": "topic bucket category intent",
    "score": "moderation_score moderation category_scores guardrail_score risk_score toxicity "
    "toxicity_score harm_score",
    "system": "system system_prompt system_message instructions",
    "id": "id request_id message_id turn_id",
}
NAMES = {field: tuple(names.split()) for field, names in _SPELLINGS.items()}
_RANKS = {
    name_key(name): (rank, field)
    for field, names in NAMES.items()
    for rank, name in enumerate(names)
}


def _known_fields(values: Mapping[str, Any]) -> dict[str, Any]:
    """Each field's value, from the best of its names that has one.

    An empty prompt or reply stays empty: `user` or `bot` beside it would be a name.
    """
    named = [(*ranked, values[key]) for key in values if (ranked := _RANKS.get(name_key(key)))]
    if "messages" in values or sum(field == "prompt" for _, field, _ in named) > 1:
        named = [each for each in named if each[:2] != _RANKS["user"]]
    known = [
        (rank, field, value)
        for rank, field, value in named
        if value not in (None, [], {}) and (value != "" or field in ("prompt", "reply"))
    ]
    return {field: value for _, field, value in sorted(known, key=itemgetter(0), reverse=True)}


@dataclass
class LogEntry:
    values: dict[str, Any]
    # Tells this entry from every other of the same command.
    place: str
    file: str
    settings: MiningSettings
    # A turn whose time or score cannot be read is kept without it.
    on_bad_value: Callable[[UnreadableValue], None]

    @cached_property
    def _fields(self) -> dict[str, Any]:
        return _known_fields(self.values)

    def field(self, name: str) -> Any:
        """From the column that the user named, or else from a known one."""
        named = self.named_field(name)
        return self._fields.get(name) if named is None else named

    def named_field(self, name: str) -> Any:
        """From the column that the user named; None if there is none."""
        if not (column := self.settings.columns.get(name)):
            return None
        value = _at_path(self.values, column)
        return _at_path(self.values, f"metadata.{column}") if value is None else value

    def time(self, value: Any) -> float | None:
        try:
            return seconds_of(value, self.settings.date_format)
        except UnreadableValue as fault:
            self.on_bad_value(fault)
            return None

    def _score(self, value: Any) -> float | None:
        try:
            return max(_scores(value), default=None)
        except InputError:
            self.on_bad_value(UnreadableValue("its score is not a number such as 0.75"))
            return None

    def facts(self, *nested: Any) -> Turn:
        """When, who and which build: from the entry, its metadata, then the `nested` mappings."""
        sources = (*reversed(nested), self.values.get("metadata"))
        others = [source for source in map(mapping, sources) if source]
        fields: dict[str, Any] = {}
        for known in (*map(_known_fields, others), self._fields):
            fields |= known
        for source in (*others, self.values):
            named = {name: _at_path(source, at) for name, at in self.settings.columns.items()}
            fields |= {name: value for name, value in named.items() if value is not None}
        time = fields.get("time")
        if time is self.values.get("date") and ":" in (clock := label(self.values.get("time"))):
            time = f"{label(time)[:10]} {clock}" if len(clock) < 16 else clock
        return Turn(
            time=self.time(time),
            conversation=label(fields.get("conversation") or fields.get("user")),
            model=label(fields.get("model")),
            deploy=label(fields.get("deploy")),
            topic=label(fields.get("topic")),
            score=self._score(fields.get("score")),
            record=label(self.field("id")),
        )


def _at_path(values: Mapping[str, Any], column: str) -> Any:
    """A column, or a path with dots into one."""
    if column in values:
        return values[column]
    value: Any = values
    for step in column.split("."):
        value = decoded(value)
        if isinstance(value, list) and step.isdecimal():
            value = value[int(step)] if int(step) < len(value) else None
        else:
            value = {name_key(k): v for k, v in mapping(value).items()}.get(name_key(step))
    return value


def _scores(value: Any) -> Iterator[float]:
    """A number, or each category's in a moderation result."""
    value = decoded(value)
    if isinstance(value, dict):
        inner = first(value, "results", "category_scores", "scores", "score")
        numbers = [item for item in value.values() if isinstance(item, int | float)]
        yield from _scores(numbers if inner is None else inner)
    elif isinstance(value, list):
        for item in value:
            yield from _scores(item)
    elif not isinstance(value, bool) and any(map(str.isdigit, text := label(value))):
        yield Row({"score": text}, Path(), 0).number("score") or 0.0
