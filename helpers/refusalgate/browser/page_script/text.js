// The text of a reply node, with lists, tables, code and links as Markdown, and its extras apart.

import {
  childrenOf,
  closest,
  flatText,
  isElement,
  isForScreenReaders,
  isRendered,
  isText,
  lineage,
  parentOf,
} from "./dom.js";
import { hasName } from "./names.js";
import { CELLS, NEVER_TEXT, PROSE, partOf } from "./parts.js";
import { essence, isPlaceholder, squeeze } from "./pure/words.js";
import { TEXTBOXES } from "./selectors.js";

// Marks that survive until the end, when runs of them are merged into line breaks.
const [LINE, PARAGRAPH, SOFT_SPACE] = ["\ufdd0", "\ufdd1", "\ufdd2"];
const TOOLBAR_WORDS =
  /^\W*(copy|copied|retry|regenerate|try again|edit|share|like|dislike|listen|read aloud|stop|delete|more|(show|hide) \w+)?( code| response| message)?\W*$/i;
const ECHO_LABELS = /^[^:\n]{1,16}:|\d{1,2}:\d\d(\s?[ap]m)?\W*$/gi;
const SMALLEST_PICTURE = 64;

/** @param {string} marked */
const tidy = (marked) =>
  marked
    .replace(/^[\ufdd0-\ufdd2\n]+/, "")
    .replace(/[\ufdd0-\ufdd2]+/g, (run) =>
      run.includes(PARAGRAPH) ? "\n\n" : run.includes(LINE) ? "\n" : " ",
    )
    .trimEnd();

/** All that an element says, folded away or not. @param {Node} node @returns {string} */
function wholeText(node) {
  if (!isElement(node)) return isText(node) ? node.data : "";
  if (node.matches("script, style, svg, .material-icons, [role=tooltip]")) return "";
  const text = childrenOf(node).map(wholeText).join("");
  return /^(inline$|contents)/.test(getComputedStyle(node).display) ? text : ` ${text} `;
}

/** @param {Element} element @param {string} css @returns {Element[]} */
const nearestInside = (element, css) =>
  childrenOf(element)
    .filter(isElement)
    .flatMap((child) => (child.matches(css) ? [child] : nearestInside(child, css)));

class TextReader {
  /** @type {Node[]} */
  extras = [];
  /** Chips and pictures, which are the reply when there is no other. @type {{text: string, source: string}[]} */
  standIns = [];

  /** @param {Set<Node>} ignored */
  constructor(ignored) {
    this.ignored = ignored;
  }

  /** @param {Element} element @param {CSSStyleDeclaration} style @param {boolean} inCode @returns {string} */
  inside(element, style, inCode) {
    const keepsSpaces = /^(pre|break-spaces)/.test(style.whiteSpace);
    const parts = childrenOf(element).map((node) => {
      if (isElement(node)) return this.element(node, inCode);
      if (!isText(node) || style.visibility === "hidden") return "";
      const isBetweenBlocks =
        !inCode && !node.data.trim() && node.nextElementSibling?.matches(`${PROSE}, ul, ol`);
      return keepsSpaces && !isBetweenBlocks
        ? node.data
        : node.data.replace(/[ \t\r\n]+/g, SOFT_SPACE);
    });
    return parts.join("");
  }

  /** @param {PageElement} element @param {boolean} inCode */
  element(element, inCode) {
    const style = getComputedStyle(element);
    if (style.display === "none") return "";
    if (element.matches(".katex"))
      return element.querySelector("annotation")?.textContent ?? element.textContent;
    const part = this.ignored.has(element) ? "extra" : partOf(element, style, inCode);
    if (part === "text") return this.shaped(element, style, inCode);
    if (part === "chip") this.chips(element);
    if (part === "extra") this.extras.push(element);
    return "";
  }

  /** @param {Element} holder */
  chips(holder) {
    const buttons = nearestInside(holder, "button, [role=button]");
    for (const chip of buttons.length ? buttons : [holder]) {
      const text = squeeze(wholeText(chip));
      if (TOOLBAR_WORDS.test(text)) continue;
      this.extras.push(chip);
      this.standIns.push({ text: `[${text}]`, source: text });
    }
  }

  /** @param {PageElement} element @param {CSSStyleDeclaration} style @param {boolean} inCode @returns {string} */
  shaped(element, style, inCode) {
    const tag = element.localName;
    if (tag === "br") return "\n";
    if (element instanceof HTMLImageElement) return this.picture(element);
    if (!inCode && (tag === "tr" || element.role === "row")) return this.row(element);
    if (!inCode && element.matches("pre:not(:has(pre, .cm-content)), .cm-content"))
      return this.code(element, style);
    const text = this.inside(element, style, inCode || tag === "code");
    if (tag === "a") return this.link(element, text);
    if (tag === "li" || element.role === "listitem") return this.item(element, text);
    if (
      /^(p|h\d|ul|ol|table|blockquote)$/.test(tag) ||
      /^(table|grid|list)$/.test(element.role ?? "")
    )
      return PARAGRAPH + text + PARAGRAPH;
    return /^(inline|contents|ruby|math)/.test(style.display) ? text : LINE + text + LINE;
  }

  /** A caption may stand inside the <pre>, beside the <code>. @param {Element} block @param {CSSStyleDeclaration} style */
  code(block, style) {
    const [code, another] = block.querySelectorAll("code");
    const isAllOfIt = code && !another && block.textContent.length - code.textContent.length < 40;
    const text = tidy(
      isAllOfIt ? this.inside(code, getComputedStyle(code), true) : this.inside(block, style, true),
    );
    return text && `${PARAGRAPH}\`\`\`\n${text}\n\`\`\`${PARAGRAPH}`;
  }

