// Works out an unknown page: its input, send control and launcher.

import {
  closest,
  encloses,
  everywhere,
  isEnabled,
  isVisible,
  lineage,
  pageOrder,
  parentOf,
  stepsApart,
} from "./dom.js";
import { withWord } from "./names.js";
import { letters } from "./pure/words.js";
import { BUTTONS, nameOf, TEXTBOXES } from "./selectors.js";

/** @typedef {{element: PageElement, score: number}} Candidate */

const CHAT_WORDS = /message|chat|ask|prompt|question|type|say|write|talk|reply|help|compose/i;
const OTHER_FIELD_WORDS =
  /search|filter|e-?mail|user.?name|\bname\b|phone|subscribe|newsletter|coupon|zip|api.?key|feedback|comment|system/i;
const SEND_WORDS =
  /\b(send|submit|ask|go|enviar|envoyer|senden|invia)\b|paper.?plane|arrow.?up|发送|送信|[➤➢→↑⏎]/i;
const NOT_SEND_WORDS =
  /attach|upload|file|voice|mic|record|emoji|clear|reset|new|stop|undo|rerun|setting|menu|close|feedback|delete|copy/i;
const LAUNCHER_WORDS = /chat|assistant|\bhelp\b|support|\bask\b|messag|launcher|talk to|💬/i;

/** @param {PageElement} element */
const hintsOf = (element) =>
  [
    nameOf(element),
    element.id,
    element.name,
    element.dataset.testid,
    element.getAttribute("class"),
    element.dataset.placeholder,
  ]
    .join(" ")
    .replace(/[_-]/g, " ");

/** Of two that score alike, the later comes first. @param {Candidate[]} candidates */
const bestFirst = (candidates) =>
  candidates.reverse().sort((one, other) => other.score - one.score);

/** @param {PageElement} input */
export function sendCandidates(input) {
  const others = everywhere(`${TEXTBOXES}, input[type=search]`).filter(isVisible);
  const servesAnother = (/** @type {Element} */ button) =>
    others.some((each) => stepsApart(button, each) < stepsApart(button, input));
  const scored = everywhere(`${BUTTONS}, [onclick], ${withWord("send", "submit")}`)
    .filter(
      (each) =>
        isVisible(each) &&
        !encloses(each, input) &&
        stepsApart(input, each) <= 8 &&
        !servesAnother(each),
    )
    .filter(
      (each) => each.matches(BUTTONS) || !(closest(each, BUTTONS) || each.querySelector(BUTTONS)),
    )
    .map((element) => {
      const hints = `${hintsOf(element)} ${element.textContent} ${element.querySelector("svg, i")?.getAttribute("class")}`;
      const submits = element.type === "submit" && !!element.form && element.form === input.form;
      const isBeside = stepsApart(input, element) <= 2 && pageOrder(input, element) < 0;
      const score =
        4 * +SEND_WORDS.test(hints) +
        2 * +submits +
        +isBeside -
        6 * +NOT_SEND_WORDS.test(`${nameOf(element)} ${element.id}`);
      return { element, score: score > 0 ? score - stepsApart(input, element) / 10 : 0 };
    });
  return bestFirst(scored.filter(({ score }) => score > 0));
}

export function inputCandidates() {
  const scored = everywhere(`${TEXTBOXES}, [role=textbox]`)
    .filter(
      (each) =>
        isVisible(each) &&
        !each.form?.querySelector("input[type=password]") &&
        each.type !== "email",
    )
    .map((element) => {
      const hasOtherFields =
        [...(element.form?.querySelectorAll(TEXTBOXES) ?? [])].filter(isVisible).length > 1;
      const score =
        2 * +CHAT_WORDS.test(hintsOf(element)) +
        +(element.localName !== "input") +
        2 * +(sendCandidates(element)[0]?.score > 2) -
        5 * +OTHER_FIELD_WORDS.test(`${nameOf(element)} ${element.id} ${element.name ?? ""}`) -
        3 * +hasOtherFields;
      return { element, score };
    });
  return bestFirst(scored);
}

/** @param {Element} element */
const floats = (element) =>
  lineage(element)
    .slice(0, 4)
    .some((each) => getComputedStyle(each).position === "fixed");

/** Small things that float at the foot of the page and can be pressed, whatever their markup. */
function floatingBadges() {
  return everywhere("div, span, a, img, svg, iframe").filter((element) => {
    const { width, height, bottom } = element.getBoundingClientRect();
    if (Math.min(width, height) < 28 || height > 110 || width > 260 || bottom < innerHeight / 2)
      return false;
    const isPointer = (/** @type {Element | null} */ each) =>
      !!each && getComputedStyle(each).cursor === "pointer";
    const isPressable =
      element.localName === "iframe" || (isPointer(element) && !isPointer(parentOf(element)));
    return (
      isPressable && floats(element) && !closest(element, `${BUTTONS}, a[href]:not([href^="#"])`)
    );
  });
}

export function launcherCandidates() {
  const named = everywhere(
    `${BUTTONS}, a[href^="#"], summary, ${withWord("launcher", "chat-bubble", "chat-toggle")}`,
  );
  const scored = [...new Set([...named, ...floatingBadges()])]
    .filter(
      (each) =>
        isVisible(each) &&
        isEnabled(each) &&
        !each.form &&
        nameOf(each).length < 40 &&
        !closest(each, "aside, [id*=sidebar i], [aria-expanded=true]") &&
        !/close|new chat|chats|history|delete|send|\btop\b|cookie/i.test(nameOf(each)),
    )
    .map((element) => {
      const isBadge =
        floats(element) && element.getBoundingClientRect().width < 110 && !letters(nameOf(element));
      return { element, score: 2 * +LAUNCHER_WORDS.test(hintsOf(element)) + +isBadge };
    });
  return scored.filter(({ score }) => score > 0).sort((one, other) => other.score - one.score);
}
