// AG-UI, as CopilotKit speaks it. A run holds many messages, and ends with RUN_FINISHED.

const IN_RUN = /^(RUN_STARTED|(TEXT_MESSAGE|TOOL_CALL|STEP|THINKING|REASONING)_[A-Z_]+)$/;
const STATE = /^((STATE|MESSAGES|ACTIVITY)_(SNAPSHOT|DELTA)|RAW|CUSTOM)$/;

/** @type {import("./reading.js").Protocol} */
export function agUi({ data }) {
  if (data?.type === "RUN_FINISHED") return { progress: "sealed" };
  if (data?.type === "RUN_ERROR") return { failed: true };
  if (IN_RUN.test(data?.type)) return { progress: "pending" };
  return STATE.test(data?.type) ? {} : undefined;
}
