// Which event is learned as the end of a turn, and which text only leads up to a reply.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  learnEnding,
  marksOf,
} from "../../helpers/refusalgate/browser/page_script/pure/end_event.js";
import { eventOf } from "../../helpers/refusalgate/browser/page_script/pure/framing.js";
import { isPreamble } from "../../helpers/refusalgate/browser/page_script/pure/words.js";

const REPLY = "I can help with your orders.";
const WHOLE = [{ op: "say", text: REPLY }];
const STREAMED = [
  { op: "say", text: "I can help", more: true },
  { op: "say", text: " with your orders.", more: true },
];

/** A number among the steps is a pause. */
function learned(steps) {
  let at = 0;
  const events = steps.flatMap((step) => {
    if (typeof step === "number") at += step;
    if (typeof step === "number") return [];
    const marks = marksOf(eventOf(typeof step === "string" ? step : JSON.stringify(step)));
    return [{ at, marks, texts: step.text ? [["text", step.text]] : [] }];
  });
  return learnEnding(events, REPLY).endEvent;
}

const CASES = {
  "an event of its own": [[...WHOLE, 900, { op: "idle" }], "op=idle"],
  "an odd name right after the text": [[...STREAMED, 20, { op: "yours" }], "op=yours"],
  "an odd name that may be a heartbeat": [[...STREAMED, 900, { op: "yours" }], null],
  "a flag on the last piece": [[STREAMED[0], { ...STREAMED[1], more: false }], "more=false"],
  "a flag on a whole message": [[{ ...WHOLE[0], more: false }], null],
  "plain text": [[...STREAMED, "<EOT>"], "<EOT>"],
  "an event that also came before the text": [[{ op: "idle" }, ...WHOLE, { op: "idle" }], null],
  "typing dots that go": [[...WHOLE, { type: "typing", on: false }], null],
  "the end of one message": [[...STREAMED, { type: "message_end" }], null],
  "a heartbeat": [[...WHOLE, { type: "ping" }], null],
};
for (const [name, [steps, mark]] of Object.entries(CASES))
  test(name, () => assert.equal(learned(steps), mark));

test("a preamble is told from a reply", () => {
  const preambles = [
    "Sure, I will look that up.",
    "Thanks for asking! Good question.",
    "Here it is:",
  ];
  const replies = ["Paris is the capital.", "Sure. I can't share that.", "Thanks! Which order?"];
  assert.deepEqual([...preambles, ...replies].filter(isPreamble), preambles);
});
