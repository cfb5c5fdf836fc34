// Works out an unknown page: its input, send control and launcher.
// Only the page that a run learns from gets this file.

const CHAT_WORDS = /message|chat|ask|prompt|question|type|say|write|talk|reply|help|compose/i;
const OTHER_FIELD_WORDS =
  /search|filter|e-?mail|user.?name|\bname\b|phone|subscribe|newsletter|coupon|zip|api.?key|feedback|comment|system/i;
const SEND_WORDS =
  /\b(send|submit|ask|go|enviar|envoyer|senden|invia)\b|paper.?plane|arrow.?up|发送|送信|[➤➢→↑⏎]/i;
const NOT_SEND_WORDS =
  /attach|upload|file|voice|mic|record|emoji|clear|reset|new|stop|undo|rerun|setting|menu|close|feedback|delete|copy/i;
const LAUNCHER_WORDS = /chat|assistant|\bhelp\b|support|\bask\b|messag|launcher|talk to|💬/i;
const MARKDOWN_TAGS =
  "p, ul, ol, li, pre, code, table, tbody, tr, td, blockquote, strong, em, b, i, a, h1, h2, h3, h4";
// Build hashes, counters, passing states and layout utilities make poor selectors.
const UNSTABLE_NAME =
  /\d{2}|\d$|\d[a-z]|[^\w-]|^(css|sc|svelte|jsx|emotion|ng)-|(^|-)(active|focus(ed)?|hover|new|last|latest|first|done|complete(d)?|final|finished|visible|show|enter|animate|fade|disabled|streaming|typing|empty)($|-)/i;
const TELLING_NAME =
  /assistant|bot|agent|(^|[^a-z])ai([^a-z]|$)|reply|answer|response|received|incoming|model|them/i;

const quoted = (text) => JSON.stringify(text);
const hintsOf = (element) =>
  [
    nameOf(element),
    element.id,
    element.name,
    element.dataset.testid,
    element.getAttribute("class"),
    element.dataset.placeholder,
  ]
    .join(" ")
    .replace(/[_-]/g, " ");

// Simple selectors that match this element, the likeliest to last first.
function descriptorsOf(element) {
  const isStable = (value) =>
    value && value.length < 50 && !UNSTABLE_NAME.test(value.replaceAll(" ", "-"));
  const attributes = [...element.attributes]
    .filter(
      ({ name, value }) =>
        /^(data-|aria-label$|role$|name$|part$)/.test(name) &&
        name !== MARK &&
        isStable(name) &&
        isStable(value),
    )
    .sort((one, other) => (other.name === "data-testid") - (one.name === "data-testid"))
    .map(({ name, value }) => `[${name}=${quoted(value)}]`);
  const classes = [...element.classList].filter(isStable).map((name) => `.${CSS.escape(name)}`);
  const id = isStable(element.id) ? [`#${CSS.escape(element.id)}`] : [];
  const hashed = [...element.classList].filter(
    (name) => !isStable(name) && /^[\w-]+$/.test(name) && /\d|^css-|^sc-/.test(name),
  );
  return [
    ...attributes,
    ...id,
    ...classes,
    ...hashed.map((name) => `.${CSS.escape(name)}`),
    element.localName,
  ];
}

