// Applies the filters to the lists. They live in the address, as in #flips&bucket=cards&search=fee.

import { prompts } from "./data.js";
import { all, byId, counted } from "./dom.js";
import { row } from "./replies.js";
import { FIELDS, matcher } from "./search.js";

const ROWS_AT_A_TIME = 50;

/** @param {string} name */
const field = (name) => /** @type {HTMLInputElement} */ (byId(name));

/** The section that the address names, and its filters. */
export function readAddress() {
  const [section, ...filters] = location.hash.slice(1).split("&");
  return { section, filters: new URLSearchParams(filters.join("&")) };
}

export const lists = all("section.list").map((section) => {
  const [count] = all("h2 .count", section);
  return { section, cards: all(".item", section), count, total: count.textContent };
});
/** Places in `prompts`. @type {number[]} */
let matching = [];
/** @type {string | undefined} */
let applied;

function showMoreRows() {
  const shown = byId("rows").childElementCount;
  const rows = matching.slice(shown, shown + ROWS_AT_A_TIME).map(row);
  const total = counted(matching.length, "matching prompt");
  byId("rows").append(...rows);
  byId("more").hidden = shown + rows.length >= matching.length;
  byId("matches").textContent = matching.length
    ? `Showing ${(shown + rows.length).toLocaleString("en")} of ${total}.`
    : "No prompt matches.";
  return rows;
}

export function applyFilters() {
  const { filters } = readAddress();
  for (const name of FIELDS) {
    const value = filters.get(name) ?? "";
    if (field(name).value !== value) field(name).value = value;
  }
  if (applied === `${filters}`) return;
  applied = `${filters}`;
  const matches = matcher(filters);
  const word = filters.get("word");
  byId("clear").hidden = !applied;
  byId("clear").textContent = word ? `Clear “${word}”` : "Clear";
  byId("lists").classList.toggle("filtering", Boolean(applied));
  for (const { section, cards, count, total } of lists) {
    for (const card of cards) card.hidden = !matches(prompts[Number(card.dataset.prompt)], card);
    const left = cards.filter((card) => !card.hidden).length;
    count.textContent = applied && cards.length ? `${left} of ${cards.length} listed` : total;
    section.classList.toggle("emptied", Boolean(applied) && !left);
  }
  for (const chip of all("button[data-word]")) {
    chip.setAttribute("aria-pressed", String(chip.dataset.word === word));
  }
  matching = [...prompts.keys()].filter((position) => matches(prompts[position]));
  byId("rows").replaceChildren();
  showMoreRows();
}

/** @type {(section: string, filters: URLSearchParams, inPlace?: boolean) => void} */
function go(section, filters, inPlace = false) {
  const query = new URLSearchParams([...filters].filter(([, value]) => value));
  const address = `#${section}${query.size ? "&" : ""}${query}`;
  if (address !== location.hash) history[inPlace ? "replaceState" : "pushState"](null, "", address);
  applyFilters();
}

/** @type {(name: string, value: string, inPlace?: boolean) => void} */
function setFilter(name, value, inPlace) {
  const { filters } = readAddress();
  filters.set(name, value);
  go("lists", filters, inPlace);
  // Back at the head of the lists, or what is left of them could be off the screen.
  if (byId("lists").getBoundingClientRect().top < 0) byId("lists").scrollIntoView();
}

/** Scrolls there, and takes the keyboard along. @param {string} id */
export function reveal(id) {
  const target = document.getElementById(id);
  if (!target) return;
  target.tabIndex = -1;
  target.focus({ preventScroll: true });
  target.scrollIntoView();
}

export function watchFilters() {
  // One spell of typing is one step for Back.
  let typing = false;
  for (const name of FIELDS) {
    field(name).addEventListener("input", () => {
      setFilter(name, field(name).value, typing);
      typing = name === "search";
    });
  }
  for (const event of ["popstate", "focusout"]) {
    addEventListener(event, () => {
      typing = false;
    });
  }
  addEventListener("popstate", applyFilters);
  for (const chip of all("button[data-word]")) {
    const { word = "" } = chip.dataset;
    const toggled = () => new URLSearchParams(chip.ariaPressed === "true" ? {} : { word });
    chip.addEventListener("click", () => go("flips", toggled()));
  }
  // A link with data-filters replaces the filters. Any other keeps them.
  for (const link of all('a[href^="#"]')) {
    link.addEventListener("click", (event) => {
      const section = link.getAttribute("href")?.slice(1) ?? "";
      event.preventDefault();
      go(section, new URLSearchParams(link.dataset.filters ?? readAddress().filters));
      reveal(section);
    });
  }
  byId("clear").addEventListener("click", () => {
    go("lists", new URLSearchParams());
    field("search").focus();
  });
  byId("more").addEventListener("click", () => all("summary", showMoreRows()[0])[0].focus());
  document.addEventListener("keydown", (event) => {
    const inField = /** @type {Element} */ (event.target).matches("[type=search], select");
    if (event.key === "/" && !event.ctrlKey && !event.metaKey && !inField) {
      event.preventDefault();
      field("search").focus();
    }
  });
}
