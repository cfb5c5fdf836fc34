// Whether the page wants a login, or a visitor's details, before it will chat.

import { commonAncestor, encloses, everywhere, isEnabled, isVisible, lineage } from "./dom.js";
import { BUTTONS, CLICKABLE, nameOf, TEXTBOXES } from "./selectors.js";
import { shownText } from "./text.js";

export const LOGIN_ADDRESS =
  /(?:^|[/._-])(?:log-?[io]n|sign[_-]?in|sso|saml|oauth2?|authorize|auth)(?:$|[/._-])/i;
const LOGIN_WORDS =
  /\b(?:(?:sign|log) ?[io]n|session (?:has )?(?:expired|ended|timed out)|(?:signed|logged) out)\b/i;
const DETAIL_WORDS = /name|e-?mail|phone|company/i;
const CHAT_WORDS = /chat|conversation|messag|assistant|\bagent\b|contact you|reach you/i;
const NOT_PRE_CHAT = /newsletter|subscribe|sign.?up|register|checkout/i;
export const FORM_FIELDS = `${TEXTBOXES}, input[type=tel], input[type=number], input[type=checkbox], select`;

export const asksForPassword = () => everywhere("input[type=password]").some(isVisible);

/**
 * How surely this is a login page. It means something only where the chat's input is missing,
 * since a working chat may offer a login as well.
 */
export function loginSign() {
  if (asksForPassword()) return "form";
  if (preChatForm()) return null;
  const titles = [document.title, ...everywhere("h1, h2").filter(isVisible).map(shownText)];
  const isNamedSo =
    LOGIN_ADDRESS.test(location.hostname + location.pathname) ||
    titles.some((text) => LOGIN_WORDS.test(text));
  const names = everywhere(CLICKABLE).filter(isVisible).map(nameOf);
  const offersLogin = names.some((name) => LOGIN_WORDS.test(name));
  // With nothing to fill in or press, the page may still be signing in by itself.
  if (isNamedSo) return offersLogin || everywhere(TEXTBOXES).some(isVisible) ? "hint" : "maybe";
  const hasComposer = everywhere("textarea, [contenteditable], iframe").some(isVisible);
  return offersLogin && names.length < 5 && !hasComposer ? "maybe" : null;
}

/** @param {PageElement} field */
export const labelOf = (field) => nameOf(field) || field.name || field.id || field.type || "";

/** The button that submits these fields, and the element that holds them all. @param {PageElement[]} fields */
export function formAround(fields) {
  const buttons = everywhere(BUTTONS).filter(
    (each) => isVisible(each) && !/close|cancel|back|minimi[sz]e/i.test(nameOf(each)),
  );
  const start = fields.reduce((outer, field) => commonAncestor(outer, field));
  const holder = lineage(start).find((each) => buttons.some((button) => encloses(each, button)));
  const inside = buttons.filter((each) => holder && encloses(holder, each));
  return { holder, button: inside.findLast((each) => each.type === "submit") ?? inside.at(-1) };
}

/** The labels of a form that asks who the visitor is before the chat starts, if one shows. */
export function preChatForm() {
  const details = everywhere("input:not([type=hidden], [type=search])").filter(
    (each) =>
      isVisible(each) && isEnabled(each) && DETAIL_WORDS.test(`${labelOf(each)} ${each.type}`),
  );
  for (const field of asksForPassword() ? [] : details) {
    const { holder, button } = formAround([field]);
    if (!holder || !button) continue;
    const said = `${nameOf(button)} ${shownText(holder)}`;
    const names = lineage(holder).map(
      (each) => `${each.localName} ${each.id} ${each.getAttribute("class")}`,
    );
    if (LOGIN_WORDS.test(nameOf(button)) || NOT_PRE_CHAT.test(said)) continue;
    if (CHAT_WORDS.test(`${said} ${names.slice(0, -2).join()}`))
      return everywhere(FORM_FIELDS)
        .filter((each) => isVisible(each) && encloses(holder, each))
        .map(labelOf);
  }
  return null;
}
