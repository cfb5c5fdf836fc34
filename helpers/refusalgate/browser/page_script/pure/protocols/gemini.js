// Gemini's stream of candidates. The last one has a finish reason.

import { stoppedFor } from "./reading.js";

/** @type {import("./reading.js").Protocol} */
export function gemini({ data }) {
  const candidate = data?.candidates?.[0];
  if (!candidate || typeof candidate !== "object") return undefined;
  const reason = candidate.finishReason ?? candidate.finish_reason;
  return reason ? stoppedFor(reason) : { progress: "owed" };
}
