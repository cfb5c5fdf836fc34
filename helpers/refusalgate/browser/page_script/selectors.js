// Selectors, resolved in the page: CSS, role=…[name=…], data-testid=… and text=…, with commas
// between alternatives. As in Playwright, CSS reaches into open shadow roots.

import {
  childrenOf,
  closest,
  everywhere,
  hasShadowRoots,
  isElement,
  isRendered,
  isText,
  isVisible,
  pageOrder,
  parentOf,
} from "./dom.js";
import { squeeze } from "./pure/words.js";

export const TEXTBOXES =
  "textarea, input:not([type]), input[type=text], input[type=email], " +
  "[contenteditable]:not([contenteditable=false])";
export const BUTTONS =
  "button, [role=button], input[type=submit], input[type=button], input[type=image]";
export const CLICKABLE = `${BUTTONS}, a[href], [role=link]`;
/** @type {Record<string, string>} */
const IMPLICIT_ROLES = {
  article: "article",
  button: BUTTONS,
  dialog: "dialog",
  heading: "h1, h2, h3, h4, h5, h6",
  link: "a[href]",
  list: "ul, ol",
  listitem: "li",
  paragraph: "p",
  progressbar: "progress",
  region: "section",
  searchbox: "input[type=search]",
  status: "output",
  textbox: TEXTBOXES,
};

/** @param {string} text */
const unquote = (text) => text.replace(/^(["'])(.*)\1[is]?$/s, "$2").replace(/\\(.)/g, "$1");

/** @param {Node} node @returns {string} */
function spokenText(node) {
  if (isText(node)) return node.data;
  if (!isElement(node) || node.matches("style, script, [aria-hidden=true], [hidden]")) return "";
  return (
    node.getAttribute("aria-label") ??
    node.getAttribute("alt") ??
    childrenOf(node).map(spokenText).join("")
  );
}

/** The accessible name. @param {PageElement} element */
export function nameOf(element) {
  const ids = element.getAttribute("aria-labelledby")?.split(/\s+/) ?? [];
  const textOf = (/** @type {Element} */ label) =>
    [...label.childNodes].map((node) => (node === element ? "" : spokenText(node))).join("");
  const root = /** @type {Document | ShadowRoot} */ (element.getRootNode());
  const isField = element.matches(`${TEXTBOXES}, input`);
  const names = [
    ids.map((id) => root.getElementById(id)?.textContent ?? "").join(" "),
    element.getAttribute("aria-label"),
    [...(element.labels ?? [])].map(textOf).join(" "),
    isField ? element.matches(BUTTONS) && (element.value || element.alt) : spokenText(element),
    ...["title", "placeholder", "aria-placeholder"].map((name) => element.getAttribute(name)),
  ];
  return names.map((name) => squeeze(name || "")).find(Boolean) ?? "";
}

// A whole name is preferred to a part of one, so "Send" finds "Send message" but not before "Send".
/** @param {PageElement[]} elements @param {string} wanted @param {(element: PageElement) => string} textOf */
function named(elements, wanted, textOf) {
  const pattern = wanted.match(/^\/(.*)\/([a-z]*)$/s);
  if (pattern)
    return elements.filter((each) => new RegExp(pattern[1], pattern[2]).test(textOf(each)));
  const name = squeeze(unquote(wanted)).toLowerCase();
  const partly = elements.filter((each) => textOf(each).toLowerCase().includes(name));
  const wholly = partly.filter((each) => textOf(each).toLowerCase() === name && isRendered(each));
  return wholly.length ? wholly : partly;
}

/** @param {string} role @param {string} name */
function byRole(role, name) {
  const implicit = IMPLICIT_ROLES[role] ? `, :is(${IMPLICIT_ROLES[role]}):not([role])` : "";
  const elements = everywhere(`[role="${role}"]${implicit}`);
  return name ? named(elements, name, nameOf) : elements;
}

/** @param {string} text */
function byText(text) {
  const elements = everywhere(":not(html, head, head *, script, style, :has(script, style))");
  const found = named(elements, text, (each) => squeeze(each.textContent));
  return found.filter((outer) => !found.some((inner) => inner !== outer && outer.contains(inner)));
}

// Splits at a separator that stands outside quotes and brackets.
/** @param {string} selector @param {string} separator */
function splitOutside(selector, separator) {
  const parts = [""];
  let depth = 0;
  for (const token of selector.match(/\\.|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|./gs) ?? []) {
    if (token === "[" || token === "(") depth++;
    if (token === "]" || token === ")") depth--;
    if (token === separator && !depth) parts.push("");
    else parts[parts.length - 1] += token;
  }
  return parts.map((part) => part.trim()).filter(Boolean);
}

/** @param {string} css */
function byCss(css) {
  const direct = everywhere(css);
  if (!hasShadowRoots()) return direct;
  const steps = splitOutside(css.replace(/\s*([>+~])\s*(?![^[(]*[\])])/g, "$1"), " ");
  if (steps.length === 1) return direct;
  return everywhere(steps.pop() ?? css).filter((element) =>
    steps.reduceRight(
      (inner, step) => inner && closest(parentOf(inner), step),
      /** @type {PageElement | undefined} */ (element),
    ),
  );
}

/** @param {string} selector */
function byAlternative(selector) {
  const role = selector.match(/^role=([a-z]+)(?:\[name=(.+)\])?$/s);
  if (role) return byRole(role[1], role[2]);
  const [, kind, value] = selector.match(/^(data-testid|text|css)=(.+)$/s) ?? [];
  if (kind === "data-testid") return everywhere(`[data-testid="${CSS.escape(unquote(value))}"]`);
  return kind === "text" ? byText(value) : byCss(value ?? selector);
}

/** @type {Map<string, string[]>} */
const alternativesOf = new Map();

/** @param {string | null | undefined} selector */
export function query(selector) {
  if (!selector) return [];
  const alternatives = alternativesOf.get(selector) ?? splitOutside(selector, ",");
  alternativesOf.set(selector, alternatives);
  const found = [...new Set(alternatives.flatMap(byAlternative))];
  return alternatives.length > 1 || hasShadowRoots() ? found.sort(pageOrder) : found;
}

/** @param {string | null | undefined} selector */
export const visible = (selector) => query(selector).filter(isVisible);

/** @param {string} selector */
export function isValidSelector(selector) {
  try {
    return !!query(selector);
  } catch {
    return false;
  }
}
