// Cuts what a channel receives into events: SSE, JSON lines, Socket.IO and SignalR.

import { parsed } from "./json.js";

/** @typedef {{name: string, text: string, data: any}} WireEvent `data` is `text`, parsed. */

const LONGEST_LINE = 1_000_000;

/** @param {string} text @param {string} name @returns {WireEvent} */
export function eventOf(text, name = "") {
  const data = parsed(text);
  // Socket.IO names an event in its first item, and SignalR in `target`.
  if (Array.isArray(data) && typeof data[0] === "string")
    return { name: data[0], text, data: data.length > 2 ? data.slice(1) : data[1] };
  return { name: data?.type === 1 && data.target ? String(data.target) : name, text, data };
}

/** The events in one message of a socket or an EventSource. @param {string} message */
export const eventsIn = (message, name = "") =>
  message
    .split("\x1e")
    .filter((part, index) => part || !index)
    .map((part) => eventOf(part.replace(/^\d+(?:\/[^,]*,)?\d*(?=[[{])/, ""), name));

/** Plain text may quote JSON, which must not be taken for an event. @param {string} start */
export const looksLikeEvents = (start) => /^(data:|event:|\w:["{[]|\{".*\}\r?\n)/.test(start);

/** Reads a response body that holds one event a line. */
export class LineEvents {
  #rest = "";
  #name = "";

  /** @param {string} chunk */
  take(chunk) {
    const lines = (this.#rest + chunk).split(/\r?\n/);
    this.#rest = (lines.pop() ?? "").slice(0, LONGEST_LINE);
    return lines.flatMap((line) => this.#line(line));
  }

  get isInMidEvent() {
    return /^(data: ?)?\{/.test(this.#rest) && !parsed(this.#rest.replace(/^data:/, ""));
  }

  /** @param {string} line @returns {WireEvent[]} */
  #line(line) {
    if (/^(:|id:|retry:)/.test(line)) return [];
    const [, field, value] = line.match(/^(event|data|\w): ?(.*)$/s) ?? [line, "", line];
    const name = this.#name;
    this.#name = field === "event" ? value : "";
    if (field === "event" || !line) return name ? [eventOf("", name)] : [];
    // Vercel's older format names each line by one character, and "3" is its error.
    return [eventOf(value, field === "3" ? "error" : field.length === 1 ? `${field}:` : name)];
  }
}
