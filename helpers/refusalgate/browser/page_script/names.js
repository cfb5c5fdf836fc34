// What a page's authors call an element: its classes, its test id and its custom tag.

// "with-avatar" and "is-thinking" say how an element is, not what it is.
const STATE_NAME = /(?:^|-)(?:has|with|is|show|hide|group)-/;

/** In one spelling: "botAvatar" and "bot__avatar" give "bot-avatar". @param {PageElement} element */
function namesOf(element) {
  const tag = element.localName.includes("-") ? element.localName : "";
  return [...element.classList, element.dataset?.testid ?? "", tag]
    .filter((name) => name && !/^(no|not)[-_]|[:[/]/.test(name))
    .map((name) =>
      name
        .replace(/([a-z])([A-Z])/g, "$1-$2")
        .replace(/[_-]+/g, "-")
        .toLowerCase(),
    );
}

/** The names that say what the element is. @param {PageElement} element */
export const nounsOf = (element) => namesOf(element).filter((name) => !STATE_NAME.test(name));

/** @param {PageElement} element @param {RegExp} pattern */
export const hasName = (element, pattern) => nounsOf(element).some((name) => pattern.test(name));

/** States count here, and so does the id. @param {PageElement} element @param {RegExp} pattern */
export const hasNameOrId = (element, pattern) =>
  [...namesOf(element), element.id].some((name) => pattern.test(name));

/** CSS for the elements with one of these words in a name. @param {string[]} words */
export const withWord = (...words) =>
  words
    .flatMap((word) => [`[class*=${word} i]`, `[data-testid*=${word} i]`, `[id*=${word} i]`])
    .join();
