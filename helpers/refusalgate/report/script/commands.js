// The commands that the report offers to copy.

import { all, button } from "./dom.js";

/** @param {HTMLElement} code */
export function offerToCopy(code) {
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
export function nameThisFolder() {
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
