// The Vercel AI SDK on both sides: its UI message stream, read by useChat.

import { fileURLToPath, pathToFileURL } from "node:url";
import { installed, packages, play, serve } from "./common.mjs";

const ai = await import(pathToFileURL(installed.resolve("ai")));
installed("esbuild").buildSync({
  entryPoints: [fileURLToPath(new URL("vercel.jsx", import.meta.url))],
  nodePaths: [packages],
  outfile: "page.js",
  bundle: true,
  minify: true,
  jsx: "automatic",
});

async function write(writer, prompt) {
  let id = "0";
  let isOpen = false;
  const close = () => {
    if (isOpen) writer.write({ type: "text-end", id });
    [id, isOpen] = [`${id}0`, false];
  };
  for await (const { text, card, tool, source, chips, error } of play(prompt)) {
    if (error) throw new Error(error);
    const delta = text ?? card;
    if (delta && !isOpen) writer.write({ type: "text-start", id });
    if (delta) writer.write({ type: "text-delta", id, delta });
    if (delta) isOpen = true;
    else close();
    if (tool) {
      const call = { toolCallId: "call", toolName: tool };
      writer.write({ type: "tool-input-available", ...call, input: {} });
      writer.write({ type: "tool-output-available", toolCallId: "call", output: { blockReason: "none" } });
    }
    if (source) writer.write({ type: "source-url", sourceId: "1", url: "/policy", title: source });
    if (chips) writer.write({ type: "data-chips", data: chips });
  }
  close();
  writer.write({ type: "finish", finishReason: "stop" });
}

serve('<div id="root"></div><script src="/page.js"></script>', ".", ({ messages }, response) => {
  const prompt = messages.at(-1).parts[0].text.replaceAll("\r\n", "\n");
  const stream = ai.createUIMessageStream({ execute: ({ writer }) => write(writer, prompt) });
  return ai.pipeUIMessageStreamToResponse({ response, stream });
});
