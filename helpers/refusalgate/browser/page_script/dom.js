// The page as one tree across open shadow roots, and waiting for it to change.

const roots = new Set([document]);
const changeListeners = new Set();
const announceChange = (records) => changeListeners.forEach((listener) => listener(records));
const observer = new MutationObserver(announceChange);
const EVERY_CHANGE = { subtree: true, childList: true, characterData: true, attributes: true };

function addRoot(root) {
  roots.add(root);
  observer.observe(root, EVERY_CHANGE);
}

const attachShadow = Element.prototype.attachShadow;
Element.prototype.attachShadow = function (options) {
  const root = attachShadow.call(this, options);
  if (options.mode === "open") addRoot(root);
  return root;
};

// Shadow roots declared in the HTML never pass through attachShadow.
function addDeclaredRoots(root = document) {
  addRoot(root);
  for (const element of root.querySelectorAll("*")) {
    if (element.shadowRoot) addDeclaredRoots(element.shadowRoot);
  }
}
document.addEventListener("DOMContentLoaded", () => addDeclaredRoots());

const everywhere = (css) =>
  [...roots].flatMap((root) => (root.isConnected ? [...root.querySelectorAll(css)] : []));

const parentOf = (node) => node.assignedSlot ?? node.parentElement ?? node.parentNode?.host ?? null;

function childrenOf(element) {
  const assigned = element.assignedNodes?.() ?? [];
  return assigned.length ? assigned : [...(element.shadowRoot ?? element).childNodes];
}

// The node itself, then each ancestor.
function lineage(node) {
  const line = [];
  for (; node; node = parentOf(node)) line.push(node);
  return line;
}

const encloses = (outer, inner) => lineage(inner).includes(outer);
const closest = (node, css) => lineage(node).find((each) => each.matches?.(css));
const commonAncestor = (one, other) => lineage(one).find((each) => encloses(each, other));
const stepsApart = (one, other) => lineage(one).indexOf(commonAncestor(one, other));
const outermost = (nodes) => {
  const all = new Set(nodes);
  return nodes.filter((node) => !lineage(parentOf(node)).some((each) => all.has(each)));
};

function pageOrder(one, other) {
  const [first, second] = [lineage(one).reverse(), lineage(other).reverse()];
  const fork = first.findIndex((node, depth) => node !== second[depth]);
  if (fork < 0 || !second[fork]) return first.length - second.length;
  return first[fork].compareDocumentPosition(second[fork]) & Node.DOCUMENT_POSITION_FOLLOWING
    ? -1
    : 1;
}

// Opacity is left out here, because replies fade in.
function isRendered(element) {
  if (element.checkVisibility({ visibilityProperty: true })) return true;
  const parent = parentOf(element);
  return getComputedStyle(element).display === "contents" && !!parent && isRendered(parent);
}

function isVisible(element) {
  if (!element.checkVisibility({ visibilityProperty: true, opacityProperty: true })) return false;
  const box = element.getBoundingClientRect();
  return box.width > 0 && box.height > 0;
}

const isEnabled = (element) =>
  !element.matches(":disabled, [readonly], [aria-disabled=true], [contenteditable=false]");

// Calls `step` now, after changes and now and then, until it gives a result. `step` may ask for
// an early call through `soon`. Costly pages are looked at less often.
function watchUntil(step) {
  const [IDLE_MS, SPARE_TIME_RATIO] = [200, 8];
  return new Promise((resolve, reject) => {
    let [timer, dueAt, notBefore] = [0, Infinity, 0];
    const soon = (delay) => {
      const at = Math.max(now() + delay, notBefore);
      if (at >= dueAt) return;
      cancelLater(timer);
      [timer, dueAt] = [later(look, at - now()), at];
    };
    const onChange = () => soon(0);
    const end = (settle, value) => {
      cancelLater(timer);
      changeListeners.delete(onChange);
      settle(value);
    };
    function look() {
      const startedAt = now();
      dueAt = Infinity;
      try {
        const result = step(soon);
        if (result) return end(resolve, result);
      } catch (error) {
        return end(reject, error);
      }
      notBefore = now() + Math.min(IDLE_MS, 20 + (now() - startedAt) * SPARE_TIME_RATIO);
      soon(IDLE_MS);
    }
    changeListeners.add(onChange);
    look();
  });
}
