// The ways in which a page shows that it is working on a reply.

import { now } from "./clock.js";
import { everywhere, isEnabled, isRendered, isSpokenOnly, isVisible, lineage } from "./dom.js";
import { hasNameOrId, withWord } from "./names.js";
import { isReasoning } from "./parts.js";
import { isHolding, isPlaceholder } from "./pure/words.js";
import { BUTTONS, nameOf, query } from "./selectors.js";
import { shownText } from "./text.js";

const STOP_NAME =
  /^\W*(?:stop|cancel|abort|interrupt|pause)(?:\W+(?:the |this )?(?:gen|resp|stream|repl|answer|mess|req).*)?\W*$|^[■⏹◼]/i;
const INDICATOR_NAME =
  /(?:^|-)(?:typing|spinner|loader|loading|streaming|generating|thinking|pending|busy|dots)(?:-(?:indicator|dots|bubble|message|spinner))?$/;
const DECLARED_BUSY =
  "[role=progressbar], progress, [data-streaming=true], [data-status=streaming], [data-state=streaming]";
const MAYBE_INDICATORS = `${DECLARED_BUSY}, [role=status], ${withWord(
  ...[
    "typing",
    "spinner",
    "load",
    "streaming",
    "generating",
    "thinking",
    "pending",
    "busy",
    "dots",
  ],
)}`;
// Typing dots that go later than this after the last word have lapsed, which signals nothing.
export const PROMPTLY_MS = 700;

export const stopButtons = () =>
  everywhere(BUTTONS).filter(
    (each) =>
      (STOP_NAME.test(nameOf(each)) || hasNameOrId(each, /^stop(-?(btn|button|generat\w+))?$/i)) &&
      isEnabled(each) &&
      isVisible(each),
  );

/** @param {Element} element */
const isAnimated = (element) =>
  element.getAnimations({ subtree: true }).some((each) => each.playState === "running");

/** @param {PageElement} element @param {boolean} hasText */
function isIndicator(element, hasText) {
  if (element.matches("img, code *, pre *") || !isVisible(element)) return false;
  // A finished reasoning panel often keeps its class, and its title "Thinking".
  if (lineage(element).some(isReasoning)) {
    const text = shownText(element);
    return (!text || isPlaceholder(text)) && (!hasText || isAnimated(element));
  }
  if (element.matches("[role=status]")) {
    const text = shownText(element);
    return (
      !!text && (isPlaceholder(text) || isHolding(text)) && !(hasText && isSpokenOnly(element))
    );
  }
  if (element.matches(DECLARED_BUSY)) return true;
  // A page may keep an empty row in which its dots will show.
  const isEmptyRow = element.clientWidth > 200 && !shownText(element) && !isAnimated(element);
  return hasNameOrId(element, INDICATOR_NAME) && !(hasText && isEmptyRow);
}

/** One way in which a page shows that it is working. */
class BusySign {
  on = false;
  spells = 0;
  clearedAt = -Infinity;
  clearedWithText = false;
  /** How many different texts were seen while it was on. */
  textsOutlasted = 0;
  #lastText = "";

  /** @param {(hasText: boolean) => Element[]} find */
  constructor(find) {
    this.find = find;
    this.atRest = new Set(find(false));
  }

  /** @param {string} text the reply so far */
  update(text) {
    const found = this.find(!!text);
    this.atRest = new Set(found.filter((each) => this.atRest.has(each)));
    const isOn = found.some((each) => !this.atRest.has(each));
    if (isOn && !this.on) this.spells++;
    if (!isOn && this.on) [this.clearedAt, this.clearedWithText] = [now(), !!text];
    this.on = isOn;
    if (isOn && text && text !== this.#lastText) this.textsOutlasted++;
    this.#lastText = text;
  }

  get cleared() {
    return this.spells > 0 && !this.on;
  }
}

/**
 * A stop button or the `busy` selector speaks for the whole turn. Locked controls and spinners
 * only hint: many go away at the first token.
 */
export class Busy {
  /** @param {UI} ui @param {import("./controls.js").Controls} controls */
  constructor(ui, controls) {
    const guessed = (/** @type {BusySign["find"]} */ find) =>
      new BusySign(ui.busy ? () => [] : find);
    this.main = new BusySign(ui.busy ? () => query(ui.busy).filter(isRendered) : stopButtons);
    this.locked = guessed(() => [
      ...controls.locked(),
      ...everywhere("[aria-busy=true]").filter(isRendered),
    ]);
    this.spinner = guessed((hasText) =>
      everywhere(MAYBE_INDICATORS).filter((each) => isIndicator(each, hasText)),
    );
    this.signs = [this.main, this.locked, this.spinner];
  }

  /** @param {string} text */
  update(text) {
    for (const sign of this.signs) sign.update(text);
  }

  /** Whether a lock, or a spinner beside streaming text, went right after the last word. @param {number} changedAt */
  hintsAtEnd(changedAt) {
    const { locked, spinner } = this;
    const endedLast = (/** @type {BusySign} */ sign) =>
      sign.cleared && sign.spells === 1 && sign.clearedAt >= changedAt;
    return (
      (endedLast(locked) && locked.clearedWithText) ||
      (endedLast(spinner) &&
        spinner.textsOutlasted > 1 &&
        spinner.clearedAt - changedAt < PROMPTLY_MS)
    );
  }
}
