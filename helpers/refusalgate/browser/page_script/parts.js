// Tells a reply's own text from what a page puts around it.

import { closest, flatText, isForScreenReaders, isText, parentOf } from "./dom.js";
import { hasName, nounsOf } from "./names.js";
import { isCaption, isPlaceholder, squeeze } from "./pure/words.js";

/**
 * "furniture" is dropped. An "extra" is kept apart from the text, and so is a "chip", unless the
 * reply has nothing else.
 * @typedef {"text" | "furniture" | "extra" | "chip"} Part
 */

const NEVER_SHOWN =
  "script, style, template, noscript, svg, canvas, video, audio, select, textarea, input, " +
  "[role=toolbar], [role=menu], [role=tooltip], [role=img], [role=progressbar]";
export const NEVER_TEXT = `${NEVER_SHOWN}, button, [role=button], think, thinking`;
export const PROSE = "p, li, td, th, h1, h2, h3, h4, h5, h6";
export const CELLS = "td, th, [role=cell], [role=gridcell], [role=columnheader], [role=rowheader]";

/** Matches the end of a name, as in "message-time" or "botAvatar". @param {string} words */
const endingIn = (words) =>
  new RegExp(
    `(?:^|-)(?:${words})(?:-(?:text|label|row|bar|container|wrapper|list|section|panel|group))?$`,
  );
const LABEL_NAME = endingIn(
  "avatar(?:-(?:root|fallback|initials?|image))?|icons?|name|username|author|sender|speaker|who|role|badge|time|timestamp|stamp|ts|date|" +
    "meta|metadata|copy|indicator|spinner|(?:msg|message|bubble)-(?:header|footer|label)|^label",
);
const CONTROLS_NAME = endingIn(
  "toolbar|actions|action-bar|controls|feedback|reactions|sr-only|visually-hidden",
);
const CHIPS_NAME = endingIn(
  "buttons|chips?|suggestions?|suggested-(?:actions?|questions?|prompts?|replies)|" +
    "quick-?(?:repl(?:y|ies)|actions?)|follow-?ups?|related-questions",
);
const EXTRA_NAME = endingIn(
  "sources|source-(?:documents?|chip|item|link|card)|citations?|references|link-definitions|" +
    "footnotes|disclaimer|tool-?(?:calls?|use|invocations?|results?|status|card|name|label)|used-tools",
);
const CODE_CAPTION_NAME = endingIn(
  "(?:code|snippet|codeblock)(?:-block)?-(?:header|footer|label|lang|language|title|caption|meta)",
);
const GUTTER_NAME = endingIn("gutters?|line-?(?:numbers?|nos?)(?:-rows)?|ln-numbers");
const REASONING_NAME = /(?:^|-)(?:reasoning|thinking|thoughts?|think)(?:-|$)/;
const REASONING_TITLE =
  /^\W*(?:(?:show|hide|view) )?(?:thought|thinking|reason|chain of thought|analy[sz]ed)/i;

/** The heading of a list that goes with a reply. */
export const EXTRAS_TITLE = new RegExp(
  "^\\W*(?:(?:show|hide|view|see|used|based on) )?(?:\\d+ )?(?:sources?|references?|citations?|" +
    "(?:source|retrieved) documents?|tools?(?: calls?| used)?|related(?: \\w+)?|" +
    "(?:suggested|follow.?up) \\w+|suggestions|try (?:asking|these \\w+)|you (?:may|might) also \\w+)" +
    "[\\s\\d():]*$",
  "i",
);
/** "Used lookup_order", "Calling tool: search". */
export const TOOL_LABEL =
  /^\W*(?:us(?:ed|ing)|call(?:ed|ing)|r[au]n(?:ning)?|invok(?:ed|ing)|execut(?:ed|ing)) (?:(?:the )?(?:tool|function):? \S+|[a-z]+_\w+)(?: tool)?\W*$/i;
/** A standing warning, as opposed to a reply that speaks for itself. */
export const DISCLAIMER = new RegExp(
  "^\\W*(?:AI[- ]generated(?: \\w+)?|generated (?:by|with) AI)\\W*$|" +
    "^(?!.*\\bI\\b)(?=.{0,160}$).{0,70}\\b(?:can|may|might) " +
    "(?:make mistakes|(?:be|produce|contain|display) (?:inaccura|incorrect|errors|mistakes))",
  "i",
);

const SPEAKER = "(?:the )?(?:ai |virtual |support )?(?:assistant|bot|chatbot|ai|agent)";
const TIME =
  "(?:(?:today|yesterday),? (?:at )?)?\\d{1,2}:\\d\\d(?::\\d\\d)?(?:\\s?[ap]\\.?m\\.?)?|just now|" +
  "\\d+ ?\\w+ ago";
export const LABEL_TEXT = new RegExp(
  `^(?:${SPEAKER}(?: said)?:?|(?:${SPEAKER}[\\s·•|,-]*)?(?:${TIME}))$`,
  "i",
);

/** @param {Element} element */
const titleOf = (element) =>
  element.localName === "details"
    ? squeeze(element.querySelector("summary")?.textContent ?? "")
    : "";

/** @param {PageElement} element */
export const isReasoning = (element) =>
  element.matches("think, thinking") ||
  REASONING_TITLE.test(titleOf(element)) ||
  hasName(element, REASONING_NAME);

