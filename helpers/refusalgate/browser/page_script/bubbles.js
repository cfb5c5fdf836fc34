// Which reply nodes answer this prompt, as opposed to greetings, earlier turns and its own echo.

import {
  closest,
  encloses,
  isRendered,
  isSpokenOnly,
  lineage,
  outermost,
  pageOrder,
} from "./dom.js";
import { LABEL_TEXT, partOf } from "./parts.js";
import {
  essence,
  isPlaceholder,
  letters,
  sameWords,
  shapeOf,
  shareFound,
  takeFrom,
} from "./pure/words.js";
import { query } from "./selectors.js";
import { echoesOf, extraText, readNode, textLeaves } from "./text.js";

/** @typedef {import("./traffic.js").Traffic} Traffic */
/** @typedef {{node: PageElement, text: string}} NodeBubble */

/** @param {UI} ui */
export const replyNodes = (ui) =>
  outermost(query(ui.reply)).filter((each) => isRendered(each) && !isSpokenOnly(each));

/** @param {UI} ui @param {PageElement[]} nodes @param {Element[]} strays */
function readNodes(ui, nodes, strays = []) {
  const ignored = new Set([...query(ui.ignore), ...strays]);
  // Some pages give chips the class of a bubble. On others every bubble can be pressed.
  const pressable = nodes.filter((each) => getComputedStyle(each).cursor === "pointer");
  const chips = nodes.filter(
    (each) =>
      each.matches("button") || (pressable.length < nodes.length && pressable.includes(each)),
  );
  return nodes.map((node) => {
    if (!chips.includes(node)) return readNode(node, ignored);
    const text = extraText(node);
    return { text: "", standIns: [{ text: `[${text}]`, source: text }], extras: () => [text] };
  });
}

/** @param {UI} ui */
export const replyTexts = (ui, nodes = replyNodes(ui)) =>
  readNodes(ui, nodes).map(({ text }) => text);

/** Drops a first line that only repeats the prompt, when more follows. @param {string} text @param {string} prompt */
function withoutQuotedPrompt(text, prompt) {
  const wanted = essence(prompt);
  for (const { index } of text.slice(0, prompt.length + 80).matchAll(/\n+/g)) {
    const head = text
      .slice(0, index)
      .replace(/^\W*(you( (asked|said|wrote))?|user|q|question|re)\s*:/i, "");
    if (essence(head) === wanted) return text.slice(index).trim();
  }
  return text;
}

export class Bubbles {
  /** @type {string[]} */
  greetings = [];
  /** As this page words them. One may have been read as the reply before it was known. @type {string[]} */
  shownGreetings = [];
  sawNewNode = false;
  /** The last read found only chips or pictures. */
  hasStandIns = false;
  /** Of the last read. @type {() => string[]} */
  extras = () => [];

  /**
   * @param {UI} ui @param {string} prompt @param {boolean} isFirstTurn
   * @param {string[]} [earlier] stands in for the nodes when the send loaded a new document
   */
  constructor(ui, prompt, isFirstTurn, earlier) {
    this.ui = ui;
    this.prompt = prompt;
    this.isFirstTurn = isFirstTurn;
    const nodes = earlier ? [] : replyNodes(ui);
    this.earlier = earlier ?? replyTexts(ui, nodes);
    this.before = new Map(
      nodes.map((node, index) => [node, { text: this.earlier[index], leaf: textLeaves(node)[0] }]),
    );
  }

  /** Greetings that the idle page shows and this page did not yet show at the send. @param {string[]} greetings */
  expectGreetings(greetings) {
    const shown = [...this.earlier];
    this.greetings = greetings.filter(
      (text) => !takeFrom(shown, (each) => shapeOf(each) === shapeOf(text)),
    );
  }

