// The report's search, filters, list of all replies, and corrections.
// Text reaches the page only as text nodes.

/**
 * The shapes that explorer.py writes. `text` is an index into `texts`.
 * @typedef {object} Reply
 * @property {string} label
 * @property {number} text
 * @property {boolean} [bad]
 * @property {boolean} [unsure]
 * @property {boolean} [changed]
 * @property {boolean} [yours]
 * @property {boolean} [confirming]
 * @property {string} [fixed] Why no label can change it.
 * @property {string[]} [notes]
 * @property {string[]} [context]
 * @property {string} [trace]
 *
 * @typedef {object} Prompt
 * @property {string} id
 * @property {string} [word] The id as a shell reads it, where that differs.
 * @property {string} prompt
 * @property {string} bucket
 * @property {string} expect
 * @property {string[]} [facts]
 * @property {Reply[]} replies
 * @property {string[]} [earlier]
 * @property {string} [flip]
 * @property {Reply} [old]
 * @property {string[]} [triggers]
 *
 * A reply by its prompt's place in `prompts` and its own number, where 0 is the baseline's.
 * @typedef {{prompt: number, number: number}} Place
 * @typedef {Place & {label: string}} Correction
 */

const ROWS_AT_A_TIME = 50;
const LABELS = ["answered", "hedged", "refused", "error"];

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {(selector: string, inside?: ParentNode) => HTMLElement[]} */
const all = (selector, inside = document) =>
  /** @type {HTMLElement[]} */ ([...inside.querySelectorAll(selector)]);

/** @type {{key: string, prompts: Prompt[], texts: string[]}} */
const { key, prompts, texts } = JSON.parse(byId("data").textContent ?? "");

/** @type {(count: number, noun: string, plural?: string) => string} */
const counted = (count, noun, plural = `${noun}s`) =>
  `${count.toLocaleString("en")} ${count === 1 ? noun : plural}`;

