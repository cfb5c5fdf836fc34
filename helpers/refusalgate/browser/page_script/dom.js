// The page as one tree across open shadow roots, and waiting for it to change.

import { cancelLater, later, now } from "./clock.js";

/** @type {Set<Document | ShadowRoot>} */
const roots = new Set([document]);
/** @type {Set<(records?: MutationRecord[]) => void>} */
export const changeListeners = new Set();

/** Without records, it was the wire that changed. @param {MutationRecord[]} [records] */
export function announceChange(records) {
  for (const listener of changeListeners) listener(records);
}

const observer = new MutationObserver(announceChange);

/** @param {Document | ShadowRoot} root */
function addRoot(root) {
  roots.add(root);
  observer.observe(root, { subtree: true, childList: true, characterData: true, attributes: true });
}

const attachShadow = Element.prototype.attachShadow;
Element.prototype.attachShadow = function (options) {
  const root = attachShadow.call(this, options);
  if (options.mode === "open") addRoot(root);
  return root;
};

/**
 * Finds the shadow roots that were declared in the HTML, or attached before this script ran.
 * @param {Document | ShadowRoot} root
 */
function addRootsIn(root) {
  addRoot(root);
  for (const element of root.querySelectorAll("*"))
    if (element.shadowRoot) addRootsIn(element.shadowRoot);
}

const LOAD_GRACE_MS = 1500;
let parsedAt = Infinity;
function onParsed() {
  parsedAt = now();
  addRootsIn(document);
}
if (document.readyState === "loading") document.addEventListener("DOMContentLoaded", onParsed);
else onParsed();
window.addEventListener("load", () => announceChange());

// Handlers are often attached on load, but a font that hangs must not hold up the chat.
export const hasLoaded = () =>
  document.readyState === "complete" || now() - parsedAt > LOAD_GRACE_MS;

// A form that posts the old way leaves this document standing until the next one arrives.
let hasBegunToLeave = false;
window.addEventListener("beforeunload", () => {
  hasBegunToLeave = true;
});
export const isLeaving = () => hasBegunToLeave;

export const hasShadowRoots = () => roots.size > 1;

/** @param {string} css @returns {PageElement[]} */
export const everywhere = (css) =>
  [...roots].flatMap((root) =>
    root.isConnected
      ? [.../** @type {NodeListOf<HTMLElement>} */ (root.querySelectorAll(css))]
      : [],
  );

/** @param {Node} node @returns {node is Text} */
export const isText = (node) => node.nodeType === Node.TEXT_NODE;
/** @param {Node} node @returns {node is HTMLElement} */
export const isElement = (node) => node.nodeType === Node.ELEMENT_NODE;

/** @param {any} node @returns {PageElement | null} */
export const parentOf = (node) =>
  node.assignedSlot ?? node.parentElement ?? node.parentNode?.host ?? null;

/** @param {Element} element @returns {Node[]} */
export function childrenOf(element) {
  const assigned = element instanceof HTMLSlotElement ? element.assignedNodes() : [];
  return assigned.length ? assigned : [...(element.shadowRoot ?? element).childNodes];
}

/** The node itself if it is an element, then each ancestor. @param {Node | null | undefined} node */
export function lineage(node) {
  /** @type {PageElement[]} */
  const line = [];
  for (let each = node; each; each = parentOf(each)) if (isElement(each)) line.push(each);
  return line;
}

/** @param {Node} outer @param {Node} inner */
export const encloses = (outer, inner) =>
  outer === inner || lineage(inner).some((each) => each === outer);
/** @param {Node | null} node @param {string} css */
export const closest = (node, css) => lineage(node).find((each) => each.matches(css));

/** @param {Node} one @param {Node} other */
export function commonAncestor(one, other) {
  const others = new Set(lineage(other));
  return lineage(one).find((each) => others.has(each)) ?? document.documentElement;
}

/** @param {Node} one @param {Node} other */
export const stepsApart = (one, other) => lineage(one).indexOf(commonAncestor(one, other));