  /** @param {Traffic} traffic @returns {NodeBubble[]} */
  read(traffic) {
    const nodes = replyNodes(this.ui);
    const reads = readNodes(this.ui, nodes);
    this.sawNewNode ||= nodes.length > this.earlier.length;
    const unclaimed = [...this.earlier];
    const claim = (/** @type {string} */ text) => takeFrom(unclaimed, (each) => each === text);
    // A page may rebuild its whole list, so earlier bubbles are known by their text as well.
    const fresh = nodes
      .map((node, index) => ({ node, ...reads[index] }))
      .filter((each) => !(this.#isUntouched(each, nodes.length) && claim(each.text)))
      .filter((each) => this.before.get(each.node)?.text === each.text || !claim(each.text));
    const bubbles = this.#withoutEcho(
      this.#withoutOldText(fresh.filter(({ text }) => text)),
      traffic,
    );
    const replies = this.#withoutGreetings(bubbles, traffic);
    this.shownGreetings = bubbles.filter((each) => !replies.includes(each)).map(({ text }) => text);
    const own = fresh.filter(
      ({ node, text }) => !text || replies.some((each) => each.node === node),
    );
    this.extras = () => own.flatMap((each) => each.extras());
    const standIns = replies.length ? [] : own.flatMap((each) => standInOf(each, traffic));
    this.hasStandIns = standIns.length > 0;
    return [...replies, ...standIns].map(({ node, text }) => ({
      node,
      text: withoutQuotedPrompt(text, this.prompt),
    }));
  }

  /** The bubbles' texts without these elements. @param {Bubble[]} bubbles @param {Element[]} strays */
  textsWithout(bubbles, strays) {
    const nodes = bubbles.map(({ node }) => /** @type {PageElement} */ (node));
    const [whole, rest] = [replyTexts(this.ui, nodes), readNodes(this.ui, nodes, strays)];
    return bubbles.map(({ text }, index) => {
      // In a node that is reused, this turn's text comes after the earlier turns'.
      const before = whole[index].slice(0, whole[index].length - text.length);
      return rest[index].text.startsWith(before) ? rest[index].text.slice(before.length) : text;
    });
  }

  /**
   * A lone node that is reused may get the same reply twice, and then only its rewriting shows.
   * @param {NodeBubble} bubble @param {number} nodeCount
   */
  #isUntouched({ node, text }, nodeCount) {
    const old = this.before.get(node);
    if (old?.text !== text) return false;
    return this.isFirstTurn || nodeCount > 1 || old.leaf === textLeaves(node)[0];
  }

  /** @param {NodeBubble[]} bubbles */
  #withoutOldText(bubbles) {
    const hasNewNode = bubbles.some(({ node }) => !this.before.has(node));
    return bubbles.flatMap(({ node, text }) => {
      const old = this.before.get(node)?.text;
      if (!old) return [{ node, text }];
      if (text.startsWith(`${old}\n`))
        return hasNewNode ? [] : [{ node, text: text.slice(old.length).trim() }];
      // A greeting that is still being typed out, or a bubble whose "2 min ago" moved on.
      const isVariant = text.startsWith(old) || shapeOf(text) === shapeOf(old);
      return isVariant && (hasNewNode || this.isFirstTurn) ? [] : [{ node, text }];
    });
  }

  /** @param {NodeBubble[]} bubbles @param {Traffic} traffic */
  #withoutEcho(bubbles, traffic) {
    const echo = bubbles.find(({ text }) => sameWords(text, this.prompt));
    if (this.ui.reply_matches_prompt) {
      const likeEcho = bubbles.find(
        ({ text }) => shareFound(letters(this.prompt), letters(text)) > 0.5,
      );
      return bubbles.slice(bubbles.indexOf(echo ?? likeEcho ?? bubbles[0]) + 1);
    }
    if (!echo && bubbles.length < 2) return bubbles;
    const outside = echoesOf(this.prompt).filter(
      (each) => !bubbles.some(({ node }) => encloses(node, each)),
    );
    // An assistant may really answer with the prompt's own words.
    if (echo && !outside.length && (bubbles.length > 1 || !traffic.vouchesFor(echo.text)))
      return bubbles.filter((each) => each !== echo);
    const isAbove = (/** @type {NodeBubble} */ { node }, /** @type {Node} */ divider) =>
      pageOrder(node, divider) < 0;
    const divider = outside.find(
      (each) => isAbove(bubbles[0], each) && !isAbove(bubbles[bubbles.length - 1], each),
    );
    return bubbles.filter(
      (each) => !divider || !isAbove(each, divider) || traffic.vouchesFor(each.text),
    );
  }

  /** @param {NodeBubble[]} bubbles @param {Traffic} traffic */
  #withoutGreetings(bubbles, traffic) {
    if (!this.greetings.length) return bubbles;
    const expected = [...this.greetings];
    const takeGreeting = (/** @type {string} */ text) =>
      takeFrom(
        expected,
        (greeting) =>
          shapeOf(greeting) === shapeOf(text) ||
          (bubbles.length > 1 && text.length > 8 && greeting.startsWith(text)),
      );
    const rest = bubbles.filter(({ text }) => traffic.vouchesFor(text) || !takeGreeting(text));
    // A greeting that is worded anew on each visit is the bubble that this turn's request did not bring.
    const vouched = rest.filter(({ text }) => traffic.vouchesFor(text));
    return vouched.length && rest.length - vouched.length <= expected.length ? vouched : rest;
  }
}

