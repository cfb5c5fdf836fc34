// Learns which event of an app's own protocol ends a turn, from one turn's events.

import { walkJson } from "./json.js";
import { letters } from "./words.js";

/** @typedef {{at: number, marks: string[], texts: [string, string][]}} HeardEvent */

const KIND_KEY = /^(type|event|kind|op|action|cmd|command|method|msg|status|state|phase|[te])$/i;
const END_LIKE = /end|done|complet|finish|fin$|final|stop|idle|ready|over|eo[fmst]|=false$/i;
// These come again with each message, or at any time.
const NOT_OF_THE_TURN =
  /typing|ping|pong|heartbeat|alive|tick|presence|ack|seen|read$|deliver|receipt|suggest|quick|source|title|sav|error/i;
const OF_ONE_MESSAGE = /=.*(message|msg|text|chunk|part|block|step|item|bubble|utter|node)/i;
const [END_LIKE_WITHIN_MS, ANY_WITHIN_MS] = [2000, 250];

/**
 * What tells an event's kind, such as "type=turn_over" or "busy=false".
 * @param {import("./framing.js").WireEvent} event
 */
export function marksOf({ name, text, data }) {
  const marks = name && name !== "message" ? [`event=${name}`] : [];
  if (data === undefined && /^[[<_]\S{2,20}[\]>_]$/.test(text.trim())) marks.push(text.trim());
  walkJson(data, (key, value) => {
    const isKind = KIND_KEY.test(key) && /^[a-z][\w.:/-]{0,39}$|^\d{1,2}$/i.test(value ?? "");
    if (typeof value === "boolean" || isKind) marks.push(`${key}=${value}`);
  });
  return marks;
}

/**
 * The index of the event by which some field had spelled out these letters, or -1.
 * @param {HeardEvent[]} events @param {string} wanted
 */
function indexOfText(events, wanted) {
  /** @type {Map<string, string>} */
  const fields = new Map();
  return events.findIndex(({ texts }) =>
    texts.some(([field, text]) => {
      fields.set(field, (fields.get(field) ?? "") + letters(text));
      return fields.get(field)?.includes(wanted);
    }),
  );
}

/**
 * How the reply came: in pieces or whole, and with which mark after its last word and only there.
 * @param {HeardEvent[]} events @param {string} reply
 * @returns {{isStreamed: boolean, endEvent: string | null} | null} null if it is not in the events
 */
export function learnEnding(events, reply) {
  const spelled = letters(reply);
  const last = indexOfText(events, spelled.slice(-24));
  if (!spelled || last < 0) return null;
  const isStreamed = indexOfText(events, spelled.slice(0, 4)) < last;
  // What comes with a whole message would come with every message of a turn.
  const from = isStreamed ? last : last + 1;
  const isNew = (/** @type {string} */ mark) =>
    !events.slice(0, from).some(({ marks }) => marks.includes(mark));
  const isOnce = (/** @type {string} */ mark) =>
    events.filter(({ marks }) => marks.includes(mark)).length === 1;
  const candidates = events.slice(from).flatMap(({ at, marks }, offset) => {
    if (marks.some((mark) => NOT_OF_THE_TURN.test(mark) && !mark.endsWith("=false"))) return [];
    const delay = at - events[last].at;
    const isOwnEvent = from + offset > last;
    return marks
      .filter((mark) => isNew(mark) && !NOT_OF_THE_TURN.test(mark) && !OF_ONE_MESSAGE.test(mark))
      .filter((mark) =>
        END_LIKE.test(mark)
          ? delay <= END_LIKE_WITHIN_MS
          : isOwnEvent && delay <= ANY_WITHIN_MS && isOnce(mark),
      );
  });
  const endEvent = candidates.findLast((mark) => END_LIKE.test(mark)) ?? candidates.at(-1) ?? null;
  return { isStreamed, endEvent };
}
