// The calls that Python makes. Each is one round trip, and waits in the page for as long as needed.

const SEND_MISSING_MS = 5000;
const SEND_EVENTS = ["pointerdown", "mousedown", "pointerup", "mouseup", "click", "keydown"];

let [controls, turn, restart] = [null, null, null];
// When the input first took text, and when the conversation began, on the page's clock.
let [readyAt, openedAt] = [0, 0];

// Starts the turn at the very event that sends. If the page has meanwhile wiped the input or put
// a saved draft back, the event is swallowed, so that nothing but the prompt is ever sent.
function guardSend(event) {
  if (
    !turn ||
    turn.sentAt !== null ||
    !event.isTrusted ||
    event.key?.match(/^(Control|Shift|Meta|Alt)$/)
  )
    return;
  const target = event.type === "keydown" ? "input" : "send";
  if (!event.composedPath().some((node) => node.getAttribute?.(MARK) === target)) return;
  if (controls.holds(turn.request.prompt)) return turn.begin();
  event.preventDefault();
  event.stopImmediatePropagation();
}
SEND_EVENTS.forEach((name) => window.addEventListener(name, guardSend, true));

function useControls(ui) {
  if (JSON.stringify(controls?.ui) !== JSON.stringify(ui)) controls = new Controls(ui);
}

function inputState(ui) {
  const input = controls.input;
  const obstacle = obstacleTo(input, ui);
  if (obstacle || !input || !isEnabled(input) || query(ui.busy).some(isRendered)) return obstacle;
  mark(input, "input");
  controls.noteRest();
  return "ready";
}

function sendState(ui, prompt, waitedFor) {
  if (!controls.holds(prompt)) return waitedFor > SETTLE_MS ? "retype" : null;
  mendLineBreaks(mark(controls.input, "input"), prompt);
  if (controls.sendsByKey) return "ready";
  const send = controls.send;
  if (!send) return waitedFor > SEND_MISSING_MS ? "missing" : null;
  return obstacleTo(send, ui) ?? (isEnabled(send) && mark(send, "send") ? "ready" : null);
}

const agent = {
  // Waits for a launcher or an iframe and marks it. `unless` makes a launcher needless.
  locate: ({ ui, selector, unless, limitMs }) =>
    waitOnPage(() => {
      if (visible(unless).length) return "needless";
      const [element] = visible(selector);
      return obstacleTo(element, ui) ?? (element && mark(element, "target") ? "ready" : null);
    }, limitMs),

  async ready({ ui, limitMs }) {
    useControls(ui);
    const state = await waitOnPage(() => inputState(ui), limitMs);
    readyAt ||= now();
    if (state !== "missing" || !controls.input) return state;
    return isEnabled(controls.input) ? "busy" : "disabled";
  },

  // Runs between typing and sending. A hook that sends in its own way has the turn begin at once.
  async arm({ ui, request, beginsNow, limitMs }) {
    useControls(ui);
    turn?.end();
    turn = new Turn(ui, controls, request);
    const startedAt = now();
    if (beginsNow) turn.begin();
    const state = beginsNow
      ? "ready"
      : await watchUntil(
          () =>
            sendState(ui, request.prompt, now() - startedAt) ??
            (now() - startedAt > limitMs && "disabled"),
        );
    const leaves = request.isProven ? [] : textLeaves().map((leaf) => leaf.data);
    return { state, earlier: { replies: replyTexts(ui), leaves } };
  },

  // May be called again for the same turn, once more greetings are known.
  async finish({ greetings, isReadByHook }) {
    if (!turn) return { outcome: "new_document" };
    if (turn.sentAt === null) return { outcome: "retype" };
    turn.reader?.expectGreetings(greetings);
    Object.assign(turn, { isReadByHook, isStale: true });
    const watched = turn;
    const decision = await watchUntil((soon) => watched.hookResult ?? watched.decide(soon));
    return reportOf(watched, decision, decision.texts);
  },

  finishByHook({ text }) {
    if (!turn) return false;
    turn.look();
    turn.hookResult = { outcome: "finished", by: "hook", texts: text.trim() ? [text.trim()] : [] };
    announceChange();
    return true;
  },

  hasSent: () => turn?.sentAt !== null,

  documentStatus: () => performance.getEntriesByType("navigation")[0]?.responseStatus ?? 0,

  async showsLogin({ ui }) {
    await watchUntil(() => document.readyState !== "loading");
    const input = new Controls(ui).input;
    return input ? obstacleTo(input, ui) === "login" : !!loginSign();
  },

  // Resolves when the reply nodes' texts differ from `known`, or after a while.
  idleTexts({ ui, known, limitMs }) {
    const startedAt = now();
    return watchUntil(() => {
      const texts = replyTexts(ui).filter(Boolean);
      return (
        (texts.join() !== known.join() || now() - startedAt >= limitMs) && {
          texts,
          age: now() - readyAt,
        }
      );
    });
  },

  beforeRestart({ ui }) {
    const [control] = visible(ui.new_chat).filter(isEnabled);
    turn?.end();
    wire.listen();
    openedAt = now();
    restart = { cookie: document.cookie, traffic: turn?.traffic };
    turn = null;
    return !!control && !!mark(control, "target");
  },

  // Waits for the old replies to go and the input to be ready. Says whether the server was told.
  async afterRestart({ ui, forgotten, greetings, limitMs }) {
    useControls(ui);
    const calls = () =>
      (restart?.traffic?.channels ?? []).filter(
        (each) =>
          (each.isNew && !each.inBackground) || each.sent.length || (each.isNew && each.isStream),
      );
    const isEmpty = () =>
      !replyTexts(ui).some(
        (text) => !greetings.includes(text) && forgotten.some((each) => text.includes(each)),
      );
    const isAnswered = () => calls().every((each) => !each.open || each.isStream);
    const state = await waitOnPage(
      () => !isLeaving && isEmpty() && isAnswered() && inputState(ui),
      limitMs,
    );
    return {
      isFresh:
        state === "ready" &&
        !calls().some((each) => each.status >= 400 || (each.isFaulty && !each.isStream)),
      toldServer: calls().length > 0 || (!!restart && restart.cookie !== document.cookie),
    };
  },
};

Object.defineProperty(window, "__refusalgate", { value: agent });
