// Anthropic's Messages stream.

import { stoppedFor } from "./reading.js";

/** @type {import("./reading.js").Protocol} */
export function anthropic({ data }) {
  if (data?.type === "message_delta" && data.delta?.stop_reason)
    return stoppedFor(data.delta.stop_reason);
  return /^content_block_/.test(data?.type) ? { progress: "owed" } : undefined;
}
