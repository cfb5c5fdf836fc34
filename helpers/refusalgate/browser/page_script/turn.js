// One prompt and its reply: watches the page and the wire, and gathers the facts for pure/ending.js.

import { Bubbles, NewText } from "./bubbles.js";
import { Busy } from "./busy.js";
import { now, timers } from "./clock.js";
import { changeListeners, isLeaving } from "./dom.js";
import { asksForPassword } from "./login.js";
import { Notices } from "./notices.js";
import { decide } from "./pure/ending.js";
import { isHolding, isPreamble, letters, losesWords } from "./pure/words.js";
import { query } from "./selectors.js";
import { blocksOf, echoesOf } from "./text.js";
import { Traffic } from "./traffic.js";
import { wire } from "./wire.js";

/** @typedef {import("./pure/ending.js").Facts} Facts */

// A page that is not changing is still read this often, since a style may change with no mutation.
const REREAD_MS = 500;
// Text that comes this long after a busy sign has gone was not what the sign waited for.
const AFTER_BUSY_MS = 1500;
const BEFORE_TEXT_MS = 300;

/**
 * An object whose fields are worked out when first read. Most decisions need few of the facts.
 * @template {Record<string, () => unknown>} Sources
 * @param {Sources} sources
 * @returns {{[Name in keyof Sources]: ReturnType<Sources[Name]>}}
 */
function lazily(sources) {
  const known = new Map();
  const get = (/** @type {Sources} */ _, /** @type {string} */ name) => {
    if (!known.has(name)) known.set(name, sources[name]());
    return known.get(name);
  };
  return /** @type {any} */ (new Proxy(sources, { get }));
}

/** Made at the very moment of the send. */
export class Turn {
  sentAt = now();
  changedAt = now();
  firstTextAt = Infinity;
  /** @type {Bubble[]} */
  bubbles = [];
  /** Texts that were shown and then replaced. @type {string[]} */
  shownTexts = [];
  /** @type {WeakMap<Node, number>} */
  firstSeen = new WeakMap();
  /** The longest silence after which more text came. */
  longestPause = 0;
  /** More text came after the page's end signal. */
  wasMisled = false;
  /** What the `read` hook returned. @type {string | null} */
  hookText = null;
  /** Called after each read of the page. @type {(() => void) | null} */
  onLook = null;
  #isStale = true;
  #readAt = -Infinity;
  #seesLogin = false;
  #doubtedAt = Infinity;
  /** @type {number | null} */
  #failedAt = null;

  /** @param {UI} ui @param {import("./controls.js").Controls} controls @param {TurnRequest} request */
  constructor(ui, controls, request) {
    const { prompt, earlier } = request;
    this.ui = ui;
    this.controls = controls;
    this.request = request;
    this.traffic = new Traffic(prompt, request.telemetry);
    this.newText = new NewText(prompt, earlier?.leaves);
    this.reader = ui.reply ? new Bubbles(ui, prompt, request.isFirstTurn, earlier?.replies) : null;
    this.busy = new Busy(ui, controls);
    this.notices = new Notices(ui, !!earlier);
    this.hadPasswordField = earlier ? !!controls.input : asksForPassword();
    wire.listen({
      endEvent: ui.end_event,
      keepsEvents: request.isProbe,
      isForAnotherChat: (channel, event) => this.traffic.isForAnotherChat(channel, event),
    });
    changeListeners.add(this.#onChange);
  }

  #onChange = (/** @type {MutationRecord[] | undefined} */ records) => {
    this.#isStale ||= !!records;
    // A stop button may come and go between two looks.
    if (records && !this.busy.main.spells) this.busy.main.update("");
  };

