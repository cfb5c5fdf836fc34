// One request or socket: what went out on it during this turn, and what came back.

import { now, timers } from "./clock.js";
import { announceChange } from "./dom.js";
import { marksOf } from "./pure/end_event.js";
import { eventOf, eventsIn, LineEvents, looksLikeEvents } from "./pure/framing.js";
import { parsed, walkJson } from "./pure/json.js";
import { TEXT_KEY } from "./pure/protocols/homemade.js";
import { readEvent } from "./pure/protocols/index.js";
import { letters } from "./pure/words.js";

/** @typedef {import("./pure/framing.js").WireEvent} WireEvent */

/**
 * How a channel broke. chat/outcome.py puts each into words.
 * @typedef {"no_answer" | "broke_off" | "mid_event" | "unfinished" | "aborted" | "given_up"
 *   | "timed_out" | "closed" | "closed_before_send"} Loss
 */

/**
 * What the turn asks of every channel.
 * @typedef {object} Listener
 * @property {string | null} endEvent
 * @property {boolean} keepsEvents
 * @property {(channel: Channel, event: WireEvent) => boolean} isForAnotherChat
 */

const KEPT_CHARS = 1_000_000;
const KEPT_EVENTS = 2000;
const KEPT_SIGNALS = 60;
// providers.py reads the events in which one of these keys or words has a value.
const MAY_SIGNAL = /(?:reason|refusal|error|fail|guardrail)(?!\w*"\s*:\s*null)/i;

/** What one channel received during one turn. */
class Reception {
  raw = "";
  firstHeardAt = Infinity;
  heardAt = -Infinity;
  /** When a protocol first saw a message of the assistant's. */
  repliedAt = Infinity;
  eventCount = 0;
  lines = new LineEvents();
  /** The strings under each path of keys, in order. @type {Map<string, string[]>} */
  fields = new Map();
  fieldChars = 0;
  /** @type {Set<string>} */
  ids = new Set();
  /** @type {import("./pure/end_event.js").HeardEvent[]} */
  events = [];
  /** @type {WireEvent[]} */
  signals = [];
  /** @type {import("./pure/protocols/reading.js").Memory} */
  memory = {};
  /** @type {import("./pure/protocols/reading.js").Progress} */
  progress = null;
  /** The event that reported a failure. @type {string | null} */
  error = null;
  /** @type {Loss | null} */
  loss = null;
  #letters = { forLength: -1, text: "" };

  /** All that was said, as letters. A streamed text is whole again once its field is joined up. */
  get letters() {
    const length = this.raw.length + this.fieldChars;
    if (this.#letters.forLength !== length) {
      const joined = [...this.fields.values()].map((pieces) => pieces.join(""));
      const text = letters([...joined, this.raw.replace(/^data: ?|<[^<>]*>/gm, "")].join());
      this.#letters = { forLength: length, text };
    }
    return this.#letters.text;
  }

  get hasEnded() {
    return this.progress === "ended" || this.progress === "sealed";
  }

  /** @param {string} text */
  hear(text) {
    this.heardAt = now();
    this.firstHeardAt = Math.min(this.firstHeardAt, this.heardAt);
    if (this.raw.length < KEPT_CHARS) this.raw += text;
    announceChange();
  }

  /** @param {WireEvent} event @param {Listener | null} listener */
  take(event, listener) {
    this.eventCount++;
    const texts = this.#keepStrings(event);
    const marks = listener?.endEvent || listener?.keepsEvents ? marksOf(event) : [];
    if (listener?.keepsEvents && this.events.length < KEPT_EVENTS)
      this.events.push({ at: now(), marks, texts });
    if (event.data !== undefined && MAY_SIGNAL.test(`${event.name} ${event.text}`)) {
      if (this.signals.length >= KEPT_SIGNALS) this.signals.splice(KEPT_SIGNALS / 2, 1);
      this.signals.push(event);
    }
    const { progress, failed, aborted } = readEvent(event, this.memory);
    if (progress !== undefined) this.progress = progress;
    if (marks.includes(listener?.endEvent ?? "")) this.progress = "sealed";
    if (failed)
      this.error ??=
        event.data === undefined ? event.text || event.name : JSON.stringify(event.data);
    if (aborted) this.loss = "aborted";
    if (this.memory.hasReply) this.repliedAt = Math.min(this.repliedAt, now());
  }

  /** @param {WireEvent} event */
  #keepStrings({ name, text, data }) {
    // Some formats send the reply, its reasoning and all else under one key, in different kinds of event.
    const prefix = [name, data?.type, data?.event].filter(
      (kind) => kind && typeof kind === "string",
    );
    /** @type {[string, string][]} */
    const texts =
      typeof data === "object" ? [] : [[prefix.join(), typeof data === "string" ? data : text]];
    walkJson(data, (key, value, path) => {
      if (value && typeof value === "string") texts.push([[...prefix, ...path, key].join(), value]);
      const isId = /(id|token|job|task|url|stream|ticket)$/i.test(key) && !TEXT_KEY.test(key);
      if (isId && /string|number/.test(typeof value) && value !== "") this.ids.add(String(value));
    });
    for (const [field, piece] of texts.filter(([, each]) => each)) {
      const pieces = this.fields.get(field) ?? [];
      if (this.fieldChars > 4 * KEPT_CHARS) pieces.splice(0, pieces.length / 2);
      pieces.push(piece);
      this.fields.set(field, pieces);
      this.fieldChars += piece.length;
    }
    return texts;
  }
}

