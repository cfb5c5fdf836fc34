// What a protocol makes of one event.

/**
 * - "pending": more is promised, so the turn waits for it.
 * - "owed": the format closes with an end event, so a stream that stops here was cut off.
 * - "ended": a message is whole. The turn may go on.
 * - "sealed": the turn is over.
 * - null: nothing is known.
 * @typedef {"pending" | "owed" | "ended" | "sealed" | null} Progress
 */

/** @typedef {{progress?: Progress, failed?: boolean, aborted?: boolean}} Reading */

/**
 * What is remembered of a channel's earlier events in this turn.
 * @typedef {{hasReply?: boolean}} Memory
 */

/**
 * Gives undefined for an event of another protocol.
 * @typedef {(event: import("../framing.js").WireEvent, memory: Memory) => Reading | undefined} Protocol
 */

/** A model that stops to call a tool has not finished. @param {unknown} reason @returns {Reading} */
export const stoppedFor = (reason) => ({
  progress: /tool|function|pause/i.test(String(reason)) ? null : "ended",
  failed: reason === "error",
});
