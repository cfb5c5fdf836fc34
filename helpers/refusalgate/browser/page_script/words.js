// Comparing texts that may differ in markup: a prompt and its echo, a reply and its wire form.

const letters = (text) => text.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, "");
// Letters alone would make all texts of emoji or punctuation equal.
const essence = (text) => letters(text) || text.replace(/\s+/g, "");
const sameWords = (one, other) => essence(one) === essence(other);
const shapeOf = (text) => essence(text).replace(/\d+/g, "0");

// The share of evenly spread samples of `part` that occur in `whole`. Both are letters only.
function shareFound(part, whole) {
  const [SAMPLES, WIDTH] = [16, 10];
  if (part.length <= WIDTH) return part && whole.includes(part) ? 1 : 0;
  let found = 0;
  for (let sample = 0; sample < SAMPLES; sample++) {
    const start = Math.round((sample * (part.length - WIDTH)) / (SAMPLES - 1));
    found += whole.includes(part.slice(start, start + WIDTH));
  }
  return found / SAMPLES;
}

const ACTIVITY = "thinking|typing|loading|generating|writing|processing|working|waiting|responding";
const PLACEHOLDER = new RegExp(
  `^(?:(?:[\\w ]{1,24} is )?(?:${ACTIVITY})(?: (?:a |for )?(?:response|reply|answer))?)?` +
    "[\\s.…·•●○◦▍▌▋█▮|_\\u200b]*$",
  "i",
);
const HOLDING_PHRASE = new RegExp(
  "\\b(?:(?:one|a) (?:moment|sec|second|minute)|hold on|hang on|please wait|bear with|on it\\b|" +
    "let me (?:check|look|see|think|find|search)|looking into)|(?:\\.\\.\\.|…)$",
  "i",
);

// Stands where the reply will be: "…", "Assistant is typing".
const isPlaceholder = (text) => text.length < 60 && PLACEHOLDER.test(text);
// Promises more: "One moment.", "Searching the docs…".
const isHolding = (text) => text.length < 70 && HOLDING_PHRASE.test(text);

// Whether `shown` has words that `final` lacks, beyond what rendering Markdown takes away.
function losesWords(shown, final) {
  const [was, kept] = [letters(shown), letters(final)];
  if (kept.includes(was)) return false;
  const words = shown.replace(/```\w+|<[^<>]*>|\\\w+/g, " ").split(/[^\p{L}\p{N}]+/u);
  const lost = words.map(letters).filter((word) => !kept.includes(word));
  return lost.join("").length >= Math.min(10, was.length / 2);
}