export class Channel {
  /** @type {Listener | null} */
  static listener = null;

  open = true;
  /** It was opened during this turn. */
  isNew = true;
  inBackground = !timers.inTurn;
  startedAt = now();
  closedAt = Infinity;
  status = 0;
  contentType = "";
  isBeacon = false;
  ledToLogin = false;
  /** The page cannot tell an EventSource that ended from one that died. Playwright can. */
  mayHaveDied = false;
  /** @type {string[]} */
  sent = [];
  got = new Reception();

  /** @param {"request" | "events" | "socket"} kind @param {string} url */
  constructor(kind, url) {
    this.kind = kind;
    this.url = URL.parse(url, document.baseURI) ?? new URL("about:blank");
  }

  startTurn() {
    this.isNew = false;
    this.sent = [];
    this.got = new Reception();
  }

  get isStream() {
    return (
      this.kind !== "request" ||
      /event-stream|ndjson|jsonl/.test(this.contentType) ||
      this.got.eventCount > 1
    );
  }

  get isFaulty() {
    return !!(this.status >= 400 || this.got.error || this.got.loss || this.ledToLogin);
  }

  /** @param {string} text */
  takeMessage(text, name = "") {
    this.got.hear(text);
    this.#take(eventsIn(text, name));
  }

  /** @param {string} text */
  takeChunk(text) {
    this.got.hear(text);
    const events = this.got.lines.take(text);
    if (this.isStream || looksLikeEvents(this.got.raw)) this.#take(events);
  }

  /** @param {WireEvent[]} events */
  #take(events) {
    const { listener } = Channel;
    for (const event of events)
      if (!listener?.isForAnotherChat(this, event)) this.got.take(event, listener);
  }

  /** @param {Loss | null} loss how it broke, if it did */
  close(loss = null) {
    if (!this.open) return;
    [this.open, this.closedAt] = [false, now()];
    const { got } = this;
    const isTorn = this.isStream && got.lines.isInMidEvent;
    if (this.kind === "request" && !got.eventCount && parsed(got.raw) !== undefined)
      this.#take([eventOf(got.raw)]);
    else if (!isTorn && (this.isStream || got.eventCount)) this.#take(got.lines.take("\n\n"));
    const endsEarly = this.isStream && (got.progress === "owed" || got.progress === "pending");
    if (!got.hasEnded)
      got.loss ??= loss ?? (isTorn ? "mid_event" : endsEarly ? "unfinished" : null);
    announceChange();
  }
}
