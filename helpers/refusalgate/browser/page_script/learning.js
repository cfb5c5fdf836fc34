// The further calls for the one page that a run learns from.

import { agent, page, showsDeclaredForm } from "./agent.js";
import { replyNodes, replyTexts } from "./bubbles.js";
import { now } from "./clock.js";
import { selectorOf } from "./descriptors.js";
import { encloses, everywhere, hasLoaded, isVisible, parentOf, watchUntil } from "./dom.js";
import { EndSignalWatch } from "./end_signal.js";
import { loginSign, preChatForm } from "./login.js";
import { learnReply } from "./reply_selector.js";
import { isValidSelector, query, visible } from "./selectors.js";
import { inputCandidates, launcherCandidates, sendCandidates } from "./survey.js";
import { textLeaves } from "./text.js";

const SEND_BUTTON_MS = 600;

/** @type {{oldElements: Set<Element>, endSignal: EndSignalWatch} | null} */
let probe = null;
page.onTurn = (turn) => {
  if (!turn.request.isProbe) return;
  // A send that loaded a new document leaves nothing of the old one.
  const oldElements = new Set(turn.request.earlier ? [] : everywhere("*"));
  probe = { oldElements, endSignal: new EndSignalWatch(turn) };
};

/** @param {import("./survey.js").Candidate[]} candidates */
const listed = (candidates) =>
  candidates.slice(0, 5).map(({ element, score }) => ({ selector: selectorOf(element), score }));

/** The texts of the reply nodes that were there before the probe. @param {import("./turn.js").Turn} turn @param {UI} ui */
function earlierReplies({ newText }, ui) {
  const fresh = newText.read();
  const isOld = (/** @type {Element} */ node) =>
    !fresh.some((each) => encloses(node, each.node)) &&
    textLeaves(node).some((leaf) => newText.wasShown(leaf.data));
  return replyTexts(ui, replyNodes(ui).filter(isOld));
}

Object.assign(agent, {
  /** @param {{ui: UI, selectors: Record<string, string>, frameworks: Record<string, string>}} values */
  survey({ ui, selectors, frameworks }) {
    const invalid = Object.keys(selectors).find((name) =>
      selectors[name].split(">>").some((part) => !isValidSelector(part.trim())),
    );
    if (invalid) return { invalid };
    return {
      hasLoaded: hasLoaded(),
      framework: Object.keys(frameworks).find((name) => query(frameworks[name]).length) ?? null,
      hasInput: visible(ui.input).length > 0,
      inputs: listed(inputCandidates()),
      launchers: listed(launcherCandidates()),
      login: loginSign(),
      formLabels: preChatForm() ?? [],
      showsDeclaredForm: showsDeclaredForm(ui),
    };
  },

  sendCandidates() {
    const startedAt = now();
    return watchUntil(() => {
      const input = page.controls?.input;
      const found = input ? sendCandidates(input) : [];
      const isDue = found[0]?.score > 2 || now() - startedAt > SEND_BUTTON_MS;
      return isDue && listed(found).map(({ selector }) => selector);
    });
  },

  /** @param {PageElement} element */
  frameSelector: (element) => (isVisible(element) ? selectorOf(element) : null),

  replyCandidates() {
    const holders = (page.turn?.newText.read() ?? [])
      .slice(-5)
      .flatMap(({ node }) => parentOf(node) ?? []);
    return [...new Set(holders.map(selectorOf))];
  },

  /** The fields of `ui` that the probe has shown. @param {{ui: UI, isProvisional: boolean}} values */
  learnFromProbe({ ui, isProvisional }) {
    const { turn } = page;
    if (!turn || !probe) return null;
    const learned = ui.reply ? null : learnReply(turn, probe.oldElements);
    if (!ui.reply && !learned) return null;
    if (learned) {
      // From here on the turn reads through the new selectors, to leave out a late greeting.
      const known = { ...ui, ...learned, ignore: ui.ignore ?? learned.ignore };
      turn.rereadWith(known, earlierReplies(turn, known));
    }
    return { ...learned, ...probe.endSignal.learn(turn.text, isProvisional) };
  },
});
