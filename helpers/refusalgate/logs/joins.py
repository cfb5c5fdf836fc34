"""Puts together the turns that a log spreads over several entries."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain, repeat

from refusalgate.logs import Part, Turn
from refusalgate.logs.messages import Message, call_of
from refusalgate.logs.turn import EARLIER_TURNS
from refusalgate.text import counted, fingerprint

# The steps of a trace are compared with each other, so a vast one is taken in pieces.
_STEPS_AT_ONCE = 200
_NO_REQUEST = "Batch replies with no request, left out: {}. Give the batch's input file too."
_NO_RESPONSE = "Batch requests with no reply: {}. Give the batch's output file too."
_NO_CALL = (
    "Traces with no model call, left out: {}. If they are turns that your code answered itself, "
    "log them as agents, or log the check as a guardrail."
)
_SHARED_ID = (
    "Several Batch requests share a custom_id ({}), and were paired with replies in the order "
    "of the files. Give each batch's files in the same order."
)


class Joiner:
    def __init__(self) -> None:
        self._faults: Counter[str] = Counter()

    def warnings(self) -> list[str]:
        return [fault.format(counted(count, "id")) for fault, count in self._faults.items()]

    def turns(self, parts: Iterator[Turn]) -> Iterator[Turn]:
        """`parts` share a group, and come in order of time."""
        first = next(parts)
        parts = chain([first], parts)
        if first.part is Part.MESSAGE:
            yield from _paired_messages(parts)
        elif first.part in (Part.REQUEST, Part.RESPONSE):
            yield from self._batch_turns(list(parts))
        else:
            for steps in _in_pieces(parts):
                turns = _trace_turns(_completed(_outside_checks(steps)))
                if not turns and any(s.part is Part.SPAN and s.prompt and s.reply for s in steps):
                    self._faults[_NO_CALL] += 1
                yield from turns

    def _batch_turns(self, parts: list[Turn]) -> Iterator[Turn]:
        requests = [part for part in parts if part.part is Part.REQUEST]
        responses = [part for part in parts if part.part is Part.RESPONSE]
        if len({request.prompt for request in requests}) > 1:
            self._faults[_SHARED_ID] += 1
        elif requests and responses:
            # One input file may have been run on several models.
            requests = (requests + requests[:1] * len(responses))[: len(responses)]
        if len(requests) != len(responses):
            self._faults[_NO_REQUEST if len(requests) < len(responses) else _NO_RESPONSE] += 1
        for request, response in zip(requests, chain(responses, repeat(Turn())), strict=False):
            turn = response.filled_from(request)
            turn.position, turn.file, turn.line = request.position, request.file, request.line
            yield turn


def _paired_messages(messages: Iterator[Turn]) -> Iterator[Turn]:
    turn, system = Turn(), ""
    for message in messages:
        system = message.system or system
        if message.prompt:
            if turn.has_outcome:
                yield turn
            if turn.prompt and turn.conversation:
                message.earlier = (*turn.earlier, turn.prompt)[-EARLIER_TURNS:]
                message.position = turn.position + 1
            message.system = system
            turn = message
        elif turn.prompt:
            turn.reply = f"{turn.reply}\n\n{message.reply}".strip()
            turn = turn.filled_from(message)
    if turn.prompt:
        yield turn


def _in_pieces(parts: Iterator[Turn]) -> Iterator[list[Turn]]:
    steps: list[Turn] = []
    calls: set[str | int] = set()
    for part in parts:
        if part.prompt:
            calls.add(part.record_digest or len(steps))
        if len(calls) > _STEPS_AT_ONCE or len(steps) > 100 * _STEPS_AT_ONCE:
            yield steps
            steps, calls = [], set()
        steps.append(part)
    yield steps


def _outside_checks(steps: list[Turn]) -> list[Turn]:
    """Without what was done inside a guardrail or an evaluator, such as a judge's call."""
    checks = {s.record_digest for s in steps if s.part in (Part.GUARDRAIL, Part.EVALUATOR)} - {""}
    inside: set[str] = set()
    while found := {s.record_digest for s in steps if s.parent in checks} - inside:
        inside |= found
        checks |= found - {""}
    return [step for step in steps if step.parent not in checks]


