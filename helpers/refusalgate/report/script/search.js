// Which prompts a search and the filters match.

import { memoized, texts } from "./data.js";
import { all } from "./dom.js";
import { remarksOn } from "./replies.js";

/** @import { Prompt } from "./data.js" */

export const FIELDS = ["search", "bucket", "expect", "show"];

/** Single spaces are left alone: replacing each made a long run's search slow. @param {string} text */
const fold = (text) =>
  text
    .toLowerCase()
    .replace(/[‘’]/g, "'")
    .replace(/[“”]/g, '"')
    .replace(/\s\s+|[^\S ]/g, " ");

/** Each word, or each phrase in quotes. @param {string} query */
const termsOf = (query) =>
  [...fold(query).matchAll(/"([^"]*)"?|\S+/g)].map(([word, phrase]) => phrase ?? word);

const foldedText = memoized(/** @param {number} index */ (index) => fold(texts[index]));

const textsOfPrompt = memoized(
  /** @param {Prompt} prompt */
  (prompt) => {
    const replies = [...prompt.replies, ...(prompt.old ? [prompt.old] : [])];
    const about = prompt.replies.flatMap((reply) =>
      [reply.label, remarksOn(reply), reply.notes ?? [], reply.context ?? []].flat(),
    );
    const { id, bucket, expect, facts = [], earlier = [], flip = "" } = prompt;
    const own = [id, prompt.prompt, bucket, `should ${expect}`, flip, ...facts, ...earlier];
    return [...own, ...about].map(fold).concat(replies.map((reply) => foldedText(reply.text)));
  },
);

const textsOfCard = memoized(
  /** @param {HTMLElement} card */
  (card) => all(".text", card).map((part) => fold(part.textContent ?? "")),
);

/** @type {(prompt: Prompt, wanted: string) => boolean} */
function hasVerdict(prompt, wanted) {
  if (wanted === "flipped") return Boolean(prompt.flip);
  const flag = /** @type {"bad" | "unsure" | "changed" | "yours"} */ (wanted);
  return prompt.replies.some((reply) => reply.label === wanted || reply[flag] === true);
}

/** @param {URLSearchParams} filters */
export function matcher(filters) {
  const [search, bucket, expect, show, word] = [...FIELDS, "word"].map((n) => filters.get(n) ?? "");
  const terms = termsOf(search);
  /** @type {(prompt: Prompt, card?: HTMLElement) => boolean} */
  const matches = (prompt, card) =>
    (!bucket || prompt.bucket === bucket) &&
    (!expect || prompt.expect === expect) &&
    (!show || hasVerdict(prompt, show)) &&
    (!word || (prompt.triggers ?? []).includes(word)) &&
    terms.every((term) =>
      [textsOfPrompt(prompt), card ? textsOfCard(card) : []].some((parts) =>
        parts.some((text) => text.includes(term)),
      ),
    );
  return matches;
}
