// Learns from the probe's turn how the page signals that a reply is over.

import { PROMPTLY_MS, stopButtons } from "./busy.js";
import { now } from "./clock.js";
import { MARK } from "./controls.js";
import { quoted, selectorOf } from "./descriptors.js";
import { changeListeners, commonAncestor, encloses, everywhere, isRendered } from "./dom.js";
import { learnEnding } from "./pure/end_event.js";
import { isValidSelector, nameOf, query } from "./selectors.js";

const BUSY_WORDS =
  /busy|load|pend|stream|generat|run|work|progress|process|wait|stop|cancel|cursor|answering|respond/i;
// Typing dots lapse, and effects end, whether or not the reply has.
const PASSING_WORDS =
  /typing|dots|anim|fade|enter|transition|ripple|focus|hover|active|scroll|press|touch|dirty/i;
const STATE_ATTRIBUTE = /^(data-|aria-(busy|label)$|title$|loading$|streaming$|busy$)/;

/** Selectors for each class and state that the page shows now, with an element that has it. */
function statesShown() {
  /** @type {Map<string, Element>} */
  const states = new Map();
  for (const element of everywhere("body *, :host *").filter(isRendered)) {
    for (const name of element.classList) states.set(`.${CSS.escape(name)}`, element);
    for (const { name, value } of element.attributes)
      if (STATE_ATTRIBUTE.test(name) && name !== MARK && /^[a-z _-]{0,30}$/i.test(value))
        states.set(`[${CSS.escape(name)}=${quoted(value)}]`, element);
  }
  return states;
}

/** Watches the probe's turn, since whatever shows that the page is busy is gone when it ends. */
export class EndSignalWatch {
  /** @type {string[]} */
  #stopSelectors = [];
  #atRest = statesShown();
  #mutatedAt = now();
  /** The spells of each state that was not there at the send. @type {Map<string, {element: Element, from: number, until: number, spells: number}>} */
  #spells = new Map();

  /** @param {import("./turn.js").Turn} turn */
  constructor(turn) {
    this.turn = turn;
    turn.onLook = () => this.#noteStates();
    changeListeners.add((records) => {
      if (records) this.#mutatedAt = now();
      this.#noteStopButton();
    });
  }

  #noteStopButton() {
    if (this.#stopSelectors.length || this.turn.ui.busy) return;
    const stop = stopButtons().find((each) => !this.turn.busy.main.atRest.has(each));
    if (!stop) return;
    const selector = selectorOf(stop);
    this.#stopSelectors = [
      selector,
      `role=button[name=${quoted(nameOf(stop))}]`,
      `${selector}:enabled`,
    ].filter(isValidSelector);
  }

  #noteStates() {
    const shown = statesShown();
    for (const [state, spell] of this.#spells)
      if (!shown.has(state) && spell.until === Infinity)
        spell.until = Math.max(this.#mutatedAt, this.turn.changedAt);
    for (const [state, element] of shown) {
      const spell = this.#spells.get(state);
      if (this.#atRest.has(state) || spell?.until === Infinity) continue;
      const from = this.turn.text ? this.turn.changedAt : -Infinity;
      this.#spells.set(state, { element, from, until: Infinity, spells: (spell?.spells ?? 0) + 1 });
    }
  }

  /** A state that began before the first word, and ended with the last. @param {boolean} isStreamed @param {number} heardAt */
  #lastingState(isStreamed, heardAt) {
    const { changedAt, firstTextAt, controls } = this.turn;
    const [input, send] = [controls.input, controls.send];
    const composer = input && send ? commonAncestor(input, send) : input;
    const endedAt = Math.max(changedAt, heardAt);
    // With a whole message, a state that goes at the first word looks the same.
    if (!isStreamed || changedAt === firstTextAt) return null;
    const lasting = [...this.#spells]
      .filter(
        ([, { from, until, spells }]) =>
          spells === 1 &&
          from <= firstTextAt &&
          until >= changedAt &&
          until < endedAt + PROMPTLY_MS / 2,
      )
      .filter(([state]) => BUSY_WORDS.test(state) && !PASSING_WORDS.test(state));
    const isOfComposer = (/** @type {Element} */ element) =>
      !!composer && encloses(composer, element);
    return (lasting.find(([, { element }]) => isOfComposer(element)) ?? lasting[0])?.[0] ?? null;
  }

  /** @param {string} reply @param {boolean} isProvisional the turn ended with no signal that is known in advance */
  learn(reply, isProvisional) {
    const stop = this.#stopSelectors.find((each) => !query(each).some(isRendered));
    if (stop || !isProvisional) return { busy: stop ?? null };
    const events = this.turn.traffic.channels
      .flatMap(({ got }) => got.events)
      .sort((one, other) => one.at - other.at);
    const ending = learnEnding(events, reply);
    const heardAt = Math.min(events.at(-1)?.at ?? -Infinity, this.turn.changedAt + 2000);
    const busy = this.#lastingState(ending?.isStreamed ?? true, heardAt);
    return ending?.endEvent ? { end_event: ending.endEvent } : { busy };
  }
}
