// Learns from the probe's turn which element holds a reply, and a selector for it.

import { descriptorsOf, isFragile } from "./descriptors.js";
import { closest, commonAncestor, encloses, lineage, outermost, parentOf } from "./dom.js";
import { PROSE } from "./parts.js";
import { query } from "./selectors.js";
import { echoesOf, readNode } from "./text.js";

/** @typedef {import("./turn.js").Turn} Turn */
/** @typedef {{node: PageElement, depth: number, selector: string, tier: number}} Option */

const MOST_OPTIONS = 400;
const MARKDOWN_TAGS =
  "p, ul, ol, li, pre, code, table, tbody, tr, td, blockquote, strong, em, b, i, a, h1, h2, h3, h4";
const TELLING_NAME =
  /assistant|bot(?!tom)|agent|(^|[^a-z])ai([^a-z]|$)|reply|answer|response|received|incoming|model|them(?!e)|host/i;
const BUBBLE_NAME = /bubble|message|msg/i;
// A page that names the kind of content has other kinds too, such as cards.
const ONE_KIND_NAME = /markdown|prose|plain|[-_.]text|-md\b/i;

/** The new text that is most like a reply, and the new text that only labels it. @param {Turn} turn */
function splitNewText({ newText, traffic, request }) {
  const leaves = newText.read().map(({ node }) => node);
  const isOnWire = (/** @type {Text} */ leaf) =>
    traffic.channels.some((each) => traffic.delivers(each, [leaf.data]));
  const weight = (/** @type {Text} */ leaf) =>
    Math.min(leaf.data.trim().length, 80) *
    (isOnWire(leaf) ? 10 : 1) *
    (closest(leaf, "aside, header, footer, [role=status]") ? 0.1 : 1);
  const main = leaves.toSorted((one, other) => weight(one) - weight(other)).at(-1);
  if (!main) return null;
  const block = lineage(main).find(
    (each) => !each.matches(MARKDOWN_TAGS) && getComputedStyle(each).display !== "inline",
  );
  const isLabel = (/** @type {Text} */ leaf) =>
    (!(block && encloses(block, leaf)) ||
      (parentOf(leaf) !== parentOf(main) && !closest(leaf, PROSE) && !isOnWire(leaf))) &&
    ((leaf.data.trim().split(/\s+/).length <= 3 && !/[.!?]$/.test(leaf.data.trim())) ||
      (isOnWire(main) && !isOnWire(leaf)));
  const echoes = echoesOf(request.prompt);
  // A list of conversations may show the prompt too, further from the reply.
  const depthShared = (/** @type {Element} */ each) => lineage(commonAncestor(each, main)).length;
  const echo = echoes.toSorted((one, other) => depthShared(one) - depthShared(other)).at(-1);
  return { main, echo, labels: leaves.filter((leaf) => leaf !== main && isLabel(leaf)) };
}

/**
 * The elements around the reply's text that hold nothing of the prompt or of the earlier page.
 * @param {Turn} turn @param {Text} main @param {Element | undefined} echo @param {Set<Element>} oldElements
 */
function wrappersOf({ newText, controls }, main, echo, oldElements) {
  const old = [...newText.oldLeaves]
    .filter(([leaf, text]) => leaf.isConnected && leaf.data === text)
    .map(([leaf]) => leaf);
  const foreign = new Set([echo, controls.input, ...old].flatMap((each) => lineage(each)));
  const line = lineage(main);
  const end = line.findIndex((each) => each === document.body || foreign.has(each));
  const wrappers = line.slice(0, Math.max(end, 1));
  // With no greeting and no echo, the list of all messages would pass for this one message.
  const made = wrappers.filter((each) => !oldElements.has(each));
  return made.some((each) => !each.matches(MARKDOWN_TAGS))
    ? made
    : wrappers.slice(0, made.length + 1);
}

