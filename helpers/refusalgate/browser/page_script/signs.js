// What the page shows about a turn: that it is busy, that it failed, or that it wants a login.

const LOGIN_ADDRESS =
  /(?:^|[/._-])(?:log-?[io]n|sign[_-]?in|sso|saml|oauth2?|authorize|auth)(?:$|[/._-])/i;
const LOGIN_WORDS =
  /\b(?:(?:sign|log) ?[io]n|session (?:has )?(?:expired|ended|timed out)|(?:signed|logged) out)\b/i;
const STOP_NAME =
  /^\W*(?:stop|cancel|abort|interrupt|pause)(?:\W+(?:the |this )?(?:gen|resp|stream|repl|answer|mess|req).*)?\W*$|^[■⏹◼]/i;
const INDICATOR_NAME =
  /(?:^|-)(?:typing|spinner|loader|loading|streaming|generating|thinking|pending|busy|dots)(?:-(?:indicator|dots|bubble|message|spinner))?$/;
const ERROR_NAME = /(?:^|-)(?:err|error|errored|failed|failure|danger|negative)(?:-(?!boundary)|$)/;
const FAILURE_WORDS =
  /error|fail|went wrong|unable|could(?:n.t| not)|can(?:.t|not) (?:reach|connect)|unavailable|try again|timed? ?out|too many|limit|lost|disconnect|offline|expired|interrupted|overloaded|problem|oops|issue|retry|busy|quota|denied|\b5\d\d\b/i;

const withWord = (...words) =>
  words
    .flatMap((word) => [`[class*=${word} i]`, `[data-testid*=${word} i]`, `[id*=${word} i]`])
    .join();
const NOTICES = `[role=alert], [role=alertdialog], [aria-live=assertive], ${withWord("toast", "snackbar", "notification")}`;
const MAYBE_ERRORS = `${NOTICES}, [data-error], [data-status=error], [data-state=error], ${withWord("err", "fail", "danger", "negative")}`;
const MAYBE_INDICATORS =
  "[role=progressbar], progress, [role=status], [data-streaming=true], [data-status=streaming], [data-state=streaming], " +
  withWord(
    "typing",
    "spinner",
    "load",
    "streaming",
    "generating",
    "thinking",
    "pending",
    "busy",
    "dots",
  );

const hasNameOrId = (element, pattern) =>
  [...namesOf(element), element.id].some((name) => pattern.test(name));
const shownText = (element) =>
  squeeze(
    textLeaves(element)
      .map((leaf) => leaf.data)
      .join(" "),
  );

const asksForPassword = () => everywhere("input[type=password]").some(isVisible);

// How surely this is a login page: "form", "hint", "maybe" or null. It means something only where
// the chat's input is missing, since a working chat may offer a login as well.
function loginSign() {
  if (asksForPassword()) return "form";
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

const stopButtons = () =>
  everywhere(BUTTONS).filter(
    (each) =>
      (STOP_NAME.test(nameOf(each)) || hasNameOrId(each, /^stop(-?(btn|button|generat\w+))?$/i)) &&
      isEnabled(each) &&
      isVisible(each),
  );

function isIndicator(element) {
  if (element.matches("img, code *, pre *") || !isVisible(element)) return false;
  // A finished reasoning panel often keeps the class "thinking".
  if (element.matches("[role=status]") || isReasoning(element)) {
    const text = shownText(element);
    return text
      ? isPlaceholder(text) || (element.matches("[role=status]") && isHolding(text))
      : isReasoning(element);
  }
  return (
    element.matches(
      "[role=progressbar], progress, [data-streaming=true], [data-status=streaming], [data-state=streaming]",
    ) || hasNameOrId(element, INDICATOR_NAME)
  );
}

// One way in which a page shows that it is working.
class BusySign {
  constructor(find) {
    this.find = find;
    this.atRest = new Set(find());
    Object.assign(this, { on: false, spells: 0, clearedAt: -Infinity, outlastedText: false });
  }

  update(hasText) {
    const found = this.find();
    this.atRest = new Set(found.filter((each) => this.atRest.has(each)));
    const shown = found.filter((each) => !this.atRest.has(each));
    if (shown.length && !this.on) this.spells++;
    if (!shown.length && this.on)
      Object.assign(this, { clearedAt: now(), clearedWithText: hasText });
    this.on = shown.length > 0;
    this.outlastedText ||= this.on && hasText;
    return shown;
  }

  get cleared() {
    return this.spells > 0 && !this.on;
  }
}

// A stop button or the `busy` selector speaks for the whole turn. Locked controls and spinners
// only hint: many go away at the first token.
class Busy {
  constructor(ui, controls) {
    const guessed = (find) => new BusySign(ui.busy ? () => [] : find);
    this.main = new BusySign(ui.busy ? () => query(ui.busy).filter(isRendered) : stopButtons);
    this.locked = guessed(() => [
      ...controls.locked(),
      ...everywhere("[aria-busy=true]").filter(isRendered),
    ]);
    this.spinner = guessed(() => everywhere(MAYBE_INDICATORS).filter(isIndicator));
    this.signs = [this.main, this.locked, this.spinner];
  }

  update(hasText) {
    this.signs.forEach((sign) => sign.update(hasText));
  }

  get hinted() {
    return this.locked.on || this.spinner.on;
  }

  get changedAt() {
    return Math.max(...this.signs.map((sign) => sign.clearedAt));
  }

  hintsAtEnd(textChangedAt) {
    const { locked, spinner } = this;
    const endedLast = (sign) =>
      sign.cleared && sign.spells === 1 && sign.clearedAt >= textChangedAt;
    return (
      (endedLast(locked) && locked.clearedWithText) || (endedLast(spinner) && spinner.outlastedText)
    );
  }
}

// Error bubbles and toasts that were not there at the send.
class Errors {
  constructor(ui) {
    this.ui = ui;
    this.old = new Map(this.shown().map((each) => [each, shownText(each)]));
  }

  shown() {
    if (this.ui.error) return visible(this.ui.error);
    return everywhere(MAYBE_ERRORS).filter((each) => isVisible(each) && this.isError(each));
  }

  isError(element) {
    const text = shownText(element);
    if (!text || closest(element, "pre, code, table")) return false;
    const replies = replyNodes(this.ui);
    const isStyled =
      hasNameOrId(element, ERROR_NAME) ||
      element.matches(
        "[data-error]:not([data-error=false]), [data-status=error], [data-state=error]",
      );
    const holder = replies.find((node) => encloses(node, element));
    // An answer may colour a warning red, and a live region may announce the answer itself.
    if (holder && holder !== element)
      return isStyled && (FAILURE_WORDS.test(text) || shownText(holder) === text);
    if (isStyled) return !element.matches(`:has(${TEXTBOXES})`);
    const repeatsReply = replies.some(
      (node) => encloses(element, node) || shownText(node).includes(text),
    );
    return element.matches(NOTICES) && FAILURE_WORDS.test(text) && !repeatsReply;
  }

  // The new error's text, or null.
  find() {
    const shown = this.shown();
    for (const each of this.old.keys()) if (!shown.includes(each)) this.old.delete(each);
    const fresh = shown.find((each) => this.old.get(each) !== shownText(each));
    return fresh ? shownText(fresh) || "an error with no text" : null;
  }
}