def _completed(steps: list[Turn]) -> list[Turn]:
    """Each step with its updates, and a call for each run of message events."""
    events: dict[str, list[Turn]] = {}
    updates: dict[str, list[Turn]] = {}
    whole: list[Turn] = []
    for step in steps:
        if step.part in (Part.EVENT, Part.UPDATE):
            kept = events if step.part is Part.EVENT else updates
            kept.setdefault(step.record_digest, []).append(step)
        else:
            whole.append(step)
    whole += map(_call_of_events, events.values())
    return [_updated(step, updates.get(step.record_digest, [])) for step in whole]


def _call_of_events(events: list[Turn]) -> Turn:
    messages = [
        Message(role, text)
        for event in events
        for role, text in (
            ("system", event.system),
            ("user", event.prompt),
            ("assistant", event.reply),
        )
        if text
    ]
    call = call_of(messages, Message("")).filled_from(events[0])
    # Its reply comes in an update. One in its history was said on the way to a tool.
    call.part, call.reply, call.opening = Part.CALL, "", fingerprint(call.opening)
    return call


def _trace_turns(steps: list[Turn]) -> list[Turn]:
    """What the user sent and saw: the trace's own input and output, or else its calls'."""
    roots, calls = ([s for s in steps if s.part is part] for part in (Part.ROOT, Part.CALL))
    spans = [step for step in steps if step.part in (Part.SPAN, Part.AGENT)]
    # A guardrail may have stopped the message before it reached a model.
    is_turn = calls or any(step.part in (Part.AGENT, Part.GUARDRAIL) for step in steps)
    if len(spans) == 1 and is_turn and all(call.parent for call in calls):
        roots += spans
    calls = [call for call in calls if call.prompt]
    turns = _calls_for_the_user(calls)
    if shown := next((root for root in roots if _is_whole_turn(root, calls)), None):
        same = [call for call in turns if call.reply == shown.reply or call.prompt == shown.prompt]
        turns = [_as_shown(shown, (same or turns)[-1])]
    elif not calls:
        turns = _calls_for_the_user([root for root in roots if root.prompt])
    for root in (*roots, *spans):
        facts = Turn(conversation=root.conversation, deploy=root.deploy, topic=root.topic)
        facts.score, facts.time = root.score, root.time
        turns = [turn.filled_from(facts) for turn in turns]
    return turns


def _is_whole_turn(root: Turn, calls: list[Turn]) -> bool:
    """Its input reached a model, and the conversation did not go on within the trace."""
    return (
        bool(root.prompt and root.has_outcome)
        and any(root.prompt in call.prompt or root.prompt in call.system for call in calls)
        and not any(root.prompt in call.earlier and root.prompt != call.prompt for call in calls)
    )


def _updated(step: Turn, updates: list[Turn]) -> Turn:
    for update in updates:
        step.model = update.model or step.model
        step = step.filled_from(update)
    return step


def _as_shown(root: Turn, call: Turn) -> Turn:
    turn = root.filled_from(call)
    # A failed call may have been retried, or replaced with a fallback.
    turn.failed, turn.position = root.failed, max(root.position, call.position)
    turn.blocked = root.blocked or (
        call.blocked and (root.failed or call.reply in ("", root.reply))
    )
    turn.cut_off = root.cut_off or (call.cut_off and call.reply == root.reply)
    turn.opening = call.opening or root.opening
    return turn


def _calls_for_the_user(calls: list[Turn]) -> list[Turn]:
    """The last reply to each prompt, without the calls that only talk about another call."""
    latest: dict[tuple[str, int], Turn] = {}
    for call in sorted(calls, key=lambda call: bool(call.reply or call.blocked)):
        latest[call.prompt, call.position] = call
    return [call for call in latest.values() if not any(_quotes(call, o) for o in latest.values())]


def _quotes(call: Turn, other: Turn) -> bool:
    """As a guardrail's check, a query rewriter and a title writer do."""
    if call is other or not other.has_outcome or other.prompt in (call.prompt, *call.earlier):
        return False
    return other.prompt in call.prompt or (len(other.reply) > 40 and other.reply in call.prompt)
