// Reads an event by the first protocol that knows it. To add a protocol, add its unit here.

import { agUi } from "./ag_ui.js";
import { anthropic } from "./anthropic.js";
import { bedrock } from "./bedrock.js";
import { directLine } from "./direct_line.js";
import { gemini } from "./gemini.js";
import { homemade } from "./homemade.js";
import { langGraph } from "./langgraph.js";
import { n8n } from "./n8n.js";
import { chatCompletions, responses } from "./openai.js";
import { signalR } from "./signalr.js";
import { vercel } from "./vercel.js";

const PROTOCOLS = [
  ...[chatCompletions, responses, anthropic, gemini, bedrock],
  ...[vercel, agUi, langGraph, n8n, signalR, directLine, homemade],
];

/**
 * @param {import("../framing.js").WireEvent} event @param {import("./reading.js").Memory} memory
 * @returns {import("./reading.js").Reading}
 */
export function readEvent(event, memory) {
  for (const protocol of PROTOCOLS) {
    const reading = protocol(event, memory);
    if (reading) return reading;
  }
  return {};
}
