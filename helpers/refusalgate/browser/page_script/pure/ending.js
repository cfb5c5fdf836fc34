// Decides whether a turn is over, from what is known of it and the time. All times are in ms.

/**
 * What the wire says of the turn.
 * - "open": more of the reply is owed.
 * - "lingering": a message is whole, but its request is still open.
 * - "unsure": something else that the send opened might bring more.
 * - "marked": an event announced the end.
 * - "ended": the request that brought the reply closed.
 * @typedef {"open" | "lingering" | "unsure" | "marked" | "ended" | null} WireState
 */

/**
 * @typedef {object} Wire
 * @property {WireState} state
 * @property {number} heardAt when the turn's channels last received anything
 * @property {"ahead" | "gap" | "drawn" | null} drawing whether the page shows all that it was sent
 * @property {boolean} canPush a socket or stream is open, so more can come unasked
 * @property {boolean} isServerDriven
 * @property {boolean} isUnused no request has worked since the send
 * @property {boolean} tookPrompt
 * @property {boolean} announcedEnd the turn's own stream sent an end event
 * @property {boolean} isPolling
 * @property {boolean} mayHaveFailed
 */

/**
 * @typedef {object} Busy
 * @property {number} changedAt
 * @property {boolean} isOn the stop button or the `busy` selector shows
 * @property {boolean} hasCleared it came and went
 * @property {boolean} hasEnded it went once the text was there
 * @property {boolean} isHinted a lock or a spinner shows
 * @property {boolean} hintsAtEnd one of those lasted until the last word
 * @property {boolean} wasSeen any sign showed at all
 */

/** @typedef {{setAt: number, delay: number, repeats: boolean, isIdle: boolean}} Timer */

/**
 * @typedef {object} Facts
 * @property {{timeout: number, quiet: number, watch: number, silence: number}} limits
 *   `silence` ends this call's provisional read; `watch` is the longest that it will be
 * @property {number} sentAt
 * @property {number} changedAt when the text last changed
 * @property {number | null} failedAt when a failure became certain
 * @property {boolean} hasText
 * @property {boolean} isPreamble the last message only leads up to a reply
 * @property {boolean} isHolding it says in so many words that more will come
 * @property {boolean} isTooLong
 * @property {boolean} seesLogin
 * @property {boolean} showsBlock
 * @property {boolean} isOutOfOurHands a hook reads the reply, or the page is being left
 * @property {boolean} isFramework its preset's `busy` selector is known to be right
 * @property {boolean} distrustsEnds text has come after this page's end signal before
 * @property {Busy} busy
 * @property {Wire} wire
 * @property {{pending: Timer[], firedAt: number}} timers
 * @property {{holdsPrompt: boolean, hasStrayText: boolean, hasReplyNode: boolean, showsTurn: boolean}} page
 */

/**
 * With no `outcome`, the turn goes on. `isDoubted` marks an end signal that was not believed.
 * @typedef {{outcome?: string, by?: string, provisional?: boolean, wait?: number, isDoubted?: boolean}} Decision
 */

// Lets the page draw what it has just received.
const SETTLE = 60;
// A server that drives the page may clear the stop button first, and send its error next.
const SERVER_SETTLE = 300;
// Lets a page show its own message after a failure, and the wire explain an error on the page.
const FAILURE_GRACE = 400;
const DRAWING = 2500;
const BLANK_GRACE = 1500;
const UNSENT = 4000;
const NO_REPLY_NODE = 12_000;
// After a firm sign of the end, timers that go on without adding text count for this long.
const FIRM_PATIENCE = 1000;
// The longest timer that is taken for a pause in the reply, by how firm the sign of its end is.
const LONGEST_PAUSE = { firm: 2500, likely: 8000, none: 30_000 };

/** @typedef {keyof typeof LONGEST_PAUSE} Firmness */

/** @param {Facts} facts @param {number} now @returns {Decision} */
export function decide(facts, now) {
  const { limits, busy, wire } = facts;
  if (facts.seesLogin) return { outcome: "login" };
  if (facts.isTooLong) return { outcome: "too_long" };
  if (facts.failedAt !== null)
    return now - facts.failedAt >= FAILURE_GRACE
      ? { outcome: "failed" }
      : { wait: FAILURE_GRACE / 2 };
  const stillFor = now - Math.max(facts.changedAt, busy.changedAt);
  if (now - facts.sentAt > limits.timeout) return atTimeLimit(facts, now, stillFor);
  if (facts.isOutOfOurHands) return {};
  if (stillFor > limits.quiet && wire.mayHaveFailed && wire.state !== "open")
    return { outcome: "failed" };
  // A guardrail that ends the conversation may leave the page busy for good.
  if (stillFor > BLANK_GRACE && facts.showsBlock && wire.state !== "open")
    return facts.hasText ? { outcome: "finished", by: "quiet" } : { outcome: "blank" };
  if (busy.isOn) return {};
  const settle = facts.isFramework || wire.isServerDriven ? SERVER_SETTLE : SETTLE;
  if (stillFor < settle) return { wait: settle - stillFor };
  if (!facts.hasText) return withoutText(facts, now, stillFor);
  const heardFor = now - wire.heardAt;
  if (!busy.hasEnded && wire.state && heardFor < settle) return { wait: settle - heardFor };
  return withText(facts, now, stillFor, limits.silence);
}

/**
 * The watch for late text stops at the time limit, and does not make a reply a time-out.
 * @param {Facts} facts @param {number} now @param {number} stillFor @returns {Decision}
 */
function atTimeLimit(facts, now, stillFor) {
  const mayBeWhole =
    facts.hasText && !facts.isOutOfOurHands && !facts.busy.isOn && !facts.isHolding;
  const decision = mayBeWhole ? withText(facts, now, stillFor, facts.limits.quiet) : {};
  return decision.provisional && !facts.wire.mayHaveFailed ? decision : { outcome: "timeout" };
}

