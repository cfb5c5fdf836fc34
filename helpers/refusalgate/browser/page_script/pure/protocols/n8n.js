// n8n's streaming webhook. Each run of a node has its own begin and end.

/** @type {import("./reading.js").Protocol} */
export function n8n({ data }) {
  if (!data?.metadata?.nodeId) return undefined;
  if (data.type === "error") return { failed: true };
  return { progress: data.type === "end" ? null : "owed" };
}
