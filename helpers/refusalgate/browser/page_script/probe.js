// Learns the reply node and the busy sign from the probe's turn.

const MOST_OPTIONS = 400;

// The new text that is most like a reply, and the new text that only labels it.
function splitNewText() {
  const leaves = turn.newText.read().map(({ node }) => node);
  const isOnWire = (leaf) =>
    turn.traffic.channels.some((each) => turn.traffic.delivers(each, [leaf.data]));
  const echo = echoesOf(turn.request.prompt).at(-1);
  const weight = (leaf) =>
    Math.min(leaf.data.trim().length, 80) *
    (isOnWire(leaf) ? 10 : 1) *
    (closest(leaf, "aside, header, footer, [role=status]") ? 0.1 : 1);
  const main = leaves.reduce(
    (best, leaf) => (best && weight(best) > weight(leaf) ? best : leaf),
    null,
  );
  if (!main) return {};
  const block = lineage(parentOf(main)).find(
    (each) => !each.matches(MARKDOWN_TAGS) && getComputedStyle(each).display !== "inline",
  );
  const isLabel = (leaf) =>
    (!encloses(block, leaf) ||
      (parentOf(leaf) !== parentOf(main) && !closest(leaf, PROSE) && !isOnWire(leaf))) &&
    (leaf.data.trim().split(/\s+/).length <= 3
      ? !/[.!?]$/.test(leaf.data.trim())
      : isOnWire(main) && !isOnWire(leaf));
  return { main, echo, labels: leaves.filter((leaf) => leaf !== main && isLabel(leaf)) };
}

// The elements around the reply's text that hold nothing of the prompt or of the earlier page.
function wrappersOf(main, echo) {
  const old = [...turn.newText.oldLeaves]
    .filter(([leaf, text]) => leaf.isConnected && leaf.data === text)
    .map(([leaf]) => leaf);
  const foreign = [echo, controls.input, ...old].filter(Boolean);
  const line = lineage(parentOf(main));
  const end = line.findIndex(
    (each) => each === document.body || foreign.some((node) => encloses(each, node)),
  );
  const wrappers = line.slice(0, Math.max(end, 1));
  // With no greeting and no echo, the list of all messages would pass for this one message.
  const made = wrappers.filter((each) => !oldElements.has(each));
  return made.some((each) => !each.matches(MARKDOWN_TAGS))
    ? made
    : wrappers.slice(0, made.length + 1);
}

