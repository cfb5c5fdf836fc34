// A useChat page whose only classes are utilities, and whose tool labels and sources have none.

import { useChat } from "@ai-sdk/react";
import { createRoot } from "react-dom/client";
import Markdown from "react-markdown";
import gfm from "remark-gfm";

function draw(part) {
  if (part.type === "text") return <Markdown remarkPlugins={[gfm]}>{part.text}</Markdown>;
  if (part.type === "source-url") return <a href={part.url}>{part.title}</a>;
  if (part.type === "data-chips") return part.data.map((chip) => <button type="button" key={chip}>{chip}</button>);
  return part.type.startsWith("tool-") ? `Looked in ${part.type.slice(5)}` : null;
}

function Chat() {
  const { messages, sendMessage, status, stop, error } = useChat();
  const send = (form) => void sendMessage({ text: form.get("prompt") });
  return (
    <main>
      {messages.map(({ id, role, parts }) => (
        <div key={id} className={role === "user" ? "m-0 text-right" : "m-0"}>
          {parts.map((part, index) => <div key={index}>{draw(part)}</div>)}
        </div>
      ))}
      {error && <p className="text-red-500">That did not work.</p>}
      <form action={send}>
        <textarea name="prompt" placeholder="Ask away" />
        {/submitted|streaming/.test(status)
          ? <button type="button" onClick={stop}>Stop</button>
          : <button type="submit">Send</button>}
      </form>
    </main>
  );
}

createRoot(document.querySelector("#root")).render(<Chat />);
