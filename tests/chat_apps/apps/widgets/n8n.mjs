// n8n's chat widget behind its nameless launcher, over a webhook in streaming mode.

import { join } from "node:path";
import { packages, play, reply, serve } from "./common.mjs";

const PAGE = `<link rel="stylesheet" href="/style.css"><h1>Shop</h1><script type="module">
  import { createChat } from "/chat.bundle.es.js";
  createChat({ webhookUrl: "/webhook", enableStreaming: true });
</script>`;

serve(PAGE, join(packages, "@n8n/chat/dist"), async ({ chatInput }, response) => {
  if (chatInput === undefined) return reply(response, { data: [] });
  response.writeHead(200, { "content-type": "application/json" });
  const metadata = { nodeId: "agent", nodeName: "Agent", itemIndex: 0, runIndex: 0 };
  const send = (type, content) => response.write(`${JSON.stringify({ type, content, metadata })}\n`);
  send("begin");
  for await (const step of play(chatInput)) {
    if (step.text ?? step.card) send("item", step.text ?? step.card);
    if (step.error) send("error", step.error);
    if (step.next_message) {
      send("end");
      metadata.runIndex++;
      send("begin");
    }
  }
  send("end");
  response.end();
});