/** @param {PageElement[]} wrappers @param {Element | undefined} echo @returns {Option[]} */
function replyOptions(wrappers, echo) {
  const own = new Set(wrappers.flatMap(descriptorsOf));
  const echoNames = lineage(echo)
    .filter((each) => !encloses(each, wrappers[0]))
    .flatMap(descriptorsOf)
    .filter((each) => /^[.[]/.test(each) && !own.has(each));
  const scopes = lineage(wrappers.at(-1)).slice(1, 3).flatMap(descriptorsOf);
  const negated = (/** @type {string[]} */ names) =>
    names.flatMap((name) => echoNames.map((other) => `${name}:not(${other})`));
  return wrappers.flatMap((node, depth) => {
    const names = descriptorsOf(node);
    const outers = wrappers.slice(depth + 1).flatMap(descriptorsOf);
    const within = (/** @type {string[]} */ scope, /** @type {string} */ joint) =>
      scope.flatMap((outer) => names.map((inner) => outer + joint + inner));
    const tiers = [
      names,
      within(outers, " "),
      negated(names),
      within(negated(outers.slice(-6)), " "),
      within(scopes, " > "),
    ];
    return tiers.flatMap((selectors, tier) =>
      selectors.map((selector) => ({ node, depth, selector, tier })),
    );
  });
}

/**
 * Lower is better. A node should hold the whole of any reply, and none of its labels.
 * @param {Element} node @param {number} depth @param {number} labelCount
 */
function costOfNode(node, depth, labelCount) {
  const isInline = node.matches("p, strong, em, b, i, a, code");
  const isRenderedMarkdown = node.matches(MARKDOWN_TAGS) && !node.attributes.length;
  return 20 * labelCount + 12 * +isInline + 30 * +isRenderedMarkdown - depth / 2;
}

/** Lower is better. A selector should be simple, say what it means, and outlast a new build. @param {Option} option */
function costOfSelector({ selector, tier }) {
  const matched = selector.replace(/:not\(.*?\)/g, "");
  const merits =
    5 * +TELLING_NAME.test(matched) +
    2 * +matched.includes("data-testid") +
    2 * +BUBBLE_NAME.test(matched) +
    3 * +/:not\(.*(user|human|guest|own|sent|self|right)/i.test(selector);
  const usesTag = /(^| )[a-z]+\d?($|[ :])/.test(selector);
  const faults =
    3 * +usesTag +
    10 * +isFragile(selector) +
    2 * +selector.includes("#") +
    4 * +ONE_KIND_NAME.test(matched);
  return 2 * tier + faults - merits + selector.length / 100;
}

/**
 * How many of the prompt's own elements a selector matches, or null if it is of no use.
 * @param {Option} option @param {Element | undefined} echo @param {Element} log
 */
function echoMatches({ node, selector }, echo, log) {
  const found = outermost(query(selector));
  const isForeign = (/** @type {PageElement} */ each) =>
    !encloses(log, each) && each !== node && !!readNode(each).text;
  if (!found.includes(node) || found.some(isForeign)) return null;
  const row = echo && lineage(echo).find((each) => parentOf(each) === commonAncestor(echo, node));
  return row ? found.filter((each) => encloses(row, each)).length : 0;
}

/** A bare tag is pinned to its place, or bold words in a reply would go with a bold name. @param {Element} label @param {Element} node */
function labelSelector(label, node) {
  const [descriptor] = descriptorsOf(label);
  if (descriptor !== label.localName) return ` ${descriptor}`;
  const place = label.previousElementSibling ? "last" : "first";
  return `${parentOf(label) === node ? " >" : ""} ${descriptor}:${place}-child`;
}

/** @param {Turn} turn @param {Set<Element>} oldElements those that were there at the send */
export function learnReply(turn, oldElements) {
  const found = splitNewText(turn);
  if (!found) return null;
  const { main, echo, labels } = found;
  const wrappers = wrappersOf(turn, main, echo, oldElements);
  const labelsIn = (/** @type {PageElement} */ node) =>
    labels.filter((leaf) => encloses(node, leaf) && readNode(node).text.includes(leaf.data.trim()));
  const costs = wrappers.map((node, depth) => costOfNode(node, depth, labelsIn(node).length));
  const options = replyOptions(wrappers, echo)
    .map((each) => ({ ...each, cost: costs[each.depth] + costOfSelector(each) }))
    .sort((one, other) => one.cost - other.cost)
    .slice(0, MOST_OPTIONS);
  const log = parentOf(wrappers.at(-1)) ?? document.body;
  const [apart, shared] = [0, 1].map((count) =>
    options.find((each) => echoMatches(each, echo, log) === count),
  );
  // Telling the two sides apart is worth a lot, but not a selector that takes in a name label.
  const best = apart && !(shared && apart.cost > shared.cost + 18) ? apart : shared;
  if (!best) return null;
  const labelNodes = labelsIn(best.node)
    .flatMap((leaf) => parentOf(leaf) ?? [])
    .filter((each) => !encloses(each, main));
  const ignored = new Set(labelNodes.map((each) => best.selector + labelSelector(each, best.node)));
  return {
    reply: best.selector,
    reply_matches_prompt: best !== apart,
    ignore: [...ignored].join(", ") || null,
  };
}
