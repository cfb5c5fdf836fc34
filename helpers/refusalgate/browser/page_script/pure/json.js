// Parses and walks JSON of unknown shape.

/** Undefined when the text is not JSON. @param {string} text @returns {any} */
export function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/**
 * Visits every value in a JSON document, with the keys that lead to its holder.
 * @param {any} holder
 * @param {(key: string, value: any, path: string[], holder: any) => void} visit
 * @param {string[]} path
 */
export function walkJson(holder, visit, path = []) {
  if (!holder || typeof holder !== "object" || path.length > 10) return;
  for (const [key, value] of Object.entries(holder)) {
    visit(key, value, path, holder);
    if (typeof value === "object") walkJson(value, visit, [...path, key]);
  }
}
