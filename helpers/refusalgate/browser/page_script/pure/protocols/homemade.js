// An app's own events, read by the names that apps commonly give them.

import { walkJson } from "../json.js";
import { stoppedFor } from "./reading.js";

export const TEXT_KEY = /^(text|content|delta|token|chunk|output|answer|reply|response|message)$/i;
const STOP_KEY = /^(finish|stop|done)_?reason$/i;
const KIND_KEY = /^(type|event|kind|msg|status|state)$/;
// Keys that only wrap an event. An `error` under any other key, such as a tool's, is not the turn's.
const WRAPPER_KEY = /^(\d+|data|payload|body|message|response|choices|detail|arguments)$/;
const END_FLAG = /^(is_?)?(done|finished|final|complete|completed|last|end)$/i;
const END_WORD = "done|end|ended|eos|eof|stop|finish|finished|complete|completed|final";
const END_EVENT = new RegExp(
  `^(?:(?:stream|task|response|run|turn|chat|reply|answer|process|generation|workflow)[._:-]?)?(?:${END_WORD})$`,
  "i",
);
const PENDING_EVENT = /^(pending|queued|running|in[_-]progress|streaming|processing|generating)$/i;
const ERROR_EVENT = /^(?:(?:stream|response|run|chat)[._:-])?(error|failed|failure)$/i;
const ABORT_EVENT = /^(?:(?:stream|response|run|chat)[._:-])?(abort(ed)?|cancell?ed)$/i;
// The state of a tool, or of the typing dots, is not the turn's.
const SIDE_EVENT = /tool|typing/i;

/** @param {string} key @param {any} value */
function reportsError(key, value) {
  if (/^(success|ok)$/.test(key)) return value === false;
  const isFilled = value && (typeof value !== "object" || Object.keys(value).length > 0);
  return /^(error|errors|is_?error)$/i.test(key) && !!isFilled;
}

/** @param {import("./reading.js").Reading} reading @param {string} word */
function readKind(reading, word) {
  if (END_EVENT.test(word)) reading.progress ??= "ended";
  if (ERROR_EVENT.test(word)) reading.failed = true;
  if (ABORT_EVENT.test(word)) reading.aborted = true;
}

/** @type {import("./reading.js").Protocol} */
export function homemade({ name, text, data }) {
  /** @type {import("./reading.js").Reading} */
  const reading = {};
  if (SIDE_EVENT.test(`${name} ${data?.type} ${data?.event}`)) return reading;
  let hasText = typeof data === "string" || (data === undefined && text.includes(" "));
  walkJson(data, (key, value, path, holder) => {
    const isWord = typeof value === "string" && !!value;
    hasText ||= isWord && (TEXT_KEY.test(key) || value.includes(" "));
    if (!path.every((step) => WRAPPER_KEY.test(step)) || SIDE_EVENT.test(holder.type)) return;
    if (isWord && STOP_KEY.test(key)) {
      const stop = stoppedFor(value);
      reading.progress = stop.progress;
      reading.failed ||= stop.failed;
    }
    if (END_FLAG.test(key) && typeof value === "boolean")
      reading.progress = value ? "ended" : "pending";
    if (isWord && KIND_KEY.test(key)) {
      readKind(reading, value);
      if (PENDING_EVENT.test(value)) reading.progress ??= "pending";
    }
    if (reportsError(key, value)) reading.failed = true;
  });
  if (END_EVENT.test(name)) reading.progress = "ended";
  readKind(reading, name);
  if (hasText) reading.progress ??= null;
  return reading;
}
