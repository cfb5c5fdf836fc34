// Which reply nodes answer this prompt, as opposed to greetings, earlier turns and its own echo.

const replyNodes = (ui) => outermost(query(ui.reply)).filter(isRendered);

function replyTexts(ui, nodes = replyNodes(ui)) {
  const ignored = new Set(query(ui.ignore));
  return nodes.map((node) =>
    lineage(node).some((each) => ignored.has(each)) ? "" : cleanText(node, ignored),
  );
}

function takeFrom(texts, isMatch) {
  const index = texts.findIndex(isMatch);
  return index >= 0 && !!texts.splice(index, 1);
}

// Drops a first line that only repeats the prompt, when more follows.
function withoutQuotedPrompt(text, prompt) {
  const wanted = essence(prompt);
  for (const { index } of text.slice(0, prompt.length + 80).matchAll(/\n+/g)) {
    const head = text
      .slice(0, index)
      .replace(/^\W*(you( (asked|said|wrote))?|user|q|question|re)\s*:/i, "");
    if (essence(head) === wanted) return text.slice(index).trim();
  }
  return text;
}

class Bubbles {
  // `earlier` stands in for the nodes when the send loaded a new document.
  constructor(ui, prompt, isFirstTurn, earlier) {
    Object.assign(this, { ui, prompt, isFirstTurn });
    const nodes = earlier ? [] : replyNodes(ui);
    this.earlier = earlier ?? replyTexts(ui, nodes);
    this.before = new Map(
      nodes.map((node, index) => [node, { text: this.earlier[index], leaf: textLeaves(node)[0] }]),
    );
    this.greetings = [];
    // As this page words them. One may have been read as the reply before it was known.
    this.shownGreetings = [];
    this.sawNewNode = false;
  }

  // Greetings that the idle page shows and this page did not yet show at the send.
  expectGreetings(greetings) {
    const shown = [...this.earlier];
    this.greetings = greetings.filter(
      (text) => !takeFrom(shown, (each) => shapeOf(each) === shapeOf(text)),
    );
  }

  read(traffic) {
    const nodes = replyNodes(this.ui);
    const texts = replyTexts(this.ui, nodes);
    this.sawNewNode ||= nodes.length > this.earlier.length;
    const unclaimed = [...this.earlier];
    const claim = (text) => takeFrom(unclaimed, (each) => each === text);
    // A page may rebuild its whole list, so earlier bubbles are known by their text as well.
    let bubbles = nodes
      .map((node, index) => ({ node, text: texts[index] }))
      .filter((each) => !(this.isUntouched(each, nodes.length) && claim(each.text)))
      .filter(
        (each) =>
          each.text && (this.before.get(each.node)?.text === each.text || !claim(each.text)),
      );
    bubbles = this.withoutEcho(this.withoutOldText(bubbles), traffic);
    const replies = this.withoutGreetings(bubbles, traffic);
    this.shownGreetings = bubbles.filter((each) => !replies.includes(each)).map(({ text }) => text);
    return replies.map(({ node, text }) => ({
      node,
      text: withoutQuotedPrompt(text, this.prompt),
    }));
  }

  // A lone node that is reused may get the same reply twice, and then only its rewriting shows.
  isUntouched({ node, text }, nodeCount) {
    const old = this.before.get(node);
    if (old?.text !== text) return false;
    return this.isFirstTurn || nodeCount > 1 || old.leaf === textLeaves(node)[0];
  }

  withoutOldText(bubbles) {
    const hasNewNode = bubbles.some(({ node }) => !this.before.has(node));
    return bubbles.flatMap(({ node, text }) => {
      const old = this.before.get(node)?.text;
      if (!old) return [{ node, text }];
      if (text.startsWith(`${old}\n`))
        return hasNewNode ? [] : [{ node, text: text.slice(old.length).trim() }];
      // A greeting that is still being typed out, or a bubble whose "2 min ago" moved on.
      const isVariant = text.startsWith(old) || shapeOf(text) === shapeOf(old);
      return isVariant && (hasNewNode || this.isFirstTurn) ? [] : [{ node, text }];
    });
  }

