// The text of a reply node, without its furniture, keeping lists, tables, code and links.

const NEVER_TEXT =
  "script, style, template, noscript, svg, canvas, video, audio, select, textarea, input, " +
  "button, [role=button], [role=toolbar], [role=menu], [role=tooltip], [role=img], " +
  "[role=progressbar], think, thinking";
const PROSE = "p, li, td, th, h1, h2, h3, h4, h5, h6";
// These match the end of a class name or test id, as in "message-time" or "botAvatar".
const endingIn = (words) =>
  new RegExp(`(?:^|-)(?:${words})(?:-(?:text|label|row|bar|container|wrapper))?$`);
const LABEL_NAME = endingIn(
  "avatar|icons?|name|username|author|sender|speaker|who|role|badge|time|timestamp|stamp|ts|date|" +
    "meta|metadata|copy|indicator|spinner|(?:code|msg|message|bubble)-(?:header|footer|label)|^label",
);
const CONTROLS_NAME = endingIn(
  "toolbar|actions|controls|buttons|feedback|reactions|sr-only|visually-hidden|suggestions|quick-replies",
);
const GUTTER_NAME = endingIn("gutters?|line-?(?:numbers?|nos?)(?:-rows)?|ln-numbers");
const REASONING_NAME = /(?:^|-)(?:reasoning|thinking|thoughts?|think)(?:-|$)/;
// "with-avatar" and "is-thinking" say how an element is, not what it is.
const STATE_NAME = /(?:^|-)(?:has|with|is|show|hide|group)-/;
const REASONING_TITLE =
  /^\W*(?:(?:show|hide|view) )?(?:thought|thinking|reason|chain of thought|analy[sz]ed)/i;
const SPEAKER = "(?:the )?(?:ai |virtual |support )?(?:assistant|bot|chatbot|ai|agent)";
const TIME =
  "(?:(?:today|yesterday),? (?:at )?)?\\d{1,2}:\\d\\d(?::\\d\\d)?(?:\\s?[ap]\\.?m\\.?)?|just now|" +
  "\\d+ ?\\w+ ago";
const LABEL_TEXT = new RegExp(
  `^(?:${SPEAKER}(?: said)?:?|(?:${SPEAKER}[\\s·•|,-]*)?(?:${TIME}))$`,
  "i",
);

