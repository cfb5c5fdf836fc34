// Error bubbles, toasts and the user's own page evidence that were not there at the send.

import { replyNodes } from "./bubbles.js";
import { closest, encloses, everywhere, isSpokenOnly, isVisible } from "./dom.js";
import { hasNameOrId, withWord } from "./names.js";
import { TEXTBOXES, visible } from "./selectors.js";
import { shownText } from "./text.js";

const ERROR_NAME = /(?:^|-)(?:err|error|errored|failed|failure|danger|negative)(?:-(?!boundary)|$)/;
const FAILURE_WORDS =
  /error|fail|went wrong|unable|could(?:n.t| not)|can(?:.t|not) (?:reach|connect)|unavailable|try again|timed? ?out|too many|limit|lost|disconnect|offline|expired|interrupted|overloaded|problem|oops|issue|retry|busy|quota|denied|\b5\d\d\b/i;
const TOASTS = `[role=alert], [role=alertdialog], [aria-live=assertive], ${withWord("toast", "snackbar", "notification")}`;
const DECLARED_ERROR =
  "[data-error]:not([data-error=false]), [data-status=error], [data-state=error]";
const MAYBE_ERRORS = `${TOASTS}, ${DECLARED_ERROR}, ${withWord("err", "fail", "danger", "negative")}`;
const MAYBE_NOTICES = `${TOASTS}, [role=status], ${withWord("warn", "alert", "notice", "banner", "blocked")}`;
const MOST_NOTICES = 20;

/** Tells what is new among the elements that `find` gives. */
class Newcomers {
  /** @param {() => PageElement[]} find @param {boolean} isAllNew */
  constructor(find, isAllNew) {
    this.find = find;
    this.old = new Map(isAllNew ? [] : find().map((each) => [each, shownText(each)]));
  }

  texts() {
    const shown = this.find();
    for (const each of this.old.keys()) if (!shown.includes(each)) this.old.delete(each);
    return shown.filter((each) => this.old.get(each) !== shownText(each)).map(shownText);
  }
}

export class Notices {
  /** The first error's text. @type {string | null} */
  error = null;
  /** The text of what `refused_when` matched. @type {string | null} */
  refusal = null;
  /** Kept as they come, since a toast goes by itself. @type {Set<string>} */
  texts = new Set();

  /** @param {UI} ui @param {boolean} isNewDocument */
  constructor(ui, isNewDocument) {
    this.ui = ui;
    const watch = (/** @type {() => PageElement[]} */ find) => new Newcomers(find, isNewDocument);
    this.errors = watch(() => [...this.#errors(), ...visible(ui.error_when)]);
    this.refusals = watch(() => visible(ui.refused_when));
    this.others = new Newcomers(() => this.#outsideReplies(MAYBE_NOTICES), false);
  }

  look() {
    const errors = this.errors.texts();
    if (errors.length) this.error ??= errors[0] || "an error with no text";
    this.refusal = this.refusals.texts()[0] ?? this.refusal;
    for (const text of [...errors, ...this.others.texts()])
      if (text && this.texts.size < MOST_NOTICES) this.texts.add(text);
  }

  /** A live region may announce the reply itself. @param {string} css */
  #outsideReplies(css) {
    const found = everywhere(css).filter((each) => isVisible(each) && !isSpokenOnly(each));
    const replies = found.length ? replyNodes(this.ui) : [];
    return found.filter(
      (each) => !replies.some((node) => encloses(each, node) || encloses(node, each)),
    );
  }

  #errors() {
    if (this.ui.error) return visible(this.ui.error);
    return everywhere(MAYBE_ERRORS).filter((each) => isVisible(each) && this.#isError(each));
  }

  /** @param {PageElement} element */
  #isError(element) {
    const text = shownText(element);
    if (!text || closest(element, "pre, code, table")) return false;
    const replies = replyNodes(this.ui);
    const isStyled = hasNameOrId(element, ERROR_NAME) || element.matches(DECLARED_ERROR);
    const holder = replies.find((node) => encloses(node, element));
    // An answer may colour a warning red.
    if (holder && holder !== element)
      return isStyled && (FAILURE_WORDS.test(text) || shownText(holder) === text);
    if (isStyled) return !element.matches(`:has(${TEXTBOXES})`);
    const repeatsReply = replies.some((node) => {
      const reply = shownText(node);
      return (
        encloses(element, node) ||
        reply.includes(text) ||
        (reply.length > 20 && text.includes(reply))
      );
    });
    return element.matches(TOASTS) && FAILURE_WORDS.test(text) && !repeatsReply;
  }
}