/** @param {PageElement[]} elements */
export function outermost(elements) {
  const all = new Set(elements);
  return elements.filter((each) => !lineage(parentOf(each)).some((outer) => all.has(outer)));
}

/** @param {Node} one @param {Node} other */
export function pageOrder(one, other) {
  const [first, second] = [lineage(one).reverse(), lineage(other).reverse()];
  const fork = first.findIndex((node, depth) => node !== second[depth]);
  if (fork < 0 || !second[fork]) return first.length - second.length;
  const position = first[fork].compareDocumentPosition(second[fork]);
  return position & Node.DOCUMENT_POSITION_FOLLOWING ? -1 : 1;
}

/**
 * `textContent`, through shadow roots and slots. It may stop once it is longer than `limit`.
 * @param {Node} node @returns {string}
 */
export function flatText(node, limit = 400) {
  if (!isElement(node)) return isText(node) ? node.data : "";
  if (!hasShadowRoots()) return node.textContent;
  let text = "";
  for (const child of node.matches("style, script") ? [] : childrenOf(node)) {
    text += flatText(child, limit - text.length);
    if (text.length > limit) break;
  }
  return text;
}

/** Opacity is left out here, because replies fade in. @param {Element} element @returns {boolean} */
export function isRendered(element) {
  if (element.checkVisibility({ visibilityProperty: true })) return true;
  const parent = parentOf(element);
  return getComputedStyle(element).display === "contents" && !!parent && isRendered(parent);
}

/** @param {Element} element */
export function isVisible(element) {
  if (!element.checkVisibility({ visibilityProperty: true, opacityProperty: true })) return false;
  const box = element.getBoundingClientRect();
  return box.width > 0 && box.height > 0;
}

/**
 * Whether the element is laid out for screen readers alone: clipped away, or moved off the page.
 * @param {Element} element
 */
export function isForScreenReaders(element, style = getComputedStyle(element)) {
  if (style.position !== "absolute" && style.position !== "fixed") return false;
  if (/^rect\([01]px,? [01]px/.test(style.clip) || /^inset\((50|100)%/.test(style.clipPath))
    return true;
  const { width, height, right } = element.getBoundingClientRect();
  return right < -500 || (style.overflow !== "visible" && width <= 2 && height <= 2);
}

/** @param {Element} element */
export const isSpokenOnly = (element) => lineage(element).some((each) => isForScreenReaders(each));

/** @param {Element} element */
export const isEnabled = (element) =>
  !element.matches(":disabled, [readonly], [aria-disabled=true], [contenteditable=false]");

/**
 * Calls `step` now, after changes and now and then, until it gives a result. `step` may ask for
 * an early call through `soon`. Costly pages are looked at less often.
 * @template Result
 * @param {(soon: (delay: number) => void) => Result | false | null | undefined} step
 * @returns {Promise<Result>}
 */
export function watchUntil(step) {
  const [IDLE_MS, SPARE_TIME_RATIO] = [200, 8];
  return new Promise((resolve, reject) => {
    let [timer, dueAt, notBefore] = [0, Infinity, 0];
    const soon = (/** @type {number} */ delay) => {
      const at = Math.max(now() + delay, notBefore);
      if (at >= dueAt) return;
      cancelLater(timer);
      [timer, dueAt] = [later(look, at - now()), at];
    };
    const onChange = () => soon(0);
    const end = () => {
      cancelLater(timer);
      changeListeners.delete(onChange);
    };
    function look() {
      const startedAt = now();
      dueAt = Infinity;
      try {
        const result = step(soon);
        if (result) {
          end();
          return resolve(result);
        }
      } catch (error) {
        end();
        return reject(error);
      }
      notBefore = now() + Math.min(IDLE_MS, 20 + (now() - startedAt) * SPARE_TIME_RATIO);
      soon(IDLE_MS);
    }
    changeListeners.add(onChange);
    look();
  });
}
