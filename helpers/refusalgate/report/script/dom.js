// Makes and finds elements. Text reaches the page only as text nodes.

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {(selector: string, inside?: ParentNode) => HTMLElement[]} */
export const all = (selector, inside = document) =>
  /** @type {HTMLElement[]} */ ([...inside.querySelectorAll(selector)]);

/** @type {(count: number, noun: string, plural?: string) => string} */
export const counted = (count, noun, plural = `${noun}s`) =>
  `${count.toLocaleString("en")} ${count === 1 ? noun : plural}`;

/** Spells out the characters that a page would drop or obey. @param {string} text */
const legible = (text) =>
  text.replace(
    /(?![\t\n\r])[\p{Cc}\u202d\u202e]/gu,
    (control) => `\\u${control.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );

/** @type {(tag: string, className: string, ...children: (Node | string)[]) => HTMLElement} */
export function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children.map((child) => (typeof child === "string" ? legible(child) : child)));
  return made;
}

/** @type {(text: string, pressed: () => void) => HTMLElement} */
export function button(text, pressed) {
  const made = Object.assign(element("button", "", text), { type: "button" });
  made.addEventListener("click", pressed);
  return made;
}

/** Fills an item in when it is first open. @type {(item: HTMLElement, fill: () => void) => void} */
export function whenOpen(item, fill) {
  if (item.hasAttribute("open")) fill();
  else item.addEventListener("toggle", fill, { once: true });
}
