"""Langfuse and LangSmith, which log every step of a turn."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from refusalgate.logs.entry import LogEntry
from refusalgate.logs.messages import (
    Message,
    call_of,
    decoded,
    failure,
    first,
    label,
    mapping,
    messages_of,
    parameters_of,
    reply_of,
    sequence,
    signalled,
    text_of,
    with_error,
)
from refusalgate.logs.turn import Part, Turn

# Langfuse's types of observation, and OpenInference's kinds of span.
OBSERVATION_PARTS = {
    **dict.fromkeys(("GENERATION", "LLM"), Part.CALL),
    **dict.fromkeys(("SPAN", "EVENT"), Part.SPAN),
    **dict.fromkeys(("AGENT", "CHAIN"), Part.AGENT),
    **dict.fromkeys(("TOOL", "RETRIEVER", "EMBEDDING", "RERANKER"), Part.STEP),
    "GUARDRAIL": Part.GUARDRAIL,
    "EVALUATOR": Part.EVALUATOR,
}
_STOP_KEYS = ("finish_reason", "finishReason", "stop_reason", "stopReason")


def langfuse_turns(entry: LogEntry) -> Iterator[Turn]:
    """An observation, or a trace, which has no type."""
    if trace := mapping(entry.values.get("trace")):
        observations = entry.values.get("observations")
        entry = replace(entry, values={**_snake_case(trace), "observations": observations})
    values = entry.values
    for observation in filter(None, map(mapping, sequence(values.get("observations")))):
        yield from langfuse_turns(replace(entry, values=_snake_case(observation)))
    # Langfuse reserves these environments for its own judges and experiments.
    if label(values.get("environment")).startswith("langfuse-"):
        return
    kind, parent = label(values.get("type")).upper(), label(values.get("parent_observation_id"))
    part = OBSERVATION_PARTS.get(kind, Part.STEP) if kind else Part.ROOT
    if part is Part.CALL or (not parent and part in (Part.ROOT, Part.SPAN, Part.AGENT)):
        turn = _observed_turn(entry, part)
    else:
        turn = link(part)
        turn.record, turn.time = label(values.get("id")), entry.time(entry.field("time"))
    turn.parent, turn.group = parent, label(values.get("trace_id")) or turn.record or entry.place
    yield turn


def _observed_turn(entry: LogEntry, part: Part) -> Turn:
    values, is_call = entry.values, part is Part.CALL
    # A model may answer in JSON, but JSON that a program returns is not what the user saw.
    output = values.get("output")
    reply = reply_of(output if is_call else decoded(output))
    stop = {"finish_reason": decoded(first(mapping(values.get("metadata")), *_STOP_KEYS))}
    signalled(reply, stop, {"trace": mapping(output).get("trace")})
    if values.get("level") == "ERROR":
        with_error(reply, values.get("status_message"), shown=not is_call)
    turn = step(values.get("input"), reply, part).filled_from(entry.facts())
    settings = mapping(values.get("model_parameters"))
    turn.parameters = parameters_of(settings, values.get("input"))
    turn.system = turn.system or text_of(settings.get("instructions"))
    turn.deploy = turn.deploy or label(values.get("version"))
    listed = map(mapping, sequence(values.get("scores")))
    scores = {label(score.get("name")): score.get("value") for score in listed}
    if turn.score is None and scores:
        turn.score = entry.facts(scores).score
    return turn


def _snake_case(values: dict[str, Any]) -> dict[str, Any]:
    return {re.sub("(?<=[a-z])(?=[A-Z])", "_", key).lower(): v for key, v in values.items()}


def step(request: Any, reply: Message, part: Part) -> Turn:
    # A step's input is never typed by a user, so JSON that holds no message is no prompt.
    turn = call_of(messages_of(decoded(request)), reply)
    turn.part = part
    return turn


def link(part: Part) -> Turn:
    """A step of which only the place in the trace matters."""
    return Turn(part=part if part in (Part.GUARDRAIL, Part.EVALUATOR) else Part.STEP)


def langsmith_turns(entry: LogEntry) -> Iterator[Turn]:
    values = entry.values
    for child in filter(None, map(mapping, sequence(values.get("child_runs")))):
        above = {"trace_id": first(values, "trace_id", "id"), "parent_run_id": values.get("id")}
        yield from langsmith_turns(replace(entry, values={**child, **above}))
    kind = label(values.get("run_type")).lower().replace("chat_model", "llm")
    if kind not in ("llm", "") and (kind != "chain" or values.get("parent_run_id")):
        return
    error, outputs = values.get("error"), values.get("outputs")
    reply = failure(error) if error else reply_of(outputs)
    turn = step(values.get("inputs"), reply, Part.CALL if kind == "llm" else Part.ROOT)
    extra = mapping(values.get("extra"))
    metadata, invocation = mapping(extra.get("metadata")), extra.get("invocation_params")
    # A run's own session_id is its project, not a conversation.
    run = replace(entry, values={**values, "session_id": None})
    turn = turn.filled_from(run.facts(outputs, metadata, invocation, values.get("inputs")))
    stated = {key.removeprefix("ls_"): value for key, value in metadata.items()}
    turn.parameters = parameters_of(invocation, values.get("inputs"), stated)
    turn.group = label(first(values, "trace_id", "parent_run_id", "id")) or entry.place
    if not kind:
        turn.part = Part.UPDATE
    yield turn