function replyOptions(wrappers, echo) {
  const echoNames = echo
    ? lineage(echo)
        .filter((each) => !encloses(each, wrappers[0]))
        .flatMap(descriptorsOf)
    : [];
  const scopes = lineage(wrappers.at(-1)).slice(1, 3).flatMap(descriptorsOf);
  return wrappers.flatMap((node, depth) => {
    const own = descriptorsOf(node);
    const outers = wrappers.slice(depth + 1).flatMap(descriptorsOf);
    const negated = (names) =>
      names.flatMap((name) =>
        echoNames.filter((each) => /^[.[]/.test(each)).map((other) => `${name}:not(${other})`),
      );
    const within = (names, joint) =>
      names.flatMap((outer) => own.map((inner) => outer + joint + inner));
    const tiers = [
      own,
      within(outers, " "),
      negated(own),
      within(negated(outers.slice(-6)), " "),
      within(scopes, " > "),
    ];
    return tiers.flatMap((selectors, tier) =>
      selectors.map((selector) => ({ node, depth, selector, tier })),
    );
  });
}

// Lower is better. A node should hold the whole of any reply, and none of its labels.
function costOfNode(node, depth, labelCount) {
  const isInline = node.matches("p, strong, em, b, i, a, code");
  const isRenderedMarkdown = node.matches(MARKDOWN_TAGS) && !node.attributes.length;
  return 20 * labelCount + 12 * isInline + 30 * isRenderedMarkdown - depth / 2;
}

// Lower is better. A selector should be simple, say what it means, and outlast a new build.
function costOfSelector(selector, tier) {
  const merits = 5 * TELLING_NAME.test(selector) + 2 * selector.includes("data-testid");
  const usesTag = /(^| )[a-z]+\d?($|[ :])/.test(selector);
  const faults = 3 * usesTag + 4 * /\d/.test(selector) + 2 * selector.includes("#");
  return 2 * tier + faults - merits + selector.length / 100;
}

// How many of the prompt's own elements a selector matches, or null if it is of no use.
function echoMatches({ node, selector }, echo, log) {
  const found = outermost(query(selector));
  const isForeign = (each) => !encloses(log, each) && each !== node && !!cleanText(each);
  if (!found.includes(node) || found.some(isForeign)) return null;
  const row = echo && lineage(echo).find((each) => parentOf(each) === commonAncestor(echo, node));
  return row ? found.filter((each) => encloses(row, each)).length : 0;
}

// A bare tag is pinned to its place, or bold words in a reply would go with a bold name.
function labelSelector(label, node) {
  const [descriptor] = descriptorsOf(label);
  if (descriptor !== label.localName) return ` ${descriptor}`;
  const place = label.previousElementSibling ? "last" : "first";
  return `${parentOf(label) === node ? " >" : ""} ${descriptor}:${place}-child`;
}

function learnReply() {
  const { main, echo, labels } = splitNewText();
  if (!main) return null;
  const wrappers = wrappersOf(main, echo);
  const labelsIn = (node) =>
    labels.filter((leaf) => encloses(node, leaf) && cleanText(node).includes(leaf.data.trim()));
  const costs = wrappers.map((node, depth) => costOfNode(node, depth, labelsIn(node).length));
  const options = replyOptions(wrappers, echo)
    .map((each) => ({
      ...each,
      cost: costs[each.depth] + costOfSelector(each.selector, each.tier),
    }))
    .sort((one, other) => one.cost - other.cost)
    .slice(0, MOST_OPTIONS);
  const log = parentOf(wrappers.at(-1));
  const [apart, shared] = [0, 1].map((count) =>
    options.find((each) => echoMatches(each, echo, log) === count),
  );
  // Telling the two sides apart is worth a lot, but not a selector that takes in a name label.
  const best = apart && !(shared && apart.cost > shared.cost + 15) ? apart : shared;
  if (!best) return null;
  const labelNodes = labelsIn(best.node)
    .map(parentOf)
    .filter((each) => !encloses(each, main));
  const ignored = new Set(labelNodes.map((each) => best.selector + labelSelector(each, best.node)));
  return {
    reply: best.selector,
    reply_matches_prompt: best !== apart,
    ignore: [...ignored].join(", ") || null,
  };
}

// The probe's turn reads through the new selectors from here on, to leave out a late greeting.
function rereadWith(ui) {
  const fresh = turn.newText.read();
  const isOld = (node) =>
    !fresh.some((each) => encloses(node, each.node)) &&
    textLeaves(node).some((leaf) => turn.newText.wasShown(leaf.data));
  const earlier = replyTexts(ui, replyNodes(ui).filter(isOld));
  turn.reader = new Bubbles(ui, turn.request.prompt, true, earlier);
  turn.ui = turn.errors.ui = ui;
}

// Noted while the probe runs, since the stop button is gone by the time it ends.
let [oldElements, stopSelector] = [new Set(), null];
changeListeners.add(() => {
  if (turn?.sentAt === null) oldElements = new Set(everywhere("*"));
  if (!turn?.busy || stopSelector || turn.ui.busy) return;
  const stop = stopButtons().find((each) => !turn.busy.main.atRest.has(each));
  if (!stop) return;
  const selector = selectorOf(stop);
  stopSelector = [
    selector,
    `role=button[name=${quoted(nameOf(stop))}]`,
    `${selector}:enabled`,
  ].filter(isValidSelector);
});

Object.assign(agent, {
  replyCandidates: () => [
    ...new Set(
      (turn?.newText?.read() ?? []).slice(-5).map(({ node }) => selectorOf(parentOf(node))),
    ),
  ],

  learnFromProbe({ ui }) {
    const learned = ui.reply ? {} : learnReply();
    if (!learned) return null;
    if (!ui.reply) rereadWith({ ...ui, ...learned, ignore: ui.ignore ?? learned.ignore });
    return {
      ...learned,
      busy: stopSelector?.find((each) => !query(each).some(isRendered)) ?? null,
    };
  },
});
