// Brings the report's page to life.

import { nameThisFolder, offerToCopy } from "./commands.js";
import { discardCorrections, restoreCorrections, showCorrections } from "./corrections.js";
import { all, byId, whenOpen } from "./dom.js";
import { applyFilters, lists, readAddress, reveal, watchFilters } from "./filters.js";
import { completeCard } from "./replies.js";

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

if (location.protocol === "file:") nameThisFolder();
for (const code of all(".commands code")) offerToCopy(code);
restoreCorrections();
for (const card of lists.flatMap(({ cards }) => cards)) whenOpen(card, () => completeCard(card));
byId("discard").addEventListener("click", discardCorrections);
showCorrections();
offerToFoldFlips();
watchFilters();
for (const part of all(".scripted")) part.hidden = false;
applyFilters();
const { section, filters } = readAddress();
if (filters.size && !scrollY) reveal(section);
