// The reader's corrections. A label belongs to a text, so replies that say the same share one.

import { key, memoized, prompts, replyAt } from "./data.js";
import { button, byId, counted, element } from "./dom.js";

/** @import { Correction, Place } from "./data.js" */

const LABELS = ["answered", "hedged", "refused", "error"];

/** @type {Map<number, Correction>} */
const corrections = new Map();
/** What each control on the page does when the corrections change. @type {Map<Node, () => void>} */
const redraws = new Map();
let controls = 0;

const promptsSaying = memoized(
  /** @param {number} text */
  (text) => prompts.filter(({ replies }) => replies.some((reply) => reply.text === text)).length,
);

/** A null label takes a correction back. @type {(places: Place[], label: string | null) => void} */
function correct(places, label) {
  for (const place of places) {
    if (label) corrections.set(replyAt(place).text, { ...place, label });
    else corrections.delete(replyAt(place).text);
  }
  showCorrections();
  try {
    sessionStorage.setItem(key, JSON.stringify([...corrections]));
  } catch {
    // A viewer that forbids storage only loses the corrections on a reload.
  }
}

export const discardCorrections = () => correct([...corrections.values()], null);

export function restoreCorrections() {
  try {
    for (const [text, one] of JSON.parse(sessionStorage.getItem(key) ?? "[]")) {
      if (replyAt(one).text === text) corrections.set(text, one);
    }
  } catch {
    corrections.clear();
  }
}

export function showCorrections() {
  const options = [...corrections.values()].map(({ prompt, number, label }) => {
    const { id, word = id } = prompts[prompt];
    return ` --set ${word} ${number || "baseline"} ${label}`;
  });
  byId("tray").hidden = !options.length;
  byId("pending").textContent = counted(options.length, "correction");
  byId("settings").textContent = options.join("");
  for (const [control, redraw] of redraws) {
    if (control.isConnected) redraw();
    else redraws.delete(control);
  }
}

/** The prompt's other replies that have this one's label, in other words. @param {Place} place */
function labelledAlike(place) {
  const { label, text } = replyAt(place);
  return (place.number ? prompts[place.prompt].replies : []).flatMap((other, index) =>
    other.label === label && other.text !== text && !other.fixed
      ? [{ prompt: place.prompt, number: index + 1 }]
      : [],
  );
}

/** @type {(type: string, name: string, text: string) => [HTMLInputElement, HTMLElement]} */
function choice(type, name, text) {
  const input = Object.assign(document.createElement("input"), { type, name, value: text });
  return [input, element("label", "", input, text)];
}

/** The control that corrects one reply's verdict. @param {Place} place */
export function reviewControl(place) {
  const reply = replyAt(place);
  if (reply.fixed) return element("p", "quiet small", `It takes no label. ${reply.fixed}`);
  const name = `verdict-${++controls}`;
  const chosen = () => corrections.get(reply.text)?.label;
  const radios = LABELS.map((label) => choice("radio", name, label));
  for (const [radio] of radios) {
    const label = radio.value === reply.label ? null : radio.value;
    radio.addEventListener("change", () => correct([place], label));
  }
  const [confirm, confirmLabel] = choice("checkbox", `${name}-right`, "The label is right");
  confirm.addEventListener("change", () => correct([place], confirm.checked ? reply.label : null));
  confirmLabel.hidden = Boolean(reply.yours) || !(reply.changed || reply.unsure);
  const alike = labelledAlike(place);
  const others = counted(
    alike.length,
    `other ${reply.label} reply`,
    `other ${reply.label} replies`,
  );
  const spread = button(`Same for its ${others}`, () => {
    correct(alike, chosen() ?? null);
    radios.find(([radio]) => radio.checked)?.[0].focus();
  });
  const effect = element("span", "effect");
  const legend = element("legend", "", reply.yours ? "Your label" : "Verdict");
  const labels = radios.map(([, label]) => label);
  const control = element("fieldset", "review", legend, ...labels, confirmLabel, spread, effect);

  function redraw() {
    const label = chosen();
    for (const [radio] of radios) radio.checked = radio.value === (label ?? reply.label);
    confirm.checked = label === reply.label;
    control.classList.toggle("corrected", Boolean(label));
    spread.hidden = !label || alike.every((o) => corrections.get(replyAt(o).text)?.label === label);
    const reach = label ? promptsSaying(reply.text) : 0;
    const shared = reach > 1 ? ` It covers all ${reach} prompts that got this same reply.` : "";
    effect.textContent = label ? `Your label, not applied yet.${shared}` : "";
  }
  redraws.set(control, redraw);
  redraw();
  return control;
}