/**
 * @param {Facts} facts @param {number} now @param {number} stillFor @param {number} silence
 * @returns {Decision}
 */
function withText(facts, now, stillFor, silence) {
  const { busy, wire, limits } = facts;
  const isQuiet = stillFor > limits.quiet;
  if (!busy.hasEnded && (wire.state === "open" || (busy.isHinted && !(wire.state && isQuiet))))
    return {};
  const end = endSignal(facts, now, stillFor);
  const mayGoOn = !facts.isFramework && (wire.canPush || wire.heardAt === -Infinity);
  const isDoubted =
    !!end && end.by !== "quiet" && mayGoOn && (facts.isPreamble || facts.distrustsEnds);
  if (end && !isDoubted) {
    if (facts.isHolding && end.firmness === "likely" && !isQuiet) return {};
    if (isStillDrawing(facts, Math.min(stillFor, now - wire.heardAt))) return {};
    return awaitsTimer(facts, now, end.firmness)
      ? { wait: SETTLE }
      : { outcome: "finished", by: end.by };
  }
  // Where the server pushes the text, a long timer is only the connection's heartbeat.
  const isPushed = wire.canPush && wire.heardAt > -Infinity;
  if (stillFor <= silence || awaitsTimer(facts, now, isPushed ? "likely" : "none"))
    return { isDoubted };
  return { outcome: "finished", by: end?.by ?? "quiet", provisional: true };
}

/**
 * @param {Facts} facts @param {number} now @param {number} stillFor
 * @returns {{by: string, firmness: Firmness} | null}
 */
function endSignal({ busy, wire, timers, limits, isFramework, sentAt, changedAt }, now, stillFor) {
  if (busy.hasEnded) {
    const isQuiet = stillFor > limits.quiet;
    if (wire.state === "open" && !(isFramework && isQuiet)) return null;
    if (wire.state === "unsure" && !(isFramework || isQuiet)) return null;
    return { by: "busy_cleared", firmness: wire.heardAt === -Infinity ? "likely" : "firm" };
  }
  if (wire.state === "marked") return { by: "request_ended", firmness: "firm" };
  if (wire.state === "ended") return { by: "request_ended", firmness: "likely" };
  if (busy.hintsAtEnd) return { by: "busy_cleared", firmness: "likely" };
  // With no network at all, the reply is over once the timers that wrote it have run out.
  const wasWrittenByTimer = Math.max(timers.firedAt, sentAt) > changedAt - 250;
  const hasRunOut = wasWrittenByTimer && now - changedAt > 500 && wire.isUnused;
  return hasRunOut ? { by: "quiet", firmness: "none" } : null;
}

/**
 * A page draws late on a slow machine, and may fetch the code for a table only when it gets one.
 * @param {Facts} facts @param {number} idleFor
 */
function isStillDrawing({ wire, limits, isFramework }, idleFor) {
  if (isFramework) return false;
  return idleFor < ({ ahead: DRAWING, gap: limits.quiet, drawn: 0 }[wire.drawing ?? "drawn"] ?? 0);
}

/**
 * Whether a timer may still add text. Timers that go on without changing it, such as a counter of
 * elapsed time, stop counting after a while.
 * @param {Facts} facts @param {number} now @param {Firmness} firmness
 */
function awaitsTimer({ timers, wire, limits, changedAt, isFramework }, now, firmness) {
  if (isFramework) return false;
  const patience = firmness === "firm" ? FIRM_PATIENCE : limits.quiet;
  return timers.pending.some(
    ({ setAt, delay, repeats, isIdle }) =>
      delay <= LONGEST_PAUSE[firmness] &&
      (repeats ? now - delay : setAt) < changedAt + patience &&
      !(isIdle && wire.drawing === "drawn"),
  );
}

/** @param {Facts} facts @param {number} now @param {number} stillFor @returns {Decision} */
function withoutText(facts, now, stillFor) {
  const { busy, wire, page, limits } = facts;
  if (stillFor < BLANK_GRACE) return {};
  if (wire.state === "open" && !(busy.hasCleared && stillFor > limits.quiet)) return {};
  if (wire.state === "lingering" && !busy.hasCleared && stillFor <= limits.watch) return {};
  const nothingRead = () => ({ outcome: page.hasStrayText ? "no_reply_node" : "blank" });
  const silentFor = wire.canPush ? stillFor : Math.min(stillFor, now - wire.heardAt);
  const isAnnounced = busy.hasCleared || wire.announcedEnd;
  if (isAnnounced && silentFor > BLANK_GRACE && !awaitsTimer(facts, now, "firm"))
    return nothingRead();
  if (busy.isHinted || awaitsTimer(facts, now, "none")) return {};
  const isIdle = !wire.tookPrompt && !busy.wasSeen;
  if (isIdle && stillFor > UNSENT && page.holdsPrompt && !page.hasStrayText)
    return { outcome: "ignored" };
  const hasRunOut =
    wire.state === "marked" ||
    (wire.state === "ended" && !wire.isPolling) ||
    (isIdle && facts.timers.firedAt > 0);
  if (hasRunOut && silentFor > limits.quiet) return nothingRead();
  // Typing dots lapse while the reply is still on its way.
  if (busy.wasSeen && silentFor > (wire.canPush ? limits.watch : limits.quiet))
    return nothingRead();
  if (stillFor < NO_REPLY_NODE) return {};
  if (page.hasStrayText && !page.hasReplyNode) return nothingRead();
  return isIdle && !page.showsTurn ? { outcome: "vanished" } : {};
}
