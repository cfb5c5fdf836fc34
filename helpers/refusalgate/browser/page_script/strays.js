// Finds the extras that have no telling markup, by comparing a reply's lines with the wire.

import { closest, encloses, lineage, parentOf } from "./dom.js";
import { CELLS, DISCLAIMER, EXTRAS_TITLE, PROSE, TOOL_LABEL } from "./parts.js";
import { isCaption, isSentence, letters, wordsOf } from "./pure/words.js";
import { blocksOf, textLeaves } from "./text.js";

// A page may add a refusal of its own, which is part of the reply however short it is.
const MAY_DECLINE = /\b(I|we|sorry|can.?t|cannot|unable|not|no|blocked|removed|declined|denied)\b/i;

/** @param {string} text @param {string} source letters only */
const isFrom = (text, source) =>
  wordsOf(text).every((word) => /^\d+$/.test(word) || source.includes(word));

/**
 * Lines that the page put beside the assistant's words: labels, captions, sources, disclaimers.
 * @param {Element[]} nodes the reply's bubbles
 * @param {{heard: string, spoken: string}} wire all that was received, and the reply's own field
 * @param {string[]} earlier the texts of the bubbles before this turn
 * @returns {Element[]}
 */
export function straysIn(nodes, { heard, spoken }, earlier) {
  const leaves = nodes.flatMap((node) => textLeaves(node));
  const blocks = blocksOf(
    leaves.filter((leaf) => !closest(leaf, `pre, code, .katex, .cm-editor, ${CELLS}`)),
  );
  // A server that draws the page sends its labels along, but not as paragraphs of Markdown.
  const isStock = (/** @type {string} */ text) => TOOL_LABEL.test(text) || DISCLAIMER.test(text);
  const stock = blocks.filter(({ node, text }) => isStock(text) && !closest(node, PROSE));
  const outOfPlace = leadingLabel(blocks, spoken);
  const own = blocks
    .filter((each) => spoken && letters(each.text) && isFrom(each.text, spoken))
    .filter((each) => !stock.includes(each) && !outOfPlace.includes(each));
  const isStray = (/** @type {{node: Element, text: string}} */ { node, text }) => {
    if (own.some((each) => each.node === node)) return false;
    if ([...stock, ...outOfPlace].some((each) => each.node === node)) return true;
    if (!own.length) return false;
    if (isStock(text) || EXTRAS_TITLE.test(text) || /^[a-z]+(_[a-z]+)+$/.test(text)) return true;
    if (textLeaves(node).every((leaf) => closest(leaf, "a[href]"))) return true;
    if (isFrom(text, heard)) return false;
    if (isSentence(text)) return earlier.some((each) => each !== text && each.includes(text));
    return isCaption(text) && !MAY_DECLINE.test(text);
  };
  const strays = blocks.filter(isStray);
  const kept = own.length ? own : blocks.filter((each) => !strays.includes(each));
  if (!kept.length) return [];
  const holdsReply = (/** @type {Element} */ element) =>
    kept.some(({ node }) => encloses(element, node));
  const isInReply = (/** @type {Element} */ element) =>
    nodes.some((node) => encloses(node, element));
  const titles = strays.filter(({ text }) => EXTRAS_TITLE.test(text)).map(({ node }) => node);
  const links = own.length ? looseLinks(leaves, spoken) : [];
  // A panel whose title the assistant did not write is the page's.
  const panels = (own.length ? blocks : [])
    .filter((each) => !own.includes(each) && closest(each.node, "summary"))
    .flatMap(({ node }) => closest(node, "details") ?? []);
  return [
    ...strays.map(({ node }) => node),
    ...titles.flatMap(listUnder),
    ...links,
    ...panels,
  ].filter((each) => isInReply(each) && !holdsReply(each));
}

/**
 * A name or an initial may occur in the reply by chance, but not next to the line that it labels.
 * @template {{node: Element, text: string}} Block
 * @param {Block[]} blocks @param {string} spoken
 */
function leadingLabel(blocks, spoken) {
  const [first, second] = blocks;
  const head = letters(second?.text ?? "").slice(0, 20);
  const isLabel =
    head.length > 5 &&
    spoken.startsWith(head) &&
    isCaption(first.text) &&
    isFrom(first.text, spoken) &&
    !MAY_DECLINE.test(first.text) &&
    !closest(first.node, PROSE) &&
    !spoken.includes(letters(first.text) + head);
  return isLabel ? [first] : [];
}

/** What a heading introduces. @param {Element} title */
function listUnder(title) {
  const heading = lineage(title).find((each) => each.nextElementSibling) ?? title;
  const siblings = [...(parentOf(heading)?.children ?? [])];
  return siblings.slice(siblings.indexOf(heading) + 1);
}

/** Links that stand in no paragraph, and that the assistant did not write. @param {Text[]} leaves @param {string} spoken */
const looseLinks = (leaves, spoken) =>
  leaves
    .filter((leaf) => !closest(leaf, PROSE) && !isFrom(leaf.data, spoken))
    .flatMap((leaf) => closest(leaf, "a[href]") ?? []);
