// The calls that Python makes. Each is one round trip, and waits in the page for as long as needed.

import { replyTexts } from "./bubbles.js";
import { later, now } from "./clock.js";
import { Controls, MARK, mark, obstacleTo, retypeLineBreaks, waitOnPage } from "./controls.js";
import {
  announceChange,
  everywhere,
  isEnabled,
  isLeaving,
  isRendered,
  isVisible,
  watchUntil,
} from "./dom.js";
import { FORM_FIELDS, formAround, labelOf, loginSign, preChatForm } from "./login.js";
import { letters } from "./pure/words.js";
import { reportOf } from "./report.js";
import { isValidSelector, query, visible } from "./selectors.js";
import { textLeaves } from "./text.js";
import { Turn } from "./turn.js";
import { wire } from "./wire.js";

const RETYPE_MS = 60;
const SEND_MISSING_MS = 5000;
const PRE_CHAT_MS = 3000;
const SEND_EVENTS = ["pointerdown", "mousedown", "pointerup", "mouseup", "click", "keydown"];

export const page = {
  /** @type {Controls | null} */
  controls: null,
  /** The prompt that is typed in and about to be sent. @type {TurnRequest | null} */
  armed: null,
  /** @type {Turn | null} */
  turn: null,
  /** Called with each turn as it begins. @type {((turn: Turn) => void) | null} */
  onTurn: null,
  /** @type {{cookie: string, traffic: Turn["traffic"] | undefined} | null} */
  restart: null,
  // When the input first took text, and when the conversation began, on the page's clock.
  readyAt: 0,
  openedAt: 0,
};

/** @param {UI} ui */
function controlsFor(ui) {
  if (!page.controls || JSON.stringify(page.controls.ui) !== JSON.stringify(ui))
    page.controls = new Controls(ui);
  return page.controls;
}

/** @param {Controls} controls @param {TurnRequest} request */
function beginTurn(controls, request) {
  page.armed = null;
  page.turn = new Turn(controls.ui, controls, request);
  page.onTurn?.(page.turn);
}

/**
 * Starts the turn at the very event that sends. If the page has meanwhile wiped the input or put
 * a saved draft back, the event is swallowed, so that nothing but the prompt is ever sent.
 * @param {Event} event
 */
function guardSend(event) {
  const { armed, controls } = page;
  const isKey = event instanceof KeyboardEvent;
  if (
    !armed ||
    !controls ||
    !event.isTrusted ||
    (isKey && /^(Control|Shift|Meta|Alt)$/.test(event.key))
  )
    return;
  const target = isKey ? "input" : "send";
  if (
    !event
      .composedPath()
      .some((node) => node instanceof Element && node.getAttribute(MARK) === target)
  )
    return;
  if (controls.holds(armed.prompt)) return beginTurn(controls, armed);
  event.preventDefault();
  event.stopImmediatePropagation();
}
for (const name of SEND_EVENTS) window.addEventListener(name, guardSend, true);

/** A field of the pre-chat form, by its label or a selector. @param {string} name */
function formField(name) {
  const fields = everywhere(FORM_FIELDS).filter((each) => isVisible(each) && isEnabled(each));
  const labelled = (/** @type {(label: string) => boolean} */ isMatch) =>
    fields.find((each) => isMatch(letters(labelOf(each))));
  return (
    (isValidSelector(name) ? query(name).find((each) => fields.includes(each)) : undefined) ??
    labelled((label) => label === letters(name)) ??
    labelled((label) => label.includes(letters(name)))
  );
}

/** Whether the form that `pre_chat` describes is waiting. @param {UI} ui */
export const showsDeclaredForm = (ui) => !!ui.pre_chat && Object.keys(ui.pre_chat).every(formField);