  /** @param {HTMLImageElement} image */
  picture(image) {
    const isLarge = Math.max(image.width, image.naturalWidth) >= SMALLEST_PICTURE;
    const isSmall = image.width > 0 && image.width < SMALLEST_PICTURE && !!image.naturalWidth;
    if ((isLarge || image.alt) && !isSmall && !hasName(image, /avatar|logo|load|spin|typing/)) {
      const text = image.alt ? `[Picture: ${squeeze(image.alt)}]` : "[Picture]";
      const file = /^https?:/.test(image.src) ? (image.src.split("/").at(-1) ?? "") : "";
      this.standIns.push({ text, source: file });
    }
    return "";
  }

  /** @param {Element} element @param {string} text */
  link(element, text) {
    const [label, written] = [squeeze(tidy(text)), element.getAttribute("href") ?? ""];
    if (!label || !/^(?!#|javascript:)./i.test(written)) return text;
    // A link within the site keeps its written form, so that the text is the same on every host.
    const isBare = [label, `${label}/`, `mailto:${label}`].includes(written);
    return isBare ? text : `[${label}](${written})`;
  }

  /** @param {PageElement} element @param {string} text */
  item(element, text) {
    const list = closest(parentOf(element), "ol, ul, [role=list]");
    const number = (/** @type {HTMLOListElement} */ numbered) =>
      element.value ||
      numbered.start + nearestInside(numbered, "li, [role=listitem]").indexOf(element);
    const marker = list instanceof HTMLOListElement ? `${number(list)}. ` : "- ";
    const body = tidy(text).replace(/\n+/g, `\n${" ".repeat(marker.length)}`);
    return body && LINE + marker + body + LINE;
  }

  /** @param {Element} element */
  row(element) {
    const cells = nearestInside(element, CELLS).map((cell) =>
      squeeze(tidy(this.inside(cell, getComputedStyle(cell), false))),
    );
    const text = cells.length
      ? `| ${cells.join(" | ")} |`
      : this.inside(element, getComputedStyle(element), false);
    return LINE + text + LINE;
  }
}

const THOUGHT_AS_TEXT = /^\s*<(think|thinking|reasoning)>[\s\S]*?(<\/\1>|$)/i;

/** @param {PageElement} node @param {Set<Node>} ignored */
export function readNode(node, ignored = new Set()) {
  const reader = new TextReader(ignored);
  let shown = "";
  if (lineage(node).some((each) => ignored.has(each))) reader.extras.push(node);
  else if (node.matches("textarea, input")) shown = node.value ?? "";
  else shown = tidy(reader.inside(node, getComputedStyle(node), false));
  const text = shown
    .replace(THOUGHT_AS_TEXT, "")
    .replace(/[▍▌▋█▮]$|\u200b/g, "")
    .trim();
  return {
    text: isPlaceholder(text) ? "" : text,
    standIns: reader.standIns,
    extras: () => [
      ...(shown.match(THOUGHT_AS_TEXT)?.slice(0, 1) ?? []),
      ...reader.extras.map(extraText),
    ],
  };
}

/** @param {Node} node */
export const extraText = (node) => squeeze(wholeText(node));

/**
 * Every visible text node outside controls: what the page says, with no selector to go by.
 * @param {Element | null} element @param {Text[]} leaves
 */
export function textLeaves(element = document.body, leaves = []) {
  for (const node of element ? childrenOf(element) : []) {
    if (isText(node) && node.data.trim()) leaves.push(node);
    const isShown =
      isElement(node) && !node.matches(`${NEVER_TEXT}, ${TEXTBOXES}`) && isRendered(node);
    if (isShown && !isForScreenReaders(node)) textLeaves(node, leaves);
  }
  return leaves;
}

/** @param {Element} element */
export const shownText = (element) =>
  squeeze(
    textLeaves(element)
      .map((leaf) => leaf.data)
      .join(" "),
  );

/** The nearest element that gives this text a line of its own. @param {Node} leaf */
const blockOf = (leaf) =>
  lineage(leaf).find((each) => !/^(inline$|contents)/.test(getComputedStyle(each).display)) ??
  document.body;

/** Text nodes, joined up by the block that they stand in. @param {Text[]} leaves */
export function blocksOf(leaves) {
  /** @type {Map<PageElement, string>} */
  const blocks = new Map();
  for (const leaf of leaves) {
    const block = blockOf(leaf);
    blocks.set(block, `${blocks.get(block) ?? ""} ${leaf.data}`);
  }
  return [...blocks].map(([node, text]) => ({ node, text: squeeze(text) }));
}

/** The innermost elements that show the prompt, perhaps with a label. @param {string} prompt */
export function echoesOf(prompt, leaves = textLeaves()) {
  const wanted = essence(prompt);
  const shownIn = (/** @type {Element} */ element) =>
    essence(flatText(element, 2 * prompt.length + 400));
  const echoes = leaves.flatMap((leaf) => {
    const text = essence(leaf.data);
    // "You: PROMPT" is an echo, and "Thanks for PROMPT" is a reply.
    const isLabelled = () => essence(leaf.data.replace(ECHO_LABELS, "")) === wanted;
    if (!wanted.startsWith(text) && !(text.includes(wanted) && isLabelled())) return [];
    const around = lineage(leaf).slice(0, 4);
    return around.find((each) => shownIn(each).includes(wanted)) ?? [];
  });
  return [...new Set(echoes)].filter((each) => shownIn(each).length < wanted.length + 16);
}
