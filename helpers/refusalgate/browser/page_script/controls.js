// Finds the controls that Playwright then types in and clicks. Each is marked with an attribute.

import { now } from "./clock.js";
import {
  commonAncestor,
  encloses,
  everywhere,
  hasLoaded,
  isEnabled,
  isVisible,
  lineage,
  stepsApart,
  watchUntil,
} from "./dom.js";
import { loginSign } from "./login.js";
import { lineCount, sameWords } from "./pure/words.js";
import { BUTTONS, nameOf, TEXTBOXES, visible } from "./selectors.js";

export const MARK = "data-refusalgate";
// In order of preference: the one that commits to least comes first.
const DISMISS_NAMES = [
  /^\W*(close|dismiss|skip|not now|no,? thanks|maybe later)\b|^[×✕✖x]$/i,
  /(only|just) (necessary|essential)|(necessary|essential)( cookies)? only|^reject( all)?( cookies)?$/i,
  /^\W*(ok|okay|got it|i understand|understood|continue|accept|agree|i agree|i accept|allow|get started|start)\b/i,
];

/** @param {PageElement} element @param {string} name */
export function mark(element, name) {
  for (const each of everywhere(`[${MARK}=${name}]`))
    if (each !== element) each.removeAttribute(MARK);
  if (element.getAttribute(MARK) !== name) element.setAttribute(MARK, name);
  return element;
}

/** @param {PageElement} input */
// biome-ignore lint/performance/useDomNodeTextContent: textContent has no line breaks
const typedIn = (input) => input.value ?? input.innerText;

/**
 * The browser puts each typed line in a <div>. Read back, that doubles blank lines or glues lines
 * together, so they are entered again with the line breaks that Shift+Enter would make.
 * @param {PageElement} input @param {string} prompt
 */
export function retypeLineBreaks(input, prompt) {
  if (!prompt.includes("\n") || !input.matches("[contenteditable]:has(> div:not([class]))")) return;
  input.focus();
  document.execCommand("selectAll");
  document.execCommand("delete");
  prompt.split(/\r?\n/).forEach((line, index) => {
    if (index) document.execCommand("insertLineBreak");
    if (line) document.execCommand("insertText", false, line);
  });
}

/** What lies on top of an element's middle, when it is something else. @param {Element} element */
function coverOf(element) {
  const { left, top, width, height } = element.getBoundingClientRect();
  const [x, y] = [left + width / 2, top + height / 2];
  /** @type {(hit: Element | null) => Element | null} */
  const deepest = (hit) => {
    const inner = hit?.shadowRoot?.elementFromPoint(x, y);
    return inner && inner !== hit ? deepest(inner) : hit;
  };
  const hit = deepest(document.elementFromPoint(x, y));
  const modal = everywhere("dialog:modal, [aria-modal=true]").find(
    (each) => isVisible(each) && !encloses(each, element),
  );
  if (modal || !hit || encloses(element, hit) || encloses(hit, element)) return modal;
  const layers = lineage(hit).slice(0, lineage(hit).indexOf(commonAncestor(hit, element)));
  return layers.findLast((each) => /fixed|absolute|sticky/.test(getComputedStyle(each).position));
}

/** @param {Element} cover */
function dismissControlIn(cover) {
  // A backdrop is often a sibling of the dialog that holds the buttons.
  const dialogs = [
    cover,
    cover.nextElementSibling,
    ...everywhere("dialog, [role=dialog], [role=alertdialog]"),
  ];
  const buttons = everywhere(`${BUTTONS}, a[href="#"]`).filter(
    (each) =>
      isVisible(each) &&
      isEnabled(each) &&
      dialogs.some((dialog) => dialog && encloses(dialog, each)),
  );
  return DISMISS_NAMES.map((name) => buttons.find((each) => name.test(nameOf(each)))).find(Boolean);
}

/**
 * "dismiss" when a banner must go first (its button is marked), "login" when a login is in the way.
 * @param {Element | undefined} element @param {UI} ui
 */
export function obstacleTo(element, ui) {
  const cover = element && coverOf(element);
  if (cover && everywhere("input[type=password]").some((each) => isVisible(each) && !coverOf(each)))
    return "login";
  const control = visible(ui.dismiss)[0] ?? (cover && dismissControlIn(cover));
  return control && mark(control, "dismiss") ? "dismiss" : null;
}

export class Controls {
  #sendRestsEnabled = false;

  /** @param {UI} ui */
  constructor(ui) {
    this.ui = ui;
    this.sendsByKey = !!ui.send?.startsWith("key=");
  }

  get input() {
    const found = visible(this.ui.input).map((each) => {
      const inner = /** @type {PageElement | null} */ (each.querySelector(TEXTBOXES));
      return each.matches(`${TEXTBOXES}, input`) ? each : (inner ?? each);
    });
    return found.findLast((each) => !/search|filter/i.test(nameOf(each))) ?? found.at(-1);
  }

  /** @returns {PageElement | undefined} */
  get send() {
    const [input, found] = [this.input, this.sendsByKey ? [] : visible(this.ui.send)];
    return input
      ? found.sort((one, other) => stepsApart(input, one) - stepsApart(input, other))[0]
      : found[0];
  }

  /** @param {string} prompt */
  holds(prompt) {
    const input = this.input;
    return !!input && sameWords(typedIn(input), prompt);
  }

  /** @param {string} prompt */
  holdsLinesOf(prompt) {
    const input = this.input;
    return !!input && this.holds(prompt) && lineCount(typedIn(input)) === lineCount(prompt);
  }

  // Many send buttons are disabled whenever the input is empty, which says nothing about a reply.
  noteRest() {
    const [input, send] = [this.input, this.send];
    this.#sendRestsEnabled = !!input && !typedIn(input).trim() && !!send && isEnabled(send);
  }

  locked() {
    const marked = everywhere(
      this.#sendRestsEnabled ? `[${MARK}=input], [${MARK}=send]` : `[${MARK}=input]`,
    );
    return marked.filter((each) => !isEnabled(each));
  }
}

// Some apps flash their login page while they check a saved session.
const LOGIN_PATIENCE_MS = { form: 1000, hint: 3000, maybe: Infinity };

/**
 * Waits for `find` to give a result. Otherwise gives "login", or "missing" at the time limit.
 * @param {() => string | null | false} find @param {number} limitMs
 */
export function waitOnPage(find, limitMs) {
  const startedAt = now();
  let loginSince = Infinity;
  return watchUntil(() => {
    const found = hasLoaded() && find();
    if (found) return found;
    const sign = loginSign();
    loginSince = sign && sign !== "maybe" ? Math.min(loginSince, now()) : Infinity;
    if (sign && now() - loginSince >= LOGIN_PATIENCE_MS[sign]) return "login";
    return now() - startedAt > limitMs && (sign ? "login" : "missing");
  });
}
