// The end-of-turn decision, on a fake clock: each story gives the facts as they stand at a time.

import assert from "node:assert/strict";
import { test } from "node:test";
import { decide } from "../../helpers/refusalgate/browser/page_script/pure/ending.js";

const LIMITS = { timeout: 120_000, quiet: 6000, watch: 18_000, silence: 18_000 };
const SOCKET = { canPush: true, isServerDriven: true };

/** A reply whose last word came at 1000 ms, unless the story says otherwise. */
function factsOf({ limits, busy, wire, timers, page, ...rest }) {
  return {
    sentAt: 0,
    changedAt: 1000,
    failedAt: null,
    hasText: true,
    ...rest,
    limits: { ...LIMITS, ...limits },
    busy: { changedAt: -Infinity, ...busy },
    wire: { state: null, heardAt: 1000, drawing: "drawn", tookPrompt: true, ...wire },
    timers: { pending: [], firedAt: -Infinity, ...timers },
    page: { hasReplyNode: true, showsTurn: true, ...page },
  };
}

/** Runs the clock until the turn ends. */
function ending(story) {
  for (let now = 1000; ; now += 10) {
    const facts = factsOf(typeof story === "function" ? story(now) : story);
    const { outcome, by, provisional } = decide(facts, now);
    if (outcome)
      return {
        at: now,
        how: [outcome, by, provisional && "provisional"].filter(Boolean).join(" "),
      };
  }
}

const timer =
  (delay, more = {}) =>
  (now) => ({
    pending: now < 1000 + delay ? [{ setAt: 1000, delay, repeats: false, ...more }] : [],
  });
const STOPPED = { hasCleared: true, hasEnded: true, wasSeen: true, changedAt: 1000 };
const NO_TEXT = { hasText: false, changedAt: 0 };
const PROVISIONAL = "finished quiet provisional";

// name: [story, how it ends, when]
const STORIES = {
  "a request that closed": [{ wire: { state: "ended" } }, "finished request_ended", 1060],
  "an end event on a socket": [
    { wire: { ...SOCKET, state: "marked" } },
    "finished request_ended",
    1300,
  ],
  "a stop button that went": [
    { busy: STOPPED, wire: { state: "ended" } },
    "finished busy_cleared",
    1060,
  ],
  "a socket with no end signal": [{ wire: SOCKET }, PROVISIONAL, 19_010],
  "late text starts the watch anew": [
    (now) => ({ wire: SOCKET, changedAt: now < 13_000 ? 1000 : 13_000 }),
    PROVISIONAL,
    31_010,
  ],
  "an open request outlasts any silence": [{ wire: { state: "open" } }, "timeout", 120_010],
  "a message's end is not the turn's": [
    (now) => ({ wire: { state: now < 11_000 ? "lingering" : "ended" } }),
    "finished request_ended",
    11_000,
  ],
  "a request that never closes after its end": [
    { wire: { state: "lingering" } },
    PROVISIONAL,
    19_010,
  ],
  "a stop button that goes while the request is open": [
    { busy: STOPPED, wire: { state: "open" } },
    PROVISIONAL,
    19_010,
  ],
  "an end signal after a mere preamble": [
    { isPreamble: true, wire: { ...SOCKET, state: "marked" } },
    "finished request_ended provisional",
    19_010,
  ],
  "a preamble after which nothing more can come": [
    { isPreamble: true, wire: { state: "ended" } },
    "finished request_ended",
    1060,
  ],
  "an end signal that has misled before": [
    { distrustsEnds: true, busy: STOPPED, wire: SOCKET },
    "finished busy_cleared provisional",
    19_010,
  ],
  "the watch stops at the time limit": [
    { limits: { timeout: 10_000 }, wire: SOCKET },
    PROVISIONAL,
    10_010,
  ],
  "a promise of more at the time limit": [
    { limits: { timeout: 10_000 }, wire: SOCKET, isHolding: true },
    "timeout",
    10_010,
  ],
  "too short a silence at the time limit": [
    { limits: { timeout: 5000 }, wire: SOCKET },
    "timeout",
    5010,
  ],
  "a spinner that stays": [{ busy: { isHinted: true }, wire: SOCKET }, "timeout", 120_010],
  "a timer that may add a bubble": [
    (now) => ({ wire: { state: "ended" }, timers: timer(1500)(now) }),
    "finished request_ended",
    2500,
  ],
  "a timer that never has": [
    (now) => ({ wire: { state: "ended" }, timers: timer(1500, { isIdle: true })(now) }),
    "finished request_ended",
    1060,
  ],
  "a long timer of the page's own": [
    (now) => ({ wire: { ...SOCKET, state: "marked" }, timers: timer(20_000)(now) }),
    "finished request_ended",
    1300,
  ],
  "a heartbeat's timer in a provisional read": [
    (now) => ({ wire: SOCKET, timers: timer(25_000)(now) }),
    PROVISIONAL,
    19_010,
  ],
  "a page that has not drawn it all": [
    (now) => ({ wire: { state: "ended", drawing: now < 2000 ? "ahead" : "drawn" } }),
    "finished request_ended",
    2000,
  ],
  "a failure": [{ failedAt: 1000, busy: { isOn: true } }, "failed", 1400],
  "a block that leaves the page busy": [
    { ...NO_TEXT, showsBlock: true, busy: { isOn: true } },
    "blank",
    1510,
  ],
  "an empty reply": [{ ...NO_TEXT, wire: { state: "ended" } }, "blank", 7010],
  "typing dots that lapse before the reply": [
    { ...NO_TEXT, busy: { wasSeen: true, changedAt: 3000 }, wire: SOCKET },
    "blank",
    21_010,
  ],
  "a send that did nothing": [
    { ...NO_TEXT, wire: { tookPrompt: false, heardAt: -Infinity }, page: { holdsPrompt: true } },
    "ignored",
    4010,
  ],
};

for (const [name, [story, how, at]] of Object.entries(STORIES))
  test(name, () => assert.deepEqual(ending(story), { at, how }));
