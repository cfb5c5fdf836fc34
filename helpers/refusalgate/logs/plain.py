"""OpenAI-style lines, Batch files, and rows with named columns."""

from collections.abc import Iterator

from refusalgate.logs.entry import LogEntry
from refusalgate.logs.messages import (
    Message,
    answer,
    call_of,
    decoded,
    failure,
    first,
    label,
    mapping,
    message_of,
    messages_of,
    parameters_of,
    reply_of,
    signalled,
    text_of,
    turns_of,
)
from refusalgate.logs.turn import Part, Turn, UnreadableEntry
from refusalgate.providers import block_in_error

ROLE_NAMES = ("role", "sender", "speaker", "author", "from")
TEXT_NAMES = ("content", "text", "message", "value")
_SIGNAL_NAMES = ("finish_reason", "stop_reason", "prompt_feedback")
ERROR_NAMES = (
    "error_code",
    "error_type",
    "error_message",
    "error_str",
    "status_message",
    "exception",
)
_NO_ERROR = ("", "false", "0", "no", "none", "null", "-")


def batch_turns(entry: LogEntry) -> Iterator[Turn]:
    values = entry.values
    if request := mapping(first(values, "body", "params")):
        turn = call_of(messages_of(request), Message("")).filled_from(entry.facts(request))
        turn.part, turn.parameters, turn.opening = Part.REQUEST, parameters_of(request), ""
        if not turn.prompt:
            raise UnreadableEntry("this request holds no message of the user's")
    else:
        response = mapping(first(values, "response", "result"))
        body = mapping(first(response, "body", "message"))
        reply = failure(values["error"]) if values.get("error") else reply_of(response)
        turn = answer(entry.facts(body), reply)
        turn.part = Part.RESPONSE
    turn.group = turn.record = label(values["custom_id"])
    yield turn


def transcript_turns(entry: LogEntry) -> Iterator[Turn]:
    """A whole conversation in one entry."""
    facts = entry.facts()
    facts.system = text_of(entry.field("system"))
    facts.parameters = _parameters(entry)
    named = label(entry.field("conversation"))
    facts.conversation = named or entry.place
    turns = list(turns_of(messages_of(entry.values["messages"])))
    if not turns:
        raise UnreadableEntry("its messages hold none of the user's")
    _with_columns(turns[-1], entry)
    for turn in turns:
        turn.copy_of = named and f"{named}/{turn.position}"
        yield turn.filled_from(facts)


def call_turns(entry: LogEntry) -> Iterator[Turn]:
    """A prompt and a reply, each as text or as the provider's JSON."""
    values = entry.values
    request = entry.field("prompt")
    if "prompt" not in entry.settings.columns:
        request = first(values, "messages", "contents") or request
    response = entry.field("reply")
    if first(values, "choices", "candidates"):
        response = values
    turn = _with_columns(call_of(messages_of(request), reply_of(response)), entry)
    if not turn.prompt:
        raise UnreadableEntry("its prompt is empty")
    turn = turn.filled_from(entry.facts(response, request))
    turn.system = turn.system or text_of(entry.field("system"))
    turn.parameters = parameters_of(request) | _parameters(entry)
    yield turn


def message_turns(entry: LogEntry) -> Iterator[Turn]:
    """One message a row."""
    values = entry.values
    role, content = first(values, *ROLE_NAMES), first(values, *TEXT_NAMES)
    message = message_of({**values, "role": role, "content": content}, "")
    turn = entry.facts()
    turn.part, turn.group = Part.MESSAGE, turn.conversation or entry.file
    if message.role == "assistant":
        yield _with_columns(answer(turn, message), entry)
    elif message.role and message.text:
        setattr(turn, "prompt" if message.role == "user" else "system", message.text)
        yield turn
    elif not message.role and label(role).lower() not in ("tool", "function"):
        raise UnreadableEntry("its role is not user, assistant, system or tool")


def _parameters(entry: LogEntry) -> dict[str, object]:
    return parameters_of(entry.values, first(entry.values, "parameters", "params"))


def _with_columns(turn: Turn, entry: LogEntry) -> Turn:
    """Add what the columns beside the reply say of it."""
    values = entry.values
    error = values.get("error")
    if error and str(error).strip().lower() not in _NO_ERROR:
        return answer(turn, failure(error))
    # These may also hold "OK" or 200, so only a block in them counts.
    turn.blocked |= any(block_in_error(values[name]) for name in ERROR_NAMES if name in values)
    if values.keys().isdisjoint(_SIGNAL_NAMES):
        return turn
    beside = {name: decoded(values.get(name)) for name in _SIGNAL_NAMES}
    trace = {"trace": mapping(entry.field("reply")).get("trace")}
    said = signalled(Message("assistant", turn.reply), beside, trace)
    said.text = ""
    return answer(turn, said)
