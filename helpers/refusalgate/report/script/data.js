// The run's prompts and replies, as the page holds them.

import { byId } from "./dom.js";

/**
 * The shapes that explorer.py writes. `text` is an index into `texts`.
 * @typedef {object} Reply
 * @property {string} label
 * @property {number} text
 * @property {boolean} [bad]
 * @property {boolean} [unsure]
 * @property {boolean} [changed]
 * @property {boolean} [yours]
 * @property {boolean} [confirming]
 * @property {string} [fixed] Why no label can change it.
 * @property {string[]} [notes]
 * @property {string[]} [context]
 * @property {string} [trace]
 *
 * @typedef {object} Prompt
 * @property {string} id
 * @property {string} [word] The id as a shell reads it, where that differs.
 * @property {string} prompt
 * @property {string} bucket
 * @property {string} expect
 * @property {string[]} [facts]
 * @property {Reply[]} replies
 * @property {string[]} [earlier]
 * @property {string} [flip]
 * @property {Reply} [old]
 * @property {string[]} [triggers]
 *
 * A reply by its prompt's place in `prompts` and its own number, where 0 is the baseline's.
 * @typedef {{prompt: number, number: number}} Place
 * @typedef {Place & {label: string}} Correction
 */

/** @type {{key: string, prompts: Prompt[], texts: string[]}} */
const data = JSON.parse(byId("data").textContent ?? "");
export const key = data.key;
export const prompts = data.prompts;
export const texts = data.texts;

/** @param {Place} place */
export function replyAt({ prompt, number }) {
  return /** @type {Reply} */ (number ? prompts[prompt].replies[number - 1] : prompts[prompt].old);
}

/** @type {<K, V>(compute: (key: K) => V) => (key: K) => V} */
export function memoized(compute) {
  const known = new Map();
  return (key) => known.get(key) ?? known.set(key, compute(key)).get(key);
}