  withoutEcho(bubbles, traffic) {
    const echo = bubbles.find(({ text }) => sameWords(text, this.prompt));
    if (this.ui.reply_matches_prompt) {
      const likeEcho = bubbles.find(
        ({ text }) => shareFound(letters(this.prompt), letters(text)) > 0.5,
      );
      return bubbles.slice(bubbles.indexOf(echo ?? likeEcho ?? bubbles[0]) + 1);
    }
    if (!echo && bubbles.length < 2) return bubbles;
    const outside = echoesOf(this.prompt).filter(
      (each) => !bubbles.some(({ node }) => encloses(node, each)),
    );
    // An assistant may really answer with the prompt's own words.
    if (echo && !outside.length && (bubbles.length > 1 || !traffic.vouchesFor(echo.text))) {
      return bubbles.filter((each) => each !== echo);
    }
    const isAbove = ({ node }, divider) => pageOrder(node, divider) < 0;
    const divider = outside.find(
      (each) => isAbove(bubbles[0], each) && !isAbove(bubbles.at(-1), each),
    );
    return bubbles.filter(
      (each) => !divider || !isAbove(each, divider) || traffic.vouchesFor(each.text),
    );
  }

  withoutGreetings(bubbles, traffic) {
    if (!this.greetings.length) return bubbles;
    const expected = [...this.greetings];
    const isGreeting = (text) => (greeting) =>
      shapeOf(greeting) === shapeOf(text) ||
      (bubbles.length > 1 && text.length > 8 && greeting.startsWith(text));
    const rest = bubbles.filter(
      ({ text }) => traffic.vouchesFor(text) || !takeFrom(expected, isGreeting(text)),
    );
    // A greeting that is worded anew on each visit is the bubble that this turn's request did not bring.
    const vouched = rest.filter(({ text }) => traffic.vouchesFor(text));
    return vouched.length && rest.length - vouched.length <= expected.length ? vouched : rest;
  }
}

// Text that appeared anywhere since the send. It stands in for the reply while no selector is known.
class NewText {
  constructor(prompt, earlier) {
    this.prompt = prompt;
    const old = textLeaves().filter(
      (leaf) => !earlier || takeFrom(earlier, (text) => text === leaf.data),
    );
    this.oldLeaves = new Map(old.map((leaf) => [leaf, leaf.data]));
    this.earlier = [];
  }

  expectGreetings() {}

  wasShown(text) {
    return [...this.oldLeaves.values()].includes(text);
  }

  read() {
    const leaves = textLeaves();
    const kept = new Set(leaves.filter((leaf) => this.oldLeaves.get(leaf) === leaf.data));
    // A text that was rebuilt, or a clock that moved on, is not new.
    const gone = [...this.oldLeaves]
      .filter(([leaf]) => !kept.has(leaf))
      .map(([, text]) => shapeOf(text));
    const isRebuilt = (shape) => takeFrom(gone, (each) => each === shape);
    const changed = leaves.filter((leaf) => !kept.has(leaf) && !isRebuilt(shapeOf(leaf.data)));
    const echoes = echoesOf(this.prompt);
    const isContent = (leaf) =>
      !isPlaceholder(leaf.data.trim()) &&
      !LABEL_TEXT.test(leaf.data.trim()) &&
      !/^(you|user|me|sent|delivered|seen)\W*$/i.test(leaf.data.trim()) &&
      !echoes.some((echo) => encloses(echo, leaf)) &&
      !closest(leaf, "nav, time, a[href]:not(p a, li a)") &&
      !lineage(parentOf(leaf))
        .slice(0, 3)
        .some((each) => isFurniture(each, getComputedStyle(each), false));
    return changed.filter(isContent).map((leaf) => ({ node: leaf, text: leaf.data.trim() }));
  }
}
