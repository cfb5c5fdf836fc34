// The Vercel AI SDK's UI message stream, and its older lines such as 0:"text".

const PART = /^((text|reasoning)-(start|delta|end)|(start|finish)-step|tool-(input|output)-\w+)$/;

/** @type {import("./reading.js").Protocol} */
export function vercel({ name, data }) {
  if (/^\w:$/.test(name)) return name === "d:" ? { progress: "ended" } : {};
  const type = String(data?.type);
  if (type === "abort") return { aborted: true };
  // A server may merge several models' streams, each with a finish of its own.
  if (type === "finish") return { progress: "ended", failed: data.finishReason === "error" };
  if (type === "text-delta") return { progress: "owed" };
  return PART.test(type) || /^(data|source)-/.test(type) ? {} : undefined;
}