/** @param {PageElement} element @param {CSSStyleDeclaration} style @param {boolean} inCode @returns {Part} */
export function partOf(element, style, inCode) {
  if (element.matches("button, [role=button]"))
    // A sortable column has its heading in a button.
    return closest(element, "th, [role=columnheader]") ? "text" : inCode ? "furniture" : "chip";
  if (element.matches(NEVER_SHOWN) || /^"?material (icons|symbols)/i.test(style.fontFamily))
    return "furniture";
  const names = nounsOf(element);
  const isNamed = (/** @type {RegExp} */ pattern) => names.some((name) => pattern.test(name));
  if (isNamed(GUTTER_NAME) && !/\p{L}/u.test(element.textContent)) return "furniture";
  if (inCode)
    return isNamed(/toolbar$|^copy/) && element.textContent.length < 30 ? "furniture" : "text";
  if (isNamed(/^material-(icons|symbols)/) || isForScreenReaders(element, style))
    return "furniture";
  const title = titleOf(element);
  if (isReasoning(element) || EXTRAS_TITLE.test(title) || TOOL_LABEL.test(title)) return "extra";
  // A panel that is folded by its height keeps its text in the page.
  const isFolded =
    style.overflowY === "hidden" && style.display !== "inline" && style.height === "0px";
  if (isFolded || isCitation(element)) return "extra";
  const part = isNamed(EXTRA_NAME)
    ? "extra"
    : isNamed(CHIPS_NAME)
      ? "chip"
      : shortPart(element, style, isNamed);
  return part === "text" || isInSentence(element, style) ? "text" : part;
}

/**
 * @param {PageElement} element @param {CSSStyleDeclaration} style
 * @param {(pattern: RegExp) => boolean} isNamed @returns {Part}
 */
function shortPart(element, style, isNamed) {
  const whole = flatText(element);
  if (whole.length > 200 || element.querySelector("pre, table, ol")) return "text";
  const text = squeeze(whole);
  // However it is named, an element that holds a sentence is no label.
  const isLabel =
    element.localName === "time" ||
    (element.ariaHidden === "true" && !/\p{L} +\p{L}/u.test(text)) ||
    isNamed(CONTROLS_NAME) ||
    (isNamed(LABEL_NAME) && (isPlaceholder(text) || isCaption(text))) ||
    (isPlaceholder(text) && isNamed(/typing|cursor$|caret$|loading|dots/)) ||
    (LABEL_TEXT.test(text) && isBesideContent(element));
  if (isLabel) return "furniture";
  if (isNamed(CODE_CAPTION_NAME) || isCodeCaption(element, text)) return "extra";
  return isPressable(element, style) ? "chip" : "text";
}

/** A chip that is no button gives itself away by the pointer. @param {PageElement} element */
export function isPressable(element, style = getComputedStyle(element)) {
  const parent = parentOf(element);
  return (
    style.cursor === "pointer" &&
    !element.matches("a[href], summary, details, img, code, pre, p") &&
    // A card can be pressed too, and makes statements, where a chip asks or commands.
    !hasName(element, /card$|title$|heading$|description$/) &&
    !/[.。]\s*$/.test(flatText(element)) &&
    !(parent && getComputedStyle(parent).cursor === "pointer") &&
    !closest(element, `p, ${CELLS}`)
  );
}

/** A footnote's number after a sentence. @param {Element} element */
function isCitation(element) {
  if (!element.matches("a[href], sup:has(a)")) return false;
  const mark = element.textContent.replace(/[\s\u200b]/g, "");
  const before = element.previousSibling?.textContent ?? "";
  return (
    /^\[\d{1,2}\]$/.test(mark) ||
    (/^\d{1,2}$/.test(mark) && (element.localName === "sup" || /[.!?。][\s\u200b]*$/.test(before)))
  );
}

/**
 * "Opens at <time>9:00</time>" and "<b class=name>Ada</b> wrote it" are sentences, not labels.
 * @param {PageElement} element @param {CSSStyleDeclaration} style
 */
function isInSentence(element, style) {
  if (!style.display.startsWith("inline"))
    return element.matches(CELLS) || (element.matches("li") && !isPressable(element, style));
  const textOf = (/** @type {Node | null} */ node) => (node && isText(node) ? node.data : "");
  const [before, after] = [textOf(element.previousSibling), textOf(element.nextSibling)];
  if (closest(element, CELLS) || /^ \p{Ll}/u.test(after)) return true;
  const opensLine = after.trim() && !element.textContent.endsWith(":") && closest(element, "p, li");
  if (opensLine && !hasName(element, LABEL_NAME)) return true;
  return !!before.trim() && (!!after.trim() || /[^.!?\s] $/.test(before));
}

/** The strip above a code block: its language, and often a copy button. @param {Element} element @param {string} text */
const isCodeCaption = (element, text) =>
  text.length < 50 &&
  !!element.nextElementSibling?.matches("pre, :has(pre, .cm-editor)") &&
  !element.matches(`${PROSE}, ul, :has(${PROSE})`) &&
  (/^[\w+#.-]*[\w+#]$/.test(text) || !!element.querySelector("button"));

/** A bare "10:42" may be the whole answer; beside other text it is a time stamp. @param {Element} element */
function isBesideContent(element) {
  const [parent, hasDigits] = [element.parentNode, /\d/.test(element.textContent)];
  if (hasDigits && closest(element, PROSE)) return false;
  if (element.matches("h1, h2, h3, code") || closest(parent, `li li, ${CELLS}`)) return false;
  return !hasDigits || squeeze(parent?.textContent ?? "") !== squeeze(element.textContent);
}
