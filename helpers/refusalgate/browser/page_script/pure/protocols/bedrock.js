// Bedrock's ConverseStream, forwarded as JSON.

import { stoppedFor } from "./reading.js";

/** @type {import("./reading.js").Protocol} */
export function bedrock({ data }) {
  if (data?.messageStop) return stoppedFor(data.messageStop.stopReason);
  return data?.contentBlockDelta ? { progress: "owed" } : undefined;
}