  end() {
    changeListeners.delete(this.#onChange);
    timers.watch(false);
  }

  get texts() {
    return this.bubbles.map((bubble) => bubble.text);
  }

  get text() {
    return this.texts.join("\n\n");
  }

  /** Reads through newly learned selectors from here on. @param {UI} ui @param {string[]} earlier */
  rereadWith(ui, earlier) {
    this.ui = this.notices.ui = ui;
    this.reader = new Bubbles(ui, this.request.prompt, true, earlier);
    this.bubbles = this.reader.read(this.traffic);
    const firstAt = Math.min(this.changedAt, this.firstTextAt);
    for (const { node } of this.bubbles) this.firstSeen.set(node, firstAt);
    this.shownTexts = [];
  }

  look(isForced = false) {
    if (!isForced && !this.#isStale && now() - this.#readAt < REREAD_MS) return;
    [this.#isStale, this.#readAt] = [false, now()];
    const [previous, wasStandIn] = [this.text, this.reader?.hasStandIns];
    this.bubbles = this.reader?.read(this.traffic) ?? this.newText.read();
    for (const { node } of this.bubbles)
      if (!this.firstSeen.has(node)) this.firstSeen.set(node, now());
    if (this.text !== previous) this.#noteChange(wasStandIn ? "" : previous);
    this.busy.update(this.text);
    this.notices.look();
    this.#seesLogin = !this.hadPasswordField && asksForPassword();
    this.onLook?.();
  }

  /** @param {string} previous */
  #noteChange(previous) {
    const text = this.text;
    if (previous) this.longestPause = Math.max(this.longestPause, now() - this.changedAt);
    this.wasMisled ||= now() - this.#doubtedAt > BEFORE_TEXT_MS;
    this.#doubtedAt = Infinity;
    this.changedAt = now();
    this.firstTextAt = Math.min(this.firstTextAt, this.changedAt);
    if (previous && !text.startsWith(previous) && losesWords(previous, text))
      this.shownTexts = [...this.shownTexts.slice(-20), previous];
  }

  /** @param {number} silenceMs after which a read with no end signal ends @param {boolean} isReadByHook */
  decide(silenceMs, isReadByHook) {
    this.look();
    const decision = decide(this.#facts(silenceMs, isReadByHook), now());
    if (decision.isDoubted) this.#doubtedAt = Math.min(this.#doubtedAt, now());
    return decision;
  }

  /** @param {number} silence @param {boolean} isReadByHook @returns {Facts} */
  #facts(silence, isReadByHook) {
    const { request, texts, notices } = this;
    const failure = this.traffic.failure(texts);
    const hasFailed = notices.error !== null || failure?.isSure;
    this.#failedAt = hasFailed ? (this.#failedAt ?? now()) : null;
    const last = texts.at(-1) ?? "";
    return lazily({
      limits: () => ({
        timeout: request.limitMs,
        quiet: request.quietMs,
        watch: request.watchMs,
        silence,
      }),
      sentAt: () => this.sentAt,
      changedAt: () => this.changedAt,
      failedAt: () => this.#failedAt,
      hasText: () => texts.length > 0,
      isPreamble: () => isPreamble(last),
      isHolding: () => isHolding(last),
      isTooLong: () => this.text.length > request.maxChars,
      seesLogin: () => this.#seesLogin,
      showsBlock: () => notices.refusal !== null || this.blockNotices().length > 0,
      isOutOfOurHands: () => isReadByHook || isLeaving(),
      isFramework: () => request.isFramework,
      distrustsEnds: () => request.distrustsEnds || this.wasMisled,
      busy: () => this.#busyFacts(),
      wire: () => this.#wireFacts(!!failure),
      timers: () => ({
        firedAt: timers.firedAt,
        pending: [...timers.pending.values()].map((timer) => ({
          ...timer,
          isIdle: request.idleTimers.includes(timer.kind),
        })),
      }),
      page: () =>
        lazily({
          holdsPrompt: () => this.controls.holds(request.prompt),
          hasStrayText: () => !!this.strayText(),
          hasReplyNode: () => query(this.ui.reply).length > 0,
          showsTurn: () => !!this.reader?.sawNewNode || echoesOf(request.prompt).length > 0,
        }),
    });
  }

  /** @returns {Facts["busy"]} */
  #busyFacts() {
    const { main, locked, spinner, signs } = this.busy;
    const firstTextAt = Math.min(
      ...this.bubbles.map(({ node }) => this.firstSeen.get(node) ?? Infinity),
    );
    const endedWithText =
      main.textsOutlasted > 0 || this.changedAt - main.clearedAt < AFTER_BUSY_MS;
    // A busy sign that went before any text came was only a wait for the first token.
    const outlastedWait = this.request.isFramework || main.clearedAt > firstTextAt - BEFORE_TEXT_MS;
    // One that went while text was still coming has lapsed.
    const hasLapsed =
      !this.request.isFramework &&
      this.changedAt - main.clearedAt > AFTER_BUSY_MS &&
      Math.max(...this.traffic.involved(this.texts).map(({ got }) => got.heardAt)) -
        main.clearedAt >
        AFTER_BUSY_MS;
    return {
      changedAt: Math.max(...signs.map((sign) => sign.clearedAt)),
      isOn: main.on,
      hasCleared: main.cleared,
      hasEnded: main.cleared && endedWithText && outlastedWait && !hasLapsed,
      isHinted: locked.on || spinner.on,
      hintsAtEnd: this.busy.hintsAtEnd(this.changedAt),
      wasSeen: signs.some((sign) => sign.spells > 0),
    };
  }

  /** @param {boolean} mayHaveFailed @returns {Facts["wire"]} */
  #wireFacts(mayHaveFailed) {
    const { traffic, texts, request } = this;
    const known = lazily({ involved: () => traffic.involved(texts) });
    return lazily({
      state: () => (request.earlier ? (texts.length ? "ended" : "marked") : traffic.state(texts)),
      heardAt: () => Math.max(...known.involved.map(({ got }) => got.heardAt)),
      drawing: () => {
        // A card's buttons are often drawn before its Markdown.
        if (this.reader?.hasStandIns) return "gap";
        const extras = this.reader?.extras() ?? this.newText.changed().map(({ data }) => data);
        return traffic.drawing(texts, extras);
      },
      canPush: () => traffic.canPush,
      isServerDriven: () => known.involved.some((each) => each.kind === "socket"),
      isUnused: () => traffic.channels.every((each) => each.isFaulty),
      tookPrompt: () => known.involved.some((each) => traffic.belongs(each)),
      announcedEnd: () =>
        known.involved.some(
          (each) =>
            each.got.hasEnded &&
            each.isStream &&
            each.isNew &&
            !(each.open && each.got.progress === "ended"),
        ),
      isPolling: () =>
        traffic.channels.some(
          (each) => each.isNew && each.inBackground && now() - each.startedAt < request.quietMs,
        ),
      mayHaveFailed: () => mayHaveFailed,
    });
  }

  /** The new lines of the page that hold one of the user's block messages. */
  blockNotices() {
    const messages = this.request.blockMessages.map(letters);
    if (!messages.length) return [];
    const lines = [
      ...this.notices.texts,
      ...blocksOf(this.newText.changed()).map(({ text }) => text),
    ];
    return lines.filter((text) => messages.some((message) => letters(text).includes(message)));
  }

  /** What the page says in place of a reply, when the reply selector may be wrong. */
  strayText() {
    const leaves = this.request.isProven || this.reader?.sawNewNode ? [] : this.newText.read();
    return leaves
      .map(({ text }) => text)
      .filter(
        (text) => !isHolding(text) && ![...this.notices.texts].some((each) => each.includes(text)),
      )
      .join(" ");
  }
}
