// Writes selectors for an element, the likeliest to outlast a new build first.

import { MARK } from "./controls.js";
import { lineage, parentOf } from "./dom.js";
import { BUTTONS, nameOf, TEXTBOXES, visible } from "./selectors.js";

// Build hashes, counters and passing states.
const UNSTABLE_NAME =
  /\d{2}|\d$|\d[a-z]|[^\w-]|(^|-)(css|sc|svelte|jsx|emotion|ng|v)-|(^|-)(active|focus(ed)?|hover|new|last|latest|first|done|complete(d)?|final|finished|visible|show|enter|animate|fade|disabled|streaming|typing|empty|read|acknowledged|with|has)($|-)/i;
// Tailwind's, Bootstrap's and Quasar's classes say how an element looks, and change with the design.
const UTILITY_NAME = new RegExp(
  "^-?(?:q-)?(?:[mp][trblxyse]?a?|[whz]|(?:min|max)-[wh]|size|gap|space|inset|top|right|bottom|left|" +
    "bg|text|font|leading|tracking|border|rounded|shadow|ring|outline|opacity|overflow|whitespace|break|" +
    "flex|grid|col|row|items|justify|self|align|place|order|grow|shrink|basis|d|float|cursor|" +
    "transition|duration|ease|select|object|wrap)(?:-(?!(?:message|bubble|content$|bot|user|assistant))|$)|" +
    "^(?:block|inline|inline-\\w+|relative|absolute|fixed|sticky|hidden|group|peer|truncate|contents|container)$",
);

/** @param {string} text */
export const quoted = (text) => JSON.stringify(text);

/** Whether a selector leans on a class for looks, or on a build's hash. @param {string} selector */
export const isFragile = (selector) =>
  [...selector.replace(/\[[^\]]*\]/g, "").matchAll(/\.((?:\\.|[\w-])+)/g)].some(
    ([, name]) => UTILITY_NAME.test(name) || UNSTABLE_NAME.test(name),
  );

/** Simple selectors that match this element. @param {Element} element */
export function descriptorsOf(element) {
  const isStable = (/** @type {string} */ value) =>
    !!value && value.length < 50 && !UNSTABLE_NAME.test(value.replaceAll(" ", "-"));
  const attributes = [...element.attributes]
    .filter(({ name }) => /^(data-|aria-label$|role$|name$|part$)/.test(name) && name !== MARK)
    .filter(({ name, value }) => isStable(name) && isStable(value))
    .sort((one, other) => +(other.name === "data-testid") - +(one.name === "data-testid"))
    .map(({ name, value }) => `[${name}=${quoted(value)}]`);
  const id = isStable(element.id) ? [`#${CSS.escape(element.id)}`] : [];
  const isHashed = (/** @type {string} */ name) =>
    /^[\w-]+$/.test(name) && /\d|^css-|^sc-/.test(name);
  const classes = [...element.classList]
    .filter((name) => isStable(name) || isHashed(name))
    .map((name) => `.${CSS.escape(name)}`);
  return [
    ...attributes,
    ...id,
    ...classes.filter((each) => !isFragile(each)),
    ...classes.filter(isFragile),
    element.localName,
  ];
}

/** A selector that finds this element and no other. @param {PageElement} element */
export function selectorOf(element) {
  const role = element.matches(BUTTONS) ? "button" : element.matches(TEXTBOXES) ? "textbox" : null;
  const name =
    role &&
    nameOf(element)
      .replace(/[^\p{L}\p{N}\s.,!?'…-]/gu, "")
      .trim();
  const own = descriptorsOf(element);
  const titled = element.title ? [`${element.localName}[title=${quoted(element.title)}]`] : [];
  const scoped = lineage(parentOf(element))
    .slice(0, 4)
    .flatMap((each) =>
      descriptorsOf(each).flatMap((outer) => own.map((inner) => `${outer} ${inner}`)),
    );
  const options = [
    ...own.filter((each) => /^(\[data-testid|#)/.test(each)),
    ...(name ? [`role=${role}[name=${quoted(name)}]`] : []),
    ...titled,
    ...own,
    ...(element.matches("[type=submit]") ? [`${element.localName}[type=submit]`] : []),
    ...scoped,
  ];
  const isOnly = (/** @type {string} */ selector) => {
    const found = visible(selector);
    return found.length === 1 && found[0] === element;
  };
  // A bare tag is alone only until the page shows a reply with buttons of its own.
  const isLasting = (/** @type {string} */ each) =>
    !isFragile(each) && !/^(\w+ )?(button|div|span)$/.test(each);
  return options.filter(isLasting).find(isOnly) ?? options.find(isOnly) ?? pathTo(element);
}

/** @param {Element} element */
function pathTo(element) {
  const step = (/** @type {Element} */ each) =>
    `${each.localName}:nth-child(${[...(each.parentNode?.children ?? [])].indexOf(each) + 1})`;
  const line = lineage(element).filter((each) => each.getRootNode() === element.getRootNode());
  return line.reverse().map(step).join(" > ");
}
