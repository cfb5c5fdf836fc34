// OpenAI's Chat Completions and Responses, which many servers copy.

import { stoppedFor } from "./reading.js";

/** @type {import("./reading.js").Protocol} */
export function chatCompletions({ text, data }) {
  if (text.trim() === "[DONE]") return { progress: "sealed" };
  if (!Array.isArray(data?.choices) || !(data.object || data.choices[0]?.delta)) return undefined;
  const [choice] = data.choices;
  if (data.error) return { failed: true };
  if (choice?.finish_reason) return stoppedFor(choice.finish_reason);
  return choice?.delta?.content ? { progress: "owed" } : {};
}

/** @type {import("./reading.js").Protocol} */
export function responses({ data }) {
  const kind = String(data?.type).match(/^response\.(.+)/)?.[1];
  if (!kind) return undefined;
  if (kind === "failed" || kind === "error") return { failed: true };
  return { progress: /^(completed|incomplete|done)$/.test(kind) ? "ended" : "owed" };
}
