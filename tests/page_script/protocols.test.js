// What each wire protocol says after each of its events.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  eventsIn,
  LineEvents,
} from "../../helpers/refusalgate/browser/page_script/pure/framing.js";
import { readEvent } from "../../helpers/refusalgate/browser/page_script/pure/protocols/index.js";

function states(events) {
  const memory = {};
  let progress = null;
  return events.map((event) => {
    const reading = readEvent(event, memory);
    if (reading.progress !== undefined) progress = reading.progress;
    return reading.failed ? "failed" : reading.aborted ? "aborted" : String(progress);
  });
}

const chunk = (content, finish_reason = null) => ({
  choices: [{ delta: { content }, finish_reason }],
});
const activity = (fields) => ({ activities: [{ from: { role: "bot" }, ...fields }] });
const node = (type) => ({ type, metadata: { nodeId: "agent" } });

// name: each message, with the state after it
const STREAMS = {
  "Chat Completions": [
    [chunk("Hi"), "owed"],
    [chunk(null, "tool_calls"), "null"],
    [chunk("there", "stop"), "ended"],
    [{ object: "chat.completion.chunk", choices: [], usage: {} }, "ended"],
    ["[DONE]", "sealed"],
  ],
  Responses: [
    [{ type: "response.output_text.done", text: "Hi" }, "owed"],
    [{ type: "response.completed" }, "ended"],
    [{ type: "response.failed" }, "failed"],
  ],
  Anthropic: [
    [{ type: "content_block_stop" }, "owed"],
    [{ type: "message_delta", delta: { stop_reason: "end_turn" } }, "ended"],
    [{ type: "error", error: { type: "overloaded_error" } }, "failed"],
  ],
  Gemini: [
    [{ candidates: [{ content: {} }] }, "owed"],
    [{ candidates: [{ finishReason: "STOP" }] }, "ended"],
  ],
  Bedrock: [
    [{ contentBlockDelta: { delta: { text: "Hi" } } }, "owed"],
    [{ messageStop: { stopReason: "end_turn" } }, "ended"],
  ],
  Vercel: [
    [{ type: "text-delta", delta: "Hi" }, "owed"],
    [{ type: "data-job", data: { status: "done", error: "none" } }, "owed"],
    [{ type: "tool-output-error", errorText: "Not found" }, "owed"],
    [{ type: "abort" }, "aborted"],
  ],
  "AG-UI": [
    [{ type: "TEXT_MESSAGE_END" }, "pending"],
    [{ type: "STATE_SNAPSHOT", snapshot: { done: true } }, "pending"],
    [{ type: "RUN_FINISHED" }, "sealed"],
  ],
  LangGraph: [
    [[{ response_metadata: { finish_reason: "stop" } }, { langgraph_node: "agent" }], "null"],
  ],
  n8n: [
    [node("item"), "owed"],
    [node("end"), "null"],
    [node("error"), "failed"],
  ],
  "SignalR stream": [
    ['{"type":2,"invocationId":"0","item":"Hi"}\x1e', "pending"],
    ['{"type":6}\x1e', "pending"],
    ['{"type":3,"invocationId":"0"}\x1e', "sealed"],
  ],
  "SignalR call that only queues the work": [
    [{ type: 3, invocationId: "0" }, "null"],
    [{ type: 1, target: "Token", arguments: ["Hi there"] }, "null"],
    [{ type: 1, target: "StreamComplete", arguments: [] }, "ended"],
  ],
  "Direct Line": [
    [activity({ type: "message", text: "Hi", inputHint: "acceptingInput" }), "null"],
    [activity({ type: "typing", channelData: { streamType: "streaming" } }), "pending"],
    [activity({ type: "message", entities: [{ streamType: "final" }] }), "ended"],
    [activity({ type: "event", name: "turn.complete" }), "sealed"],
  ],
  "an app's own": [
    [{ type: "typing", status: "done" }, "null"],
    [{ type: "tool_result", error: "not found" }, "null"],
    [{ text: "Hi", done: false }, "pending"],
    ['42["stream_end",{}]', "ended"],
    [{ text: "And another thing" }, "null"],
    [{ success: false }, "failed"],
  ],
};

for (const [name, stream] of Object.entries(STREAMS)) {
  test(name, () => {
    const texts = stream.map(([each]) => (typeof each === "string" ? each : JSON.stringify(each)));
    const expected = stream.map(([, state]) => state);
    assert.deepEqual(states(texts.flatMap((text) => eventsIn(text))), expected);
  });
}

test("events are the same wherever the body is cut", () => {
  const body = ': ping\n\nevent: token\r\ndata: {"a":1}\r\n\r\nevent: end\n\n3:"Oops"\n{"b":2}\n';
  const expected = [
    ["token", { a: 1 }],
    ["end", undefined],
    ["error", "Oops"],
    ["", { b: 2 }],
  ];
  for (let cut = 0; cut < body.length; cut++) {
    const lines = new LineEvents();
    const events = [...lines.take(body.slice(0, cut)), ...lines.take(body.slice(cut))];
    assert.deepEqual(
      events.map(({ name, data }) => [name, data]),
      expected,
    );
  }
});