function namesOf(element) {
  const names = [...element.classList, element.dataset?.testid ?? ""];
  return names
    .map((name) =>
      name
        .replace(/([a-z])([A-Z])/g, "$1-$2")
        .replace(/[_-]+/g, "-")
        .toLowerCase(),
    )
    .filter((name) => name && !/^(no|not)-|[:[/]/.test(name));
}

const hasName = (element, pattern) =>
  namesOf(element).some((name) => pattern.test(name) && !STATE_NAME.test(name));

function isReasoning(element) {
  if (element.localName !== "details") return hasName(element, REASONING_NAME);
  const title = element.querySelector("summary")?.textContent ?? "";
  return REASONING_TITLE.test(title) || hasName(element, REASONING_NAME);
}

// "Opens at <time>9:00</time>" and "<b class=name>Ada</b> wrote it" are sentences, not labels.
function isInSentence(element, style) {
  if (!style.display.startsWith("inline")) return element.matches("li, td, th");
  const textOf = (node) => (node?.nodeType === Node.TEXT_NODE ? node.data : "");
  const [before, after] = [textOf(element.previousSibling), textOf(element.nextSibling)];
  if (closest(element, "td, th") || /^ \p{Ll}/u.test(after)) return true;
  const opensLine = after.trim() && !element.textContent.endsWith(":") && closest(element, "p, li");
  if (opensLine && !hasName(element, LABEL_NAME)) return true;
  return !!before.trim() && (!!after.trim() || /[^.!?\s] $/.test(before));
}

function isFurniture(element, style, inCode) {
  if (element.matches(NEVER_TEXT) || /^"?material (icons|symbols)/i.test(style.fontFamily))
    return true;
  if (hasName(element, GUTTER_NAME) && !/\p{L}/u.test(element.textContent)) return true;
  if (inCode) return hasName(element, /toolbar$|^copy/) && element.textContent.length < 30;
  if (isReasoning(element) || hasName(element, /^material-(icons|symbols)/)) return true;
  if (element.textContent.length > 200 || element.querySelector("pre, table, ol")) return false;
  const text = squeeze(element.textContent);
  // However it is named, an element that holds a sentence is no label.
  const isBrief =
    isPlaceholder(text) || (text.split(" ").length <= 7 && !/(?<![ap]\.m)[.!?。]$/.test(text));
  const isLabel =
    element.localName === "time" ||
    (element.ariaHidden === "true" && !/\p{L} +\p{L}/u.test(text)) ||
    hasName(element, CONTROLS_NAME) ||
    (isBrief && hasName(element, LABEL_NAME)) ||
    (isPlaceholder(text) && hasName(element, /typing|cursor$|caret$|loading|dots/)) ||
    isCodeHeader(element) ||
    (LABEL_TEXT.test(text) && isBesideContent(element));
  return isLabel && !isInSentence(element, style);
}

// The strip above a code block, with its language and a copy button.
const isCodeHeader = (element) =>
  !!element.nextElementSibling?.matches("pre, :has(pre, .cm-editor)") &&
  element.matches(`:not(${PROSE}):has(button)`) &&
  squeeze(element.textContent).length < 50 &&
  !element.querySelector(PROSE);

// A bare "10:42" may be the whole answer; beside other text it is a time stamp.
function isBesideContent(element) {
  const parent = element.parentNode;
  if (/\d/.test(element.textContent) && closest(element, PROSE)) return false;
  if (element.matches("h1, h2, h3, code") || closest(parent, "li li, td, th")) return false;
  return (
    !/\d/.test(element.textContent) || squeeze(parent.textContent) !== squeeze(element.textContent)
  );
}

// Marks that survive until the end, when runs of them are merged into line breaks.
const [LINE, PARAGRAPH, SOFT_SPACE] = ["\ufdd0", "\ufdd1", "\ufdd2"];

const tidy = (marked) =>
  marked
    .replace(/^[\ufdd0-\ufdd2\n]+/, "")
    .replace(/[\ufdd0-\ufdd2]+/g, (run) =>
      run.includes(PARAGRAPH) ? "\n\n" : run.includes(LINE) ? "\n" : " ",
    )
    .trimEnd();

class TextReader {
  constructor(ignored) {
    this.ignored = ignored;
  }

  inside(element, style, inCode) {
    const keepsSpaces = /^(pre|break-spaces)/.test(style.whiteSpace);
    const parts = childrenOf(element).map((node) => {
      if (node.nodeType === Node.ELEMENT_NODE) return this.element(node, inCode);
      if (node.nodeType !== Node.TEXT_NODE || style.visibility === "hidden") return "";
      const isBetweenBlocks =
        !inCode && !node.data.trim() && node.nextElementSibling?.matches(`${PROSE}, ul, ol`);
      return keepsSpaces && !isBetweenBlocks
        ? node.data
        : node.data.replace(/[ \t\r\n]+/g, SOFT_SPACE);
    });
    return parts.join("");
  }

  element(element, inCode) {
    const style = getComputedStyle(element);
    if (style.display === "none" || this.ignored.has(element)) return "";
    if (element.matches(".katex"))
      return element.querySelector("annotation")?.textContent ?? element.textContent;
    if (isFurniture(element, style, inCode)) return "";
    return this.shaped(element, style, inCode);
  }

  shaped(element, style, inCode) {
    const tag = element.localName;
    if (tag === "br") return "\n";
    if (tag === "tr" && !inCode) return this.row(element);
    const isCodeBlock = !inCode && element.matches("pre:not(:has(pre, .cm-content)), .cm-content");
    const text = this.inside(element, style, inCode || isCodeBlock || tag === "code");
    if (isCodeBlock) return tidy(text) && `${PARAGRAPH}\`\`\`\n${tidy(text)}\n\`\`\`${PARAGRAPH}`;
    if (tag === "a") return this.link(element, text);
    if (tag === "li") return this.item(element, text);
    if (/^(p|h\d|ul|ol|table|blockquote)$/.test(tag)) return PARAGRAPH + text + PARAGRAPH;
    return /^(inline|contents|ruby|math)/.test(style.display) ? text : LINE + text + LINE;
  }

  link(element, text) {
    const [label, written] = [squeeze(tidy(text)), element.getAttribute("href") ?? ""];
    if (!label || !/^(?!#|javascript:)./i.test(written)) return text;
    // A link within the site keeps its written form, so that the text is the same on every host.
    const isBare = [label, `${label}/`, `mailto:${label}`].includes(written);
    return isBare ? text : `[${label}](${written})`;
  }

  item(element, text) {
    const list = element.parentElement;
    const position = [...(list?.children ?? [])]
      .filter((each) => each.localName === "li")
      .indexOf(element);
    const marker = list?.localName === "ol" ? `${element.value || list.start + position}. ` : "- ";
    const body = tidy(text).replace(/\n+/g, `\n${" ".repeat(marker.length)}`);
    return body && LINE + marker + body + LINE;
  }

  row(element) {
    const cells = [...element.cells].map((cell) =>
      squeeze(tidy(this.inside(cell, getComputedStyle(cell), false))),
    );
    return `${LINE}| ${cells.join(" | ")} |${LINE}`;
  }
}

function cleanText(node, ignored = new Set()) {
  const shown = node.matches("textarea, input")
    ? node.value
    : tidy(new TextReader(ignored).inside(node, getComputedStyle(node), false));
  const text = shown
    .replace(/^\s*<(think|thinking|reasoning)>[^]*?(<\/\1>|$)/i, "")
    .replace(/[▍▌▋█▮]$/, "")
    .trim();
  return isPlaceholder(text) ? "" : text;
}

// Every visible text node outside controls: what the page says, with no selector to go by.
function textLeaves(element = document.body, leaves = []) {
  for (const node of element ? childrenOf(element) : []) {
    if (node.nodeType === Node.TEXT_NODE) {
      if (node.data.trim()) leaves.push(node);
    } else if (node.matches?.(`:not(${NEVER_TEXT}, ${TEXTBOXES})`) && isRendered(node)) {
      textLeaves(node, leaves);
    }
  }
  return leaves;
}

// The innermost elements that show the prompt, perhaps with a label.
function echoesOf(prompt) {
  const wanted = essence(prompt);
  const echoOf = (leaf) => {
    const text = essence(leaf.data);
    if (!wanted.startsWith(text) && !text.includes(wanted)) return null;
    return lineage(parentOf(leaf))
      .slice(0, 4)
      .find((each) => essence(each.textContent).includes(wanted));
  };
  const found = new Set(textLeaves().map(echoOf));
  return [...found].filter((each) => each && essence(each.textContent).length < wanted.length + 16);
}
