// Bot Framework Web Chat over a mock of Direct Line, which answers a POST when the bot's turn ends.

import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { installed, packages, play, reply, serve } from "./common.mjs";

const PAGE = `<div id="chat" style="height: 95vh"></div><script src="/webchat.js"></script><script>
  const directLine = WebChat.createDirectLine({ token: "none", domain: location.origin + "/v3/directline" });
  WebChat.renderWebChat({ directLine }, document.getElementById("chat"));
</script>`;
const sockets = new Map();

function push(conversation, activity) {
  const id = randomUUID();
  const stamped = { from: { id: "bot", role: "bot" }, ...activity, id, timestamp: new Date() };
  sockets.get(conversation)?.send(JSON.stringify({ activities: [stamped] }));
  return id;
}

const cardOf = (text) => ({
  contentType: "application/vnd.microsoft.card.adaptive",
  content: {
    type: "AdaptiveCard",
    version: "1.3",
    body: [{ type: "TextBlock", text }],
    actions: [{ type: "Action.Submit", title: "Call the branch" }],
  },
});

/** False if the bot failed. */
async function takeTurn(conversation, prompt, replyToId) {
  let message = {};
  const flush = () => {
    if (message.text || message.attachments)
      push(conversation, { type: "message", replyToId, ...message });
    message = {};
  };
  push(conversation, { type: "typing", replyToId });
  for await (const { text, card, source, chips, error, next_message } of play(prompt)) {
    if (text) message.text = (message.text ?? "") + text;
    if (card) message.attachments = [cardOf(card)];
    if (source) message.text += ` [1]\n\n[1]: https://example.com/policy "${source}"`;
    if (chips)
      message.suggestedActions = { actions: chips.map((title) => ({ type: "imBack", title })) };
    if (next_message || error) flush();
    if (error) return false;
  }
  flush();
  return true;
}

const server = serve(PAGE, join(packages, "botframework-webchat/dist"), async (body, response, path) => {
  const [conversationId = randomUUID(), action] = path.split("/").slice(4);
  const streamUrl = `ws://127.0.0.1:${process.env.PORT}/${conversationId}`;
  if (!action) return reply(response, { conversationId, token: "none", streamUrl });
  const id = push(conversationId, body);
  const worked = body.type !== "message" || (await takeTurn(conversationId, body.text, id));
  return worked ? reply(response, { id }) : reply(response, { error: { code: "BotError" } }, 502);
});

new (installed("ws").WebSocketServer)({ server }).on("connection", (socket, { url }) => {
  sockets.set(url.slice(1), socket);
  push(url.slice(1), { type: "message", text: "Welcome! Ask me anything about your account." });
});
