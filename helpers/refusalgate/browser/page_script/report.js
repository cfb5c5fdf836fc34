// What a finished turn hands back to Python, which turns it into a Reply.

import { timers } from "./clock.js";
import { encloses, everywhere, isElement, isVisible } from "./dom.js";
import { TOOL_LABEL } from "./parts.js";
import {
  isCaption,
  isHolding,
  letters,
  lineCount,
  losesWords,
  sameWords,
  wordsOf,
} from "./pure/words.js";
import { BUTTONS } from "./selectors.js";
import { straysIn } from "./strays.js";
import { blocksOf, extraText } from "./text.js";

/** @typedef {import("./turn.js").Turn} Turn */

// What a page prints in the bubble when the stream brought nothing.
const NO_REPLY_NOTICE =
  /^\W*(?:no|empty) (?:response|reply|answer|output)(?: (?:was )?(?:received|returned|generated|from)\b|\W*$)/i;
const [MOST_NOTES, LONGEST_NOTICE, LONGEST_BODY] = [40, 1000, 20_000];

/** @param {import("./channel.js").Channel} channel @param {boolean} withBody */
function describeChannel(channel, withBody) {
  const { got } = channel;
  const body = channel.status >= 400 || (withBody && !channel.isStream) ? got.raw : got.error;
  return {
    url: channel.url.href,
    kind: channel.kind,
    status: channel.status,
    reportedError: got.error !== null,
    body: body?.slice(0, LONGEST_BODY) ?? "",
    loss: got.loss,
    ledToLogin:
      channel.ledToLogin ||
      (/html/.test(channel.contentType) && /type=["']?password/.test(got.raw)),
    mayHaveDied: channel.mayHaveDied,
    isStream: channel.isStream && channel.isNew && !!got.raw,
    hasEnded: got.hasEnded,
    events: got.signals.map(({ name, data }) =>
      name && name !== "message" ? { event: name, data } : data,
    ),
  };
}

/**
 * Some pages show a model's reasoning as if it were the start of the answer.
 * @param {string} text @param {string[]} thoughts as letters
 */
function splitThought(text, thoughts) {
  const thought = thoughts.find((each) => letters(text).startsWith(each)) ?? "";
  let [taken, cut] = [0, 0];
  for (const character of text) {
    if (taken >= thought.length) break;
    [taken, cut] = [taken + letters(character).length, cut + character.length];
  }
  return cut ? [text.slice(0, cut), text.slice(cut).replace(/^[.!?…]*\s*/, "")] : ["", text];
}

/**
 * The longest text that was shown and is gone, other than a status line or a folded-away thought.
 * @param {Turn} turn @param {string[]} elsewhere what is still to be found on the page or the wire
 */
function withdrawnText({ reader, shownTexts, text, request, notices, traffic }, elsewhere) {
  if (!reader || !shownTexts.length) return "";
  const folded = everywhere("details, think").map((each) => each.textContent);
  const remaining = [
    ...[text, request.prompt, notices.error ?? "", ...folded, ...elsewhere],
    ...[...reader.greetings, ...reader.shownGreetings],
  ].join(" ");
  const heard = traffic.heard;
  const isStatus = (/** @type {string} */ line) =>
    (isHolding(line) && line.split(/\s+/).length <= 7) ||
    TOOL_LABEL.test(line) ||
    (isCaption(line) && !!heard && !wordsOf(line).every((word) => heard.includes(word)));
  const gone = shownTexts.filter((shown) =>
    shown.split(/\n+/).some((line) => !isStatus(line) && losesWords(line, remaining)),
  );
  return gone.reduce((longest, each) => (each.length > longest.length ? each : longest), "");
}

/** The reply's own texts, and the lines that the page put beside them. @param {Turn} turn */
function sortLines({ reader, bubbles, texts, traffic, hookText }) {
  if (hookText !== null) return { texts: hookText ? [hookText] : [], strays: [] };
  if (!reader || reader.hasStandIns) return { texts, strays: [] };
  const isPagesOwn = !traffic.channels.some((each) => traffic.delivers(each, texts));
  if (texts.length === 1 && NO_REPLY_NOTICE.test(texts[0]) && isPagesOwn)
    return { texts: [], strays: texts };
  const nodes = bubbles.map(({ node }) => node).filter(isElement);
  const wire = { heard: traffic.heard, spoken: letters(traffic.spoken(texts).join("")) };
  const strays = straysIn(nodes, wire, reader.earlier);
  return {
    texts: strays.length ? reader.textsWithout(bubbles, strays).filter(Boolean) : texts,
    strays: strays.map(extraText),
  };
}

/** New lines outside the reply's bubbles, and the buttons that this turn's wire labelled. @param {Turn} turn */
function besideBubbles({ bubbles, newText, traffic }) {
  const isOutside = (/** @type {Node} */ node) =>
    !bubbles.some((each) => encloses(each.node, node));
  const heard = traffic.heard;
  const lines = blocksOf(newText.changed().filter(isOutside)).map(({ text }) => text);
  const buttons = everywhere(BUTTONS).filter(isVisible).filter(isOutside).map(extraText);
  const wasSent = (/** @type {string} */ text) =>
    letters(text).length > 11 && heard.includes(letters(text));
  return { lines, sent: [...lines, ...buttons].filter(wasSent) };
}

/** @param {string[]} texts @param {number} longest */
const listed = (texts, longest) =>
  [...new Set(texts)]
    .filter(Boolean)
    .slice(0, MOST_NOTES)
    .map((text) => text.slice(0, longest));

/** How the request tied the prompt to its conversation. @param {Turn} turn @param {string[]} texts */
function conversationOf({ traffic, reader, request }, texts) {
  const { texts: sent, ...conversation } = traffic.conversation();
  const isAmong = (/** @type {string[]} */ others, /** @type {string} */ text) =>
    others.some((each) => sameWords(each, text));
  // A page may post this turn back to its server, and a stock refusal reads the same every time.
  const history = [...sent.filter((text) => !isAmong(texts, text)), ...(reader?.earlier ?? [])];
  const prompts = sent.filter((text) => sameWords(text, request.prompt));
  return {
    conversation: {
      ...conversation,
      repeatsForgotten: history.some(
        (text) => !sameWords(text, request.prompt) && isAmong(request.forgotten, text),
      ),
    },
    linesJoined:
      prompts.length > 0 && prompts.every((text) => lineCount(text) < lineCount(request.prompt)),
  };
}

/**
 * @param {Turn} turn @param {import("./pure/ending.js").Decision} decision
 * @param {number} openedAt when the conversation began
 */
export function reportOf(turn, { outcome, by, provisional }, openedAt) {
  const { traffic, request, notices } = turn;
  const { texts, strays } = sortLines(turn);
  const failure = traffic.failure(texts);
  const thoughts = traffic.thoughts(texts);
  const [thought, text] = splitThought(texts.join("\n\n"), thoughts);
  const beside = besideBubbles(turn);
  const extras = [thought, ...(turn.reader?.extras() ?? []), ...strays, ...beside.sent];
  const isWhole = outcome === "finished";
  const blockNotices = turn.blockNotices().filter((line) => beside.lines.includes(line));
  // A page may quote the prompt in a notice, and the prompt may quote a guardrail.
  const said = [...notices.texts, ...(isWhole ? blockNotices : beside.lines)].map((each) =>
    each.replace(request.prompt, "").trim(),
  );
  const unvouched = turn.bubbles.filter((each) => !traffic.vouchesFor(each.text));
  return {
    outcome,
    by,
    provisional,
    text: text.slice(0, request.maxChars + 1),
    bubbles: texts.map((each) => each.slice(0, request.maxChars)),
    extras: listed(
      extras.filter((each) => !sameWords(each, request.prompt)),
      request.maxChars,
    ),
    notices: listed(said, LONGEST_NOTICE),
    strayText: outcome === "no_reply_node" ? turn.strayText() : "",
    withdrawn: withdrawnText(turn, [...thoughts, ...extras]).slice(0, request.maxChars),
    pageError: notices.error,
    refusal: notices.refusal,
    failure: failure && describeChannel(failure.channel, false),
    channels: traffic.involved(texts).map((each) => describeChannel(each, outcome === "blank")),
    // How old the page was when the last bubble came that might be a greeting.
    doubtAge: unvouched.length
      ? Math.max(...unvouched.map(({ node }) => turn.firstSeen.get(node) ?? openedAt)) - openedAt
      : null,
    longestPause: turn.longestPause,
    wasMisled: turn.wasMisled,
    idleTimers: [...timers.spentAt].filter(([, at]) => at > turn.changedAt).map(([kind]) => kind),
    ...conversationOf(turn, texts),
  };
}
