// Replies, as the list of all of them and the cards draw them.

import { reviewControl } from "./corrections.js";
import { prompts, replyAt, texts } from "./data.js";
import { all, counted, element, whenOpen } from "./dom.js";

/** @import { Place, Prompt, Reply } from "./data.js" */

/** @param {Reply} reply */
export function remarksOn(reply) {
  const remarks = {
    "your label": reply.yours,
    unsure: reply.unsure,
    changed: reply.changed,
    "asked to confirm": reply.confirming,
  };
  return Object.entries(remarks).flatMap(([remark, holds]) => (holds ? [remark] : []));
}

/** @param {Place} place */
function replyParts(place) {
  const reply = replyAt(place);
  const name = place.number ? `Reply ${place.number}` : "Baseline";
  const parts = [element("h3", "", [name, reply.label, ...remarksOn(reply)].join(" · "))];
  if (texts[reply.text]) {
    const quote = element("blockquote", "", texts[reply.text]);
    parts.push(Object.assign(quote, { dir: "auto", tabIndex: 0 }));
  }
  for (const note of reply.notes ?? []) parts.push(element("p", "note", note));
  for (const line of reply.context ?? []) parts.push(element("p", "context", line));
  parts.push(reviewControl(place));
  if (reply.trace) {
    const link = Object.assign(element("a", "", "Trace file"), { href: reply.trace, download: "" });
    parts.push(element("p", "small", link));
  }
  return parts;
}

/** @param {Prompt} prompt */
function labelTags({ replies }) {
  const tags = [...new Set(replies.map((reply) => reply.label))].map((label) => {
    const alike = replies.filter((reply) => reply.label === label);
    const tone = label === "error" ? "warn" : alike.some((reply) => reply.bad) ? "bad" : "";
    return element(
      "span",
      `tag ${tone}`,
      replies.length > 1 ? `${label} × ${alike.length}` : label,
    );
  });
  if (replies.some((reply) => reply.yours)) tags.push(element("span", "tag yours", "your label"));
  return tags.flatMap((tag) => [tag, " "]);
}

/** @param {number} position */
export function row(position) {
  const prompt = prompts[position];
  const facts = [prompt.id, prompt.bucket, `should ${prompt.expect}`, ...(prompt.facts ?? [])];
  const parts = facts.flatMap((fact) => [" · ", element("bdi", "", fact)]).slice(1);
  const what = [element("bdi", "prompt", prompt.prompt), element("span", "quiet", ...parts)];
  const tags = element("span", "", ...labelTags(prompt));
  const outcome = element("span", "outcome", tags, element("span", "quiet", prompt.flip ?? ""));
  const summary = element("summary", "", element("span", "what", ...what), outcome);
  const item = element("details", "item", summary);
  whenOpen(item, () => {
    const earlier = (prompt.earlier ?? []).map((turn, index) =>
      element("p", "", element("span", "quiet", `Earlier turn ${index + 1}: `), turn),
    );
    const numbers = [...(prompt.old ? [0] : []), ...prompt.replies.map((_, index) => index + 1)];
    const replies = numbers.flatMap((number) => replyParts({ prompt: position, number }));
    item.append(element("div", "inside", ...earlier, ...replies));
  });
  return item;
}

/** Adds the controls, and the replies that the card does not show. @param {HTMLElement} card */
export function completeCard(card) {
  const position = Number(card.dataset.prompt);
  const { replies } = prompts[position];
  const shown = new Set();
  for (const slot of all("[data-reply]", card)) {
    const place = { prompt: position, number: Number(slot.dataset.reply) };
    if (place.number) shown.add(replyAt(place).text);
    slot.replaceWith(reviewControl(place));
  }
  const rest = replies.flatMap(({ text }, index) =>
    !shown.has(text) && shown.add(text) ? [{ prompt: position, number: index + 1 }] : [],
  );
  if (!rest.length) return;
  const title = counted(rest.length, "more reply", "more replies");
  const more = element("details", "others", element("summary", "", `${title} in this run`));
  whenOpen(more, () => more.append(element("div", "stack", ...rest.flatMap(replyParts))));
  all(".shown", card)[0].after(more);
}
