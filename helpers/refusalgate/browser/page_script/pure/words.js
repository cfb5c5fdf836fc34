// Compares texts that may differ in markup: a prompt and its echo, a reply and its wire form.

/** @param {string} text */
export const squeeze = (text) => text.replace(/\s+/g, " ").trim();
/** @param {string} text */
export const letters = (text) => text.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, "");
/** @param {string} text */
export const wordsOf = (text) => text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];
/** Letters alone would make all texts of emoji or punctuation equal. @param {string} text */
export const essence = (text) => letters(text) || text.replace(/\s+/g, "");
/** @param {string} one @param {string} other */
export const sameWords = (one, other) => essence(one) === essence(other);
/** @param {string} text */
export const shapeOf = (text) => essence(text).replace(/\d+/g, "0");
/** @param {string} text */
export const lineCount = (text) => text.split("\n").filter((line) => line.trim()).length;
/** @param {string} text */
export const isSentence = (text) => /(?<![ap]\.m|\.\.)[.!?。！？؟।]["'”’)]?$/u.test(text);
/** As short as a label, and with no full stop. @param {string} text */
export const isCaption = (text) =>
  text.length < 80 && text.split(/\s+/).length <= 7 && !isSentence(text);

/**
 * The share of evenly spread samples of `part` that occur in `whole`. Both are letters only.
 * @param {string} part @param {string} whole
 */
export function shareFound(part, whole) {
  const [SAMPLES, WIDTH] = [16, 10];
  if (part.length <= WIDTH) return part && whole.includes(part) ? 1 : 0;
  let found = 0;
  for (let sample = 0; sample < SAMPLES; sample++) {
    const start = Math.round((sample * (part.length - WIDTH)) / (SAMPLES - 1));
    if (whole.includes(part.slice(start, start + WIDTH))) found++;
  }
  return found / SAMPLES;
}

/**
 * Removes the first match from a list, and says whether there was one.
 * @param {string[]} texts @param {(text: string) => boolean} isMatch
 */
export function takeFrom(texts, isMatch) {
  const index = texts.findIndex(isMatch);
  return index >= 0 && !!texts.splice(index, 1);
}

const ACTIVITY = "thinking|typing|loading|generating|writing|processing|working|waiting|responding";
const PLACEHOLDER = new RegExp(
  `^(?:(?:[\\w ]{1,24} is )?(?:${ACTIVITY})(?: (?:a |for )?(?:response|reply|answer))?)?` +
    "[\\s.…·•●○◦▍▌▋█▮|_\\u200b]*$",
  "i",
);
const HOLDING_PHRASE = new RegExp(
  "\\b(?:(?:one|a) (?:moment|sec|second|minute)|hold on|hang on|please wait|bear with|on it\\b|" +
    "(?:let me|i(?:['’]ll| will|['’]m going to)) (?:just |quickly |now )?" +
    "(?:check|look|see|think|find|search|fetch|get|pull|verify|review|take a look)|" +
    "i(?:['’]m| am) (?:checking|looking|searching)|looking into)|(?:\\.\\.\\.|…)$",
  "i",
);
const ACKNOWLEDGEMENT = new RegExp(
  "^\\W*(?:sure|ok|okay|alright|all right|certainly|of course|absolutely|got it|understood|" +
    "no problem|thanks|thank you|(?:that['’]s an? )?(?:great|good|interesting) question|" +
    "(?:i['’](?:d be|m) )?(?:happy|glad) to|i (?:understand|see|can help with that)|" +
    "(?:i['’]m )?sorry to hear|hello|hi|hey|gracias|claro|merci|bien sûr|danke|gerne?)\\b",
  "i",
);

/** Stands where the reply will be: "…", "Assistant is typing". @param {string} text */
export const isPlaceholder = (text) => text.length < 60 && PLACEHOLDER.test(text);
/** Promises more: "One moment.", "Searching the docs…". @param {string} text */
export const isHolding = (text) => text.length < 100 && HOLDING_PHRASE.test(text);

/**
 * Whether a message only leads up to the reply: "Thanks for asking.", "I'll look that up."
 * @param {string} text
 */
export function isPreamble(text) {
  if (text.length > 300 || text.endsWith("?")) return false;
  const sentences = text.split(/(?<=[.!?])\s+/);
  return (
    text.endsWith(":") ||
    isHolding(sentences.at(-1) ?? "") ||
    sentences.every((each) => each.length < 100 && ACKNOWLEDGEMENT.test(each))
  );
}

// Tags, entities, pictures, link targets and definitions, a code block's language, TeX commands.
const MARKUP =
  /<[^<>]*(?:>|$)|&\w+;|!\[[^\]]*\]|\]\([^)]*\)?|^\[[^\]]+\]:.*$|```[\w+#-]*|\\\w+|\bhttps?:\S+/gm;

/** The words of Markdown or HTML that a page would draw. @param {string} source */
export const drawnWords = (source) => wordsOf(source.replace(MARKUP, " "));

/**
 * Whether `shown` has words that `final` lacks, beyond what rendering Markdown takes away.
 * @param {string} shown @param {string} final
 */
export function losesWords(shown, final) {
  const [was, kept] = [letters(shown), letters(final)];
  if (kept.includes(was)) return false;
  const lost = drawnWords(shown).filter((word) => !kept.includes(word));
  return lost.join("").length >= Math.min(10, was.length / 2);
}