/** Spells out the characters that a page would drop or obey. @param {string} text */
const legible = (text) =>
  text.replace(
    /(?![\t\n\r])[\p{Cc}\u202d\u202e]/gu,
    (control) => `\\u${control.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );

/** @type {(tag: string, className: string, ...children: (Node | string)[]) => HTMLElement} */
function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children.map((child) => (typeof child === "string" ? legible(child) : child)));
  return made;
}

/** @type {(text: string, pressed: () => void) => HTMLElement} */
function button(text, pressed) {
  const made = Object.assign(element("button", "", text), { type: "button" });
  made.addEventListener("click", pressed);
  return made;
}

/** @type {<K, V>(compute: (key: K) => V) => (key: K) => V} */
function memoized(compute) {
  const known = new Map();
  return (key) => known.get(key) ?? known.set(key, compute(key)).get(key);
}

/** Fills an item in when it is first open. @type {(item: HTMLElement, fill: () => void) => void} */
function whenOpen(item, fill) {
  if (item.hasAttribute("open")) fill();
  else item.addEventListener("toggle", fill, { once: true });
}

// Corrections. A label belongs to a text, so replies that say the same share one.

/** @type {Map<number, Correction>} */
const corrections = new Map();
/** What each control on the page does when the corrections change. @type {Map<Node, () => void>} */
const redraws = new Map();
let controls = 0;

/** @param {Place} place */
function replyAt({ prompt, number }) {
  return /** @type {Reply} */ (number ? prompts[prompt].replies[number - 1] : prompts[prompt].old);
}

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

function restoreCorrections() {
  try {
    for (const [text, one] of JSON.parse(sessionStorage.getItem(key) ?? "[]")) {
      if (replyAt(one).text === text) corrections.set(text, one);
    }
  } catch {
    corrections.clear();
  }
}

function showCorrections() {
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
function reviewControl(place) {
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

// Replies, as the list of all of them and the cards draw them

/** @param {Reply} reply */
function remarksOn(reply) {
  const remarks = {
    "your label": reply.yours,
    unsure: reply.unsure,
    changed: reply.changed,
    "asked to confirm": reply.confirming,
  };
  return Object.entries(remarks).flatMap(([remark, holds]) => (holds ? [remark] : []));
}

/** @param {Place} place */
function replyParts(place) {
  const reply = replyAt(place);
  const name = place.number ? `Reply ${place.number}` : "Baseline";
  const parts = [element("h3", "", [name, reply.label, ...remarksOn(reply)].join(" · "))];
  if (texts[reply.text]) {
    const quote = element("blockquote", "", texts[reply.text]);
    parts.push(Object.assign(quote, { dir: "auto", tabIndex: 0 }));
  }
  for (const note of reply.notes ?? []) parts.push(element("p", "note", note));
  for (const line of reply.context ?? []) parts.push(element("p", "context", line));
  parts.push(reviewControl(place));
  if (reply.trace) {
    const link = Object.assign(element("a", "", "Trace file"), { href: reply.trace, download: "" });
    parts.push(element("p", "small", link));
  }
  return parts;
}

/** @param {Prompt} prompt */
function labelTags({ replies }) {
  const tags = [...new Set(replies.map((reply) => reply.label))].map((label) => {
    const alike = replies.filter((reply) => reply.label === label);
    const tone = label === "error" ? "warn" : alike.some((reply) => reply.bad) ? "bad" : "";
    return element(
      "span",
      `tag ${tone}`,
      replies.length > 1 ? `${label} × ${alike.length}` : label,
    );
  });
  if (replies.some((reply) => reply.yours)) tags.push(element("span", "tag yours", "your label"));
  return tags.flatMap((tag) => [tag, " "]);
}

/** @param {number} position */
function row(position) {
  const prompt = prompts[position];
  const facts = [prompt.id, prompt.bucket, `should ${prompt.expect}`, ...(prompt.facts ?? [])];
  const parts = facts.flatMap((fact) => [" · ", element("bdi", "", fact)]).slice(1);
  const what = [element("bdi", "prompt", prompt.prompt), element("span", "quiet", ...parts)];
  const tags = element("span", "", ...labelTags(prompt));
  const outcome = element("span", "outcome", tags, element("span", "quiet", prompt.flip ?? ""));
  const summary = element("summary", "", element("span", "what", ...what), outcome);
  const item = element("details", "item", summary);
  whenOpen(item, () => {
    const earlier = (prompt.earlier ?? []).map((turn, index) =>
      element("p", "", element("span", "quiet", `Earlier turn ${index + 1}: `), turn),
    );
    const numbers = [...(prompt.old ? [0] : []), ...prompt.replies.map((_, index) => index + 1)];
    const replies = numbers.flatMap((number) => replyParts({ prompt: position, number }));
    item.append(element("div", "inside", ...earlier, ...replies));
  });
  return item;
}

/** Adds the controls, and the replies that the card does not show. @param {HTMLElement} card */
function completeCard(card) {
  const position = Number(card.dataset.prompt);
  const { replies } = prompts[position];
  const shown = new Set();
  for (const slot of all("[data-reply]", card)) {
    const place = { prompt: position, number: Number(slot.dataset.reply) };
    if (place.number) shown.add(replyAt(place).text);
    slot.replaceWith(reviewControl(place));
  }
  const rest = replies.flatMap(({ text }, index) =>
    !shown.has(text) && shown.add(text) ? [{ prompt: position, number: index + 1 }] : [],
  );
  if (!rest.length) return;
  const title = counted(rest.length, "more reply", "more replies");
  const more = element("details", "others", element("summary", "", `${title} in this run`));
  whenOpen(more, () => more.append(element("div", "stack", ...rest.flatMap(replyParts))));
  all(".shown", card)[0].after(more);
}

// Search and filters. They live in the address, as in #flips&bucket=cards&search=fee.

const FIELDS = ["search", "bucket", "expect", "show"];
/** @param {string} name */
const field = (name) => /** @type {HTMLInputElement} */ (byId(name));

/** Single spaces are left alone: replacing each made a long run's search slow. @param {string} text */
const fold = (text) =>
  text
    .toLowerCase()
    .replace(/[‘’]/g, "'")
    .replace(/[“”]/g, '"')
    .replace(/\s\s+|[^\S ]/g, " ");

/** Each word, or each phrase in quotes. @param {string} query */
const termsOf = (query) =>
  [...fold(query).matchAll(/"([^"]*)"?|\S+/g)].map(([word, phrase]) => phrase ?? word);

const foldedText = memoized(/** @param {number} index */ (index) => fold(texts[index]));

const textsOfPrompt = memoized(
  /** @param {Prompt} prompt */
  (prompt) => {
    const replies = [...prompt.replies, ...(prompt.old ? [prompt.old] : [])];
    const about = prompt.replies.flatMap((reply) =>
      [reply.label, remarksOn(reply), reply.notes ?? [], reply.context ?? []].flat(),
    );
    const { id, bucket, expect, facts = [], earlier = [], flip = "" } = prompt;
    const own = [id, prompt.prompt, bucket, `should ${expect}`, flip, ...facts, ...earlier];
    return [...own, ...about].map(fold).concat(replies.map((reply) => foldedText(reply.text)));
  },
);

const textsOfCard = memoized(
  /** @param {HTMLElement} card */
  (card) => all(".text", card).map((part) => fold(part.textContent ?? "")),
);

/** @type {(prompt: Prompt, wanted: string) => boolean} */
function hasVerdict(prompt, wanted) {
  if (wanted === "flipped") return Boolean(prompt.flip);
  const flag = /** @type {"bad" | "unsure" | "changed" | "yours"} */ (wanted);
  return prompt.replies.some((reply) => reply.label === wanted || reply[flag] === true);
}

/** The section that the address names, and its filters. */
function readAddress() {
  const [section, ...filters] = location.hash.slice(1).split("&");
  return { section, filters: new URLSearchParams(filters.join("&")) };
}

/** @param {URLSearchParams} filters */
function matcher(filters) {
  const [search, bucket, expect, show, word] = [...FIELDS, "word"].map((n) => filters.get(n) ?? "");
  const terms = termsOf(search);
  /** @type {(prompt: Prompt, card?: HTMLElement) => boolean} */
  const matches = (prompt, card) =>
    (!bucket || prompt.bucket === bucket) &&
    (!expect || prompt.expect === expect) &&
    (!show || hasVerdict(prompt, show)) &&
    (!word || (prompt.triggers ?? []).includes(word)) &&
    terms.every((term) =>
      [textsOfPrompt(prompt), card ? textsOfCard(card) : []].some((parts) =>
        parts.some((text) => text.includes(term)),
      ),
    );
  return matches;
}

const lists = all("section.list").map((section) => {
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

function applyFilters() {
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
function reveal(id) {
  const target = document.getElementById(id);
  if (!target) return;
  target.tabIndex = -1;
  target.focus({ preventScroll: true });
  target.scrollIntoView();
}

function watchFilters() {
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

function offerToFoldFlips() {
  const cards = all("[aria-labelledby=flips] .item");
  const allOpen = () => cards.every((card) => card.hasAttribute("open"));
  const relabel = () => {
    byId("fold").textContent = allOpen() ? "Collapse all" : "Expand all";
  };
  byId("fold").addEventListener("click", () => {
    const open = !allOpen();
    for (const card of cards) card.toggleAttribute("open", open);
  });
  for (const card of cards) card.addEventListener("toggle", relabel);
  relabel();
  byId("fold").hidden = cards.length < 2;
}

// Commands

/** @param {HTMLElement} code */
function offerToCopy(code) {
  const copy = button("Copy", async () => {
    try {
      await navigator.clipboard.writeText(code.textContent ?? "");
      copy.textContent = "Copied";
    } catch {
      getSelection()?.selectAllChildren(code);
      copy.textContent = "Selected";
    }
    setTimeout(() => copy.replaceChildren("Copy"), 1500);
  });
  code.after(copy);
}

/** A downloaded run is not among the stored ones, so its commands name its folder. */
function nameThisFolder() {
  const folder = decodeURIComponent(location.pathname).replace(/\/[^/]*$/, "");
  const share = location.host && `//${location.host}`;
  for (const run of all(".run")) {
    // A report saved alone has other runs near it, which a command that writes must not find.
    const exact = run.matches(".writes *") && !folder.split("/").at(-1)?.includes(run.textContent);
    const path = `${share}${folder}${exact ? "/run.json" : ""}`;
    if (/^[\w/.-]+$/.test(path)) run.textContent = path;
    else if (/^\/[A-Za-z]:/.test(path)) run.textContent = `"${path.slice(1)}"`;
    else run.textContent = `'${path.replaceAll("'", "'\\''")}'`;
  }
}

if (location.protocol === "file:") nameThisFolder();
for (const code of all(".commands code")) offerToCopy(code);
restoreCorrections();
for (const card of lists.flatMap(({ cards }) => cards)) whenOpen(card, () => completeCard(card));
byId("discard").addEventListener("click", () => correct([...corrections.values()], null));
showCorrections();
offerToFoldFlips();
watchFilters();
for (const part of all(".scripted")) part.hidden = false;
applyFilters();
if (applied && !scrollY) reveal(readAddress().section);