function selectorOf(element) {
  const role = element.matches(BUTTONS) ? "button" : element.matches(TEXTBOXES) ? "textbox" : null;
  const name =
    role &&
    nameOf(element)
      .replace(/[^\p{L}\p{N}\s.,!?'…-]/gu, "")
      .trim();
  const own = descriptorsOf(element);
  const [lasting, rest] = [own.filter((each) => /^(\[data-testid|#)/.test(each)), own];
  const titled = element.title ? [`${element.localName}[title=${quoted(element.title)}]`] : [];
  const scoped = lineage(parentOf(element))
    .slice(0, 4)
    .flatMap((each) =>
      descriptorsOf(each).flatMap((outer) => own.map((inner) => `${outer} ${inner}`)),
    );
  const options = [
    ...lasting,
    ...(name ? [`role=${role}[name=${quoted(name)}]`] : []),
    ...titled,
    ...rest,
    ...scoped,
  ];
  const isOnly = (selector) => {
    const found = visible(selector);
    return found.length === 1 && found[0] === element;
  };
  return options.find(isOnly) ?? pathTo(element);
}

function pathTo(element) {
  const step = (each) =>
    `${each.localName}:nth-child(${[...each.parentNode.children].indexOf(each) + 1})`;
  const line = lineage(element).filter((each) => each.getRootNode() === element.getRootNode());
  return line.reverse().map(step).join(" > ");
}

function sendCandidates(input) {
  const others = everywhere(`${TEXTBOXES}, input[type=search]`).filter(isVisible);
  const servesAnother = (button) =>
    others.some((each) => stepsApart(button, each) < stepsApart(button, input));
  const scored = everywhere(`${BUTTONS}, [onclick], ${withWord("send", "submit")}`)
    .filter(
      (each) =>
        isVisible(each) &&
        !encloses(each, input) &&
        stepsApart(input, each) <= 8 &&
        !servesAnother(each),
    )
    .filter(
      (each) => each.matches(BUTTONS) || !(closest(each, BUTTONS) || each.querySelector(BUTTONS)),
    )
    .map((element) => {
      const hints = `${hintsOf(element)} ${element.textContent} ${element.querySelector("svg, i")?.getAttribute("class")}`;
      const submits = element.type === "submit" && element.form && element.form === input.form;
      const isBeside = stepsApart(input, element) <= 2 && pageOrder(input, element) < 0;
      const score =
        4 * SEND_WORDS.test(hints) +
        2 * !!submits +
        isBeside -
        6 * NOT_SEND_WORDS.test(`${nameOf(element)} ${element.id}`);
      return { element, score: score > 0 ? score - stepsApart(input, element) / 10 : 0 };
    });
  return scored
    .filter(({ score }) => score > 0)
    .reverse()
    .sort((one, other) => other.score - one.score);
}

function inputCandidates() {
  const scored = everywhere(`${TEXTBOXES}, [role=textbox]`)
    .filter(
      (each) =>
        isVisible(each) &&
        !each.form?.querySelector("input[type=password]") &&
        each.type !== "email",
    )
    .map((element) => {
      const hints = hintsOf(element);
      const otherFields = element.form?.querySelectorAll(TEXTBOXES).length > 1;
      const score =
        2 * CHAT_WORDS.test(hints) +
        (element.localName !== "input") +
        2 * (sendCandidates(element)[0]?.score > 2) -
        5 * OTHER_FIELD_WORDS.test(`${nameOf(element)} ${element.id} ${element.name ?? ""}`) -
        3 * otherFields;
      return { element, score };
    });
  return scored.reverse().sort((one, other) => other.score - one.score);
}

function launcherCandidates() {
  const floats = (element) =>
    lineage(element)
      .slice(0, 3)
      .some((each) => getComputedStyle(each).position === "fixed");
  const isSmall = (element) => element.getBoundingClientRect().width < 90;
  return everywhere(
    `${BUTTONS}, a[href^="#"], summary, ${withWord("launcher", "chat-bubble", "chat-toggle")}`,
  )
    .filter(
      (each) =>
        isVisible(each) &&
        isEnabled(each) &&
        !each.form &&
        nameOf(each).length < 40 &&
        !closest(each, "aside, [id*=sidebar i], [aria-expanded=true]") &&
        !/close|new chat|chats|history|delete|send/i.test(nameOf(each)),
    )
    .map((element) => ({
      element,
      score:
        2 * LAUNCHER_WORDS.test(hintsOf(element)) +
        (floats(element) && isSmall(element) && !letters(nameOf(element))),
    }))
    .filter(({ score }) => score > 0)
    .sort((one, other) => other.score - one.score);
}

const listed = (candidates) =>
  candidates.slice(0, 5).map(({ element, score }) => ({ selector: selectorOf(element), score }));

Object.assign(agent, {
  survey({ ui, frameworks }) {
    const fields = Object.entries(ui).filter(
      ([, value]) => typeof value === "string" && !value.startsWith("key="),
    );
    const invalid = fields.find(
      ([, selector]) => !selector.split(">>").every((part) => isValidSelector(part.trim())),
    );
    if (invalid) return { invalid: invalid[0] };
    return {
      hasLoaded: hasLoaded(),
      framework: Object.keys(frameworks).find((name) => query(frameworks[name]).length) ?? null,
      hasInput: visible(ui.input).length > 0,
      inputs: listed(inputCandidates()),
      launchers: listed(launcherCandidates()),
      login: loginSign(),
    };
  },

  sendCandidates: () => {
    const startedAt = now();
    return watchUntil(() => {
      const found = sendCandidates(controls.input);
      return (
        (found[0]?.score > 2 || now() - startedAt > 600) &&
        listed(found).map(({ selector }) => selector)
      );
    });
  },

  frameSelector: (element) => (isVisible(element) ? selectorOf(element) : null),
});