/** @param {Controls} controls */
function inputState(controls) {
  const { ui, input } = controls;
  if (showsDeclaredForm(ui)) return "declared_form";
  const obstacle = obstacleTo(input, ui);
  if (obstacle || !input || !isEnabled(input) || query(ui.busy).some(isRendered)) return obstacle;
  mark(input, "input");
  controls.noteRest();
  return "ready";
}

/** @param {Controls} controls @param {string} prompt @param {number} waitedFor */
function sendState(controls, prompt, waitedFor) {
  const { input, send } = controls;
  if (!input || !controls.holds(prompt)) return waitedFor > RETYPE_MS ? "retype" : null;
  retypeLineBreaks(mark(input, "input"), prompt);
  if (controls.sendsByKey) return "ready";
  if (!send) return waitedFor > SEND_MISSING_MS ? "missing" : null;
  return obstacleTo(send, controls.ui) ?? (isEnabled(send) && mark(send, "send") ? "ready" : null);
}

export const agent = {
  /**
   * Waits for a launcher or an iframe and marks it. `unless` makes a launcher needless.
   * @param {{ui: UI, selector: string, unless: string | null, limitMs: number}} values
   */
  locate: ({ ui, selector, unless, limitMs }) =>
    waitOnPage(() => {
      if (visible(unless).length) return "needless";
      const [element] = visible(selector);
      return obstacleTo(element, ui) ?? (element && mark(element, "target") ? "ready" : null);
    }, limitMs),

  /** @param {{ui: UI, limitMs: number}} values */
  async ready({ ui, limitMs }) {
    const [controls, startedAt] = [controlsFor(ui), now()];
    page.armed = null;
    const asksForDetails = () => !ui.pre_chat && now() - startedAt > PRE_CHAT_MS && preChatForm();
    const state = await waitOnPage(
      () => inputState(controls) ?? (asksForDetails() ? "form" : null),
      limitMs,
    );
    page.readyAt ||= now();
    if (state !== "missing") return state;
    if (preChatForm()) return "form";
    return !controls.input ? state : isEnabled(controls.input) ? "busy" : "disabled";
  },

  formLabels: () => preChatForm() ?? [],

  /** Marks a field of the pre-chat form, and gives its type. @param {{label: string}} values */
  markField({ label }) {
    const field = formField(label);
    return field && (mark(field, "target").type ?? "text");
  },

  /** @param {{names: string[]}} values */
  markFormButton({ names }) {
    const fields = names.flatMap((name) => formField(name) ?? []);
    const button = fields.length ? formAround(fields).button : undefined;
    return !!button && !!mark(button, "target");
  },

  /** @param {{ui: UI, limitMs: number}} values */
  async formHasGone({ ui, limitMs }) {
    return (await waitOnPage(() => !showsDeclaredForm(ui) && "gone", limitMs)) === "gone";
  },

  isSingleLine: () => page.controls?.input?.localName === "input",

  /** Whether the input kept the prompt's lines apart. @param {{prompt: string}} values */
  async holdsLines({ prompt }) {
    await new Promise((resolve) => later(resolve, RETYPE_MS)); // an editor redraws what was typed
    return !!page.controls?.holdsLinesOf(prompt);
  },

  /** Rich-text editors take pasted text through their own parser. @param {{prompt: string}} values */
  paste({ prompt }) {
    const clipboardData = new DataTransfer();
    clipboardData.setData("text/plain", prompt);
    page.controls?.input?.dispatchEvent(
      new ClipboardEvent("paste", {
        clipboardData,
        bubbles: true,
        cancelable: true,
        composed: true,
      }),
    );
  },

  /**
   * Runs between typing and sending. A hook that sends in its own way has the turn begin at once.
   * @param {{ui: UI, request: TurnRequest, beginsNow?: boolean, limitMs: number}} values
   */
  async arm({ ui, request, beginsNow, limitMs }) {
    const [controls, startedAt] = [controlsFor(ui), now()];
    page.turn?.end();
    [page.turn, page.armed] = [null, request];
    if (beginsNow) beginTurn(controls, request);
    const state = beginsNow
      ? "ready"
      : await watchUntil(
          () =>
            sendState(controls, request.prompt, now() - startedAt) ??
            (now() - startedAt > limitMs && "disabled"),
        );
    const leaves = request.isProven ? [] : textLeaves().map((leaf) => leaf.data);
    return { state, earlier: { replies: replyTexts(ui), leaves } };
  },

  /**
   * May be called again for the same turn: with more greetings known, or to watch for longer.
   * @param {{greetings: string[], silenceMs: number, isReadByHook: boolean}} values
   */
  async finish({ greetings, silenceMs, isReadByHook }) {
    const { turn, armed } = page;
    if (!turn) return { outcome: armed ? "retype" : "new_document" };
    turn.reader?.expectGreetings(greetings);
    turn.look(true);
    const decision = await watchUntil((soon) => {
      if (turn.hookText !== null) return { outcome: "finished", by: "hook" };
      const each = turn.decide(silenceMs, isReadByHook);
      if (each.wait) soon(each.wait);
      return each.outcome ? each : null;
    });
    return reportOf(turn, decision, page.openedAt);
  },

  /** @param {{text: string}} values */
  finishByHook({ text }) {
    if (!page.turn) return false;
    page.turn.look();
    page.turn.hookText = text.trim();
    announceChange();
    return true;
  },

  hasSent: () => !page.armed,

  documentStatus() {
    const [entry] = /** @type {PerformanceNavigationTiming[]} */ (
      performance.getEntriesByType("navigation")
    );
    return entry?.responseStatus ?? 0;
  },

  /** @param {{ui: UI}} values */
  async showsLogin({ ui }) {
    await watchUntil(() => document.readyState !== "loading");
    const input = new Controls(ui).input;
    return input ? obstacleTo(input, ui) === "login" : !!loginSign();
  },

  /**
   * Resolves when the reply nodes' texts differ from `known`, or after a while.
   * @param {{ui: UI, known: string[], limitMs: number}} values
   */
  idleTexts({ ui, known, limitMs }) {
    const startedAt = now();
    return watchUntil(() => {
      const texts = replyTexts(ui).filter(Boolean);
      const isDue = texts.join() !== known.join() || now() - startedAt >= limitMs;
      return isDue && { texts, age: now() - page.readyAt };
    });
  },

  /** @param {{ui: UI}} values */
  beforeRestart({ ui }) {
    const [control] = visible(ui.new_chat).filter(isEnabled);
    page.turn?.end();
    wire.listen(null);
    page.openedAt = now();
    page.restart = { cookie: document.cookie, traffic: page.turn?.traffic };
    page.turn = page.armed = null;
    return !!control && !!mark(control, "target");
  },

  /**
   * Waits for the old replies to go and the input to be ready. Says whether the server was told.
   * @param {{ui: UI, forgotten: string[], greetings: string[], limitMs: number}} values
   */
  async afterRestart({ ui, forgotten, greetings, limitMs }) {
    const [controls, { restart }] = [controlsFor(ui), page];
    const calls = () =>
      (restart?.traffic?.channels ?? []).filter(
        (each) =>
          (each.isNew && !each.inBackground) || each.sent.length || (each.isNew && each.isStream),
      );
    const isEmpty = () =>
      !replyTexts(ui).some(
        (text) => !greetings.includes(text) && forgotten.some((each) => text.includes(each)),
      );
    const isAnswered = () => calls().every((each) => !each.open || each.isStream);
    const state = await waitOnPage(
      () => !isLeaving() && isEmpty() && isAnswered() && inputState(controls),
      limitMs,
    );
    return {
      isFresh:
        state === "ready" &&
        !calls().some((each) => each.status >= 400 || (each.isFaulty && !each.isStream)),
      toldServer: calls().length > 0 || (!!restart && restart.cookie !== document.cookie),
    };
  },
};

Object.defineProperty(window, "__refusalgate", { value: agent });