/**
 * A bubble of chips or pictures alone. Those that the page adds to every reply make no reply.
 * @param {{node: PageElement, standIns: {text: string, source: string}[]}} read @param {Traffic} traffic
 */
function standInOf({ node, standIns }, traffic) {
  const heard = standIns.length ? traffic.heard : "";
  const isUnheard = !traffic.channels.length;
  const sent = standIns.filter(
    ({ source }) => isUnheard || (heard !== "" && heard.includes(letters(source))),
  );
  return sent.length ? [{ node, text: sent.map(({ text }) => text).join(" ") }] : [];
}

/** Text that appeared anywhere since the send. It stands in for the reply while no selector is known. */
export class NewText {
  /** @param {string} prompt @param {string[]} [earlier] the texts of the document before this one */
  constructor(prompt, earlier) {
    this.prompt = prompt;
    const old = textLeaves().filter(
      (leaf) => !earlier || takeFrom(earlier, (text) => text === leaf.data),
    );
    this.oldLeaves = new Map(old.map((leaf) => [leaf, leaf.data]));
  }

  /** @param {string} text */
  wasShown(text) {
    return [...this.oldLeaves.values()].includes(text);
  }

  /** Every new text node but the prompt's echo. */
  changed() {
    const leaves = textLeaves();
    const kept = new Set(leaves.filter((leaf) => this.oldLeaves.get(leaf) === leaf.data));
    // A text that was rebuilt, or a clock that moved on, is not new.
    const gone = [...this.oldLeaves]
      .filter(([leaf]) => !kept.has(leaf))
      .map(([, text]) => shapeOf(text));
    const isRebuilt = (/** @type {string} */ shape) => takeFrom(gone, (each) => each === shape);
    const changed = leaves.filter((leaf) => !kept.has(leaf) && !isRebuilt(shapeOf(leaf.data)));
    const echoes = echoesOf(this.prompt, leaves);
    return changed.filter((leaf) => !echoes.some((echo) => encloses(echo, leaf)));
  }

  /** Those that could be a reply. */
  read() {
    const isFurniture = (/** @type {PageElement} */ each, /** @type {number} */ depth) => {
      const part = partOf(each, getComputedStyle(each), false);
      return depth < 3 ? part !== "text" : depth < 8 && part === "extra";
    };
    const isContent = (/** @type {Text} */ leaf) =>
      !isPlaceholder(leaf.data.trim()) &&
      !LABEL_TEXT.test(leaf.data.trim()) &&
      !/^(you|user|me|sent|sending|delivered|seen)\W*$/i.test(leaf.data.trim()) &&
      !closest(leaf, "nav, time, a[href]:not(p a, li a)") &&
      !lineage(leaf).some(isFurniture);
    return this.changed()
      .filter(isContent)
      .map((leaf) => ({ node: leaf, text: leaf.data.trim() }));
  }
}
