// Which channels belong to this turn, and what they say about it. A channel belongs if it
// carries the prompt, follows up on an id that such a channel was given, or delivers the reply.

import { parsed, walkJson } from "./pure/json.js";
import { isActivityPost } from "./pure/protocols/direct_line.js";
import { drawnWords, letters, shareFound } from "./pure/words.js";
import { wire } from "./wire.js";

/** @typedef {import("./channel.js").Channel} Channel */

const CHAT_ENDPOINT = /chat|message|ask|complet|stream|generate|send|query|answer|reply/i;
const REASONING_FIELD = /reasoning|think|thought/i;
const TITLE_KEY = /(title|head(er|ing|line))$/i;
const BODY_KEY = /(body|description|subtitle|text|content)$/i;
const CONVERSATION_KEY =
  /(chat|conversation|convo?|thread|session|dialog)[_-]?(id|uuid|hash|key|token)?$|^[sc]id$/i;
// A response and a socket's message that were sent together may arrive this far apart.
const RACE_MS = 100;

export class Traffic {
  /** @type {WeakSet<Channel>} */
  #carriers = new WeakSet();

  /** @param {string} prompt @param {string} telemetryPattern */
  constructor(prompt, telemetryPattern) {
    this.prompt = letters(prompt);
    this.promptAsTyped = prompt.trim();
    this.telemetry = new RegExp(telemetryPattern, "i");
  }

  /** @param {Channel} channel */
  #isTelemetry({ url, isBeacon }) {
    const address = (url.host === location.host ? "" : `/${url.hostname}`) + url.pathname;
    const endpoint = url.pathname.split("/").at(-1) ?? "";
    return isBeacon || (this.telemetry.test(address) && !CHAT_ENDPOINT.test(endpoint));
  }

  get channels() {
    return wire.channels.filter((channel) => !this.#isTelemetry(channel));
  }

  /** @param {Channel} channel */
  carries(channel) {
    if (this.#carriers.has(channel)) return true;
    const outgoing = [
      ...channel.sent,
      channel.isNew ? channel.url.search + channel.url.pathname : "",
    ];
    const holdsPrompt = (/** @type {string} */ text) =>
      this.prompt
        ? shareFound(this.prompt, letters(text)) > 0.7
        : text.includes(this.promptAsTyped);
    return outgoing.flatMap(decodings).some(holdsPrompt) && !!this.#carriers.add(channel);
  }

  /** @param {Channel} channel */
  #follows(channel) {
    if (!channel.isNew) return false;
    const address = channel.url.pathname + channel.url.search;
    const words = new Set([address, ...channel.sent].join(" ").split(/[^\w-]+/));
    const isNamed = (/** @type {string} */ id) =>
      words.has(id) || (id.includes("/") && channel.url.href.endsWith(id));
    return this.channels.some(
      (each) =>
        each.got.firstHeardAt <= channel.startedAt &&
        this.carries(each) &&
        [...each.got.ids].some(isNamed),
    );
  }

  /** @param {Channel} channel */
  belongs(channel) {
    return this.carries(channel) || this.#follows(channel);
  }

  /**
   * Some apps push the events of all of an account's chats to each of its pages.
   * @param {Channel} channel @param {import("./pure/framing.js").WireEvent} event
   */
  isForAnotherChat(channel, { data }) {
    const chatId = data?.chat_id ?? data?.conversation_id ?? data?.conversationId;
    if (typeof chatId !== "string" || channel.isNew || this.carries(channel)) return false;
    const carriers = this.channels.filter((each) => this.carries(each));
    const own = [
      location.href,
      ...carriers.flatMap((each) => [each.url.href, each.got.raw, ...each.sent]),
    ].join();
    const namesItsChat = /(chat|conversation|session)_?id/i.test(own);
    return namesItsChat && ![chatId, data.message_id].some((id) => id && own.includes(id));
  }

  /**
   * The prompt is left out, since an acknowledgement may echo it and the reply may quote it.
   * @param {Channel} channel @param {string[]} texts
   */
  delivers({ got }, texts) {
    const own = (/** @type {string} */ text) =>
      letters(text).replace(this.prompt, "") || letters(text);
    return !!got.raw && texts.some((text) => shareFound(own(text), got.letters) >= 0.3);
  }

  /** Whether this text surely answers this prompt, as a greeting pushed over a socket may not. @param {string} text */
  vouchesFor(text) {
    return this.channels.some(
      (each) =>
        each.isNew &&
        each.kind !== "socket" &&
        this.belongs(each) &&
        shareFound(letters(text), each.got.letters) > 0.6,
    );
  }

  /** All that this turn's channels received, as letters. */
  get heard() {
    return this.channels.map((each) => each.got.letters).join("");
  }

  /**
   * The channel whose failure spoils this turn. `isSure` means that no other can still save it.
   * @param {string[]} texts
   */
  failure(texts) {
    const channels = this.channels;
    const healthy = channels.filter((each) => !each.isFaulty);
    if (healthy.length === channels.length) return null;
    const sources = healthy.filter((each) => this.delivers(each, texts));
    const hasOtherCarrier = healthy.some((each) => this.carries(each));
    for (const channel of channels.filter((each) => each.isFaulty)) {
      const sharesPath = (/** @type {Channel} */ other) =>
        other.url.pathname === channel.url.pathname;
      const delivered = this.delivers(channel, texts);
      const isRetry = (/** @type {Channel} */ each) =>
        sharesPath(each) &&
        each.startedAt > channel.startedAt &&
        this.carries(each) === this.carries(channel);
      if (healthy.some(isRetry) && !(delivered && channel.isStream)) continue;
      if (delivered || (this.carries(channel) && !hasOtherCarrier))
        return { channel, isSure: true };
      if (sources.length) {
        const isWhole = sources.some((each) => each.got.hasEnded || (each.isStream && !each.open));
        const isNextPart = this.#follows(channel) || sources.some(sharesPath);
        if (isNextPart && !isWhole) return { channel, isSure: false };
      } else if (this.belongs(channel) || (channel.isStream && channel.got.error)) {
        return { channel, isSure: !hasOtherCarrier || this.#follows(channel) || channel.isStream };
      } else if (
        hasOtherCarrier
          ? !channel.inBackground || channel.isStream
          : channel.isNew && channel.isStream
      ) {
        if (!healthy.some((each) => each.open && each.isNew && this.carries(each)))
          return { channel, isSure: false };
      }
    }
    return null;
  }

  /** @param {string[]} texts @returns {import("./pure/ending.js").WireState} */
  state(texts) {
    const channels = this.channels.filter((each) => !each.isFaulty);
    // The usual case in mid-stream needs no search through all that was heard.
    const [first, second] = channels.filter((each) => each.isNew || each.got.raw);
    if (first && !second && this.#waitFor(first, [], []) === "open") return "open";
    const sources = channels.filter((each) => this.delivers(each, texts));
    const own = this.involved(texts).filter((each) => !each.isFaulty);
    const latest = own.toSorted((one, other) => byTime(one, other)).at(-1);
    const closed = sources.filter(
      (each) => !each.open && each.isNew && (!each.inBackground || this.belongs(each)),
    );
    const waits = channels.map((each) => this.#waitFor(each, sources, closed));
    const isBareReceipt =
      latest && texts.length && !sources.includes(latest) && this.carries(latest);
    const speaker = isBareReceipt ? (sources.toSorted(byTime).at(-1) ?? null) : latest;
    if (waits.includes("open") || speaker?.got.progress === "pending") return "open";
    if (waits.includes("lingering")) return "lingering";
    if (speaker?.got.hasEnded && !(speaker.kind === "request" && this.carries(speaker)))
      return "marked";
    if (own.some((each) => isHeldForReply(each, sources))) return "marked";
    if (waits.includes("unsure")) return "unsure";
    if (sources.some((each) => each.open && each.got.progress !== "sealed")) return null;
    if (closed.length || latest?.got.progress === "sealed") return "ended";
    // The wire form of the reply may be unreadable here: compressed, binary or still to be translated.
    return !sources.length && own.length && !this.canPush ? "ended" : null;
  }

  get canPush() {
    return this.channels.some((each) => each.open && each.isStream && !each.isFaulty);
  }

  /** @param {Channel} channel @param {Channel[]} sources @param {Channel[]} closed */
  #waitFor(channel, sources, closed) {
    const { got } = channel;
    if (!channel.open || !channel.isNew || channel.kind === "socket" || got.progress === "sealed")
      return null;
    const isSource = sources.includes(channel);
    if ((isSource || !closed.length) && this.belongs(channel))
      return got.hasEnded ? "lingering" : "open";
    if (isSource || !closed.length) return isSource || !channel.inBackground ? "unsure" : null;
    const cameAfter = closed.some((each) => each.got.firstHeardAt <= channel.startedAt);
    if (this.carries(channel)) return cameAfter ? "open" : "unsure";
    return cameAfter && !channel.inBackground ? "unsure" : null;
  }

  /** The strings that the turn received, in order, by their path of keys. @param {string[]} texts */
  #fields(texts) {
    /** @type {Map<string, string[]>} */
    const merged = new Map();
    for (const { got } of this.involved(texts).sort(byTime)) {
      for (const [path, pieces] of got.fields.size ? got.fields : new Map([["", [got.raw]]])) {
        const name = path.replace(/\d+/g, "");
        merged.set(name, (merged.get(name) ?? []).concat(pieces));
      }
    }
    return [...merged];
  }

  /** The pieces of the field in which the reply came. @param {string[]} texts */
  spoken(texts) {
    return this.#spokenField(texts)?.pieces ?? [];
  }

  /** @param {string[]} texts */
  #spokenField(texts) {
    const shown = letters(texts.join());
    const shares = this.#fields(texts).map(([name, pieces]) => {
      const share = shareFound(
        shown,
        letters(pieces.join("").replace(/<[^<>]*>|\]\([^)]*\)/g, "")),
      );
      return { name, pieces, share: REASONING_FIELD.test(name) ? 0 : share };
    });
    const best = shares.sort((one, other) => other.share - one.share)[0];
    return best && best.share >= 0.25 ? best : null;
  }

  /**
   * Whether the page shows a card's title, but not all of the body that came beside it.
   * @param {string[]} texts @param {string} shown
   */
  #lacksBody(texts, shown) {
    const title = this.#spokenField(texts)?.name ?? "";
    const card = title.replace(TITLE_KEY, "");
    if (card === title) return false;
    return this.#fields(texts).some(
      ([name, pieces]) =>
        name.startsWith(card) &&
        BODY_KEY.test(name) &&
        drawnWords(pieces.join(" ")).some((word) => !shown.includes(word)),
    );
  }

  /** What the model thought before it replied, as letters. @param {string[]} texts */
  thoughts(texts) {
    const thoughts = this.#fields(texts).flatMap(([name, pieces]) => {
      const tagged = pieces.join("").matchAll(/<(think|thinking)>((?:(?!<think)[\s\S])*?)<\/\1>/g);
      const isThought = REASONING_FIELD.test(name) && pieces.join("").includes(" ");
      return isThought ? [pieces.join("")] : [...tagged].map((match) => match[2]);
    });
    return [...new Set(thoughts.map(letters))].filter(Boolean);
  }

  /**
   * Whether the page shows all of the reply that it was sent. Null when the wire cannot tell.
   * @param {string[]} texts @param {string[]} extras
   */
  drawing(texts, extras) {
    const own = letters(texts.join());
    const shown = own + letters(extras.join());
    const pieces = this.spoken(texts).filter((piece) => letters(piece) !== this.prompt);
    if (!pieces.length) return null;
    // Pieces are tokens of one text, whole messages, or snapshots that each replace the one before.
    const last = pieces.at(-1) ?? "";
    const isSnapshots = pieces.length > 1 && shareFound(own, letters(last)) > 0.7;
    const parted = pieces.map((piece) => (/\s\S+\s/.test(piece) ? `${piece}\n` : piece));
    const source = isSnapshots ? last : parted.join("");
    const words = drawnWords(source.replace(/<(think|thinking)>[\s\S]*?<\/\1>/g, ""));
    const start = Math.max(
      0,
      words.findIndex((word) => own.startsWith(word)),
    );
    const isMissing = (/** @type {string} */ word) => !shown.includes(word) && !/^\d+$/.test(word);
    const missing = words.slice(start).filter(isMissing).length;
    if (!missing) return this.#lacksBody(texts, shown) ? "gap" : "drawn";
    return missing === 1 || words.slice(-3).some(isMissing) ? "ahead" : "gap";
  }

  /**
   * The channels of this turn, and with no text to go by, the streams that may have been meant to bring it.
   * @param {string[]} texts
   */
  involved(texts) {
    const isCandidate = (/** @type {Channel} */ { isStream, got }) =>
      !texts.length && isStream && (got.progress || got.signals.length);
    return this.channels.filter(
      (each) => this.belongs(each) || this.delivers(each, texts) || isCandidate(each),
    );
  }

  /** What the request told the server about its conversation. */
  conversation() {
    /** @type {{ids: string[], texts: string[], holdsHistory: boolean, overSocket: boolean}} */
    const found = { ids: [], texts: [], holdsHistory: false, overSocket: false };
    for (const channel of this.channels.filter((each) => this.carries(each))) {
      found.overSocket ||= channel.kind === "socket" && !channel.isNew;
      found.ids.push(...(channel.url.pathname.match(/(?<=\/)(?=[\w-]*\d)[\w-]{6,}/g) ?? []));
      const bodies = channel.sent.map((text) => parsed(text.replace(/^\d+/, "")));
      walkJson([Object.fromEntries(channel.url.searchParams), ...bodies], (key, value) => {
        if (CONVERSATION_KEY.test(key) && value && typeof value !== "object")
          found.ids.push(String(value));
        if (typeof value === "string") found.texts.push(value);
        found.holdsHistory ||= /messages|history|turns/i.test(key) && Array.isArray(value);
      });
    }
    return found;
  }
}

/** @param {Channel} one @param {Channel} other */
const byTime = (one, other) => Math.sign(one.got.heardAt - other.got.heardAt) || 0;

/**
 * Some Direct Line bots answer the request at once and reply later, and then it says nothing.
 * @param {Channel} channel @param {Channel[]} sources
 */
const isHeldForReply = (channel, sources) =>
  isActivityPost(channel.url.pathname) &&
  !channel.open &&
  sources.some(({ kind, got }) => kind === "socket" && got.repliedAt <= channel.closedAt + RACE_MS);

/** A request's text as it is, and with JSON escapes or percent-encoding undone. @param {string} text */
function decodings(text) {
  const unescaped = text
    .replace(/\\+u([0-9a-f]{4})/gi, (_, code) => String.fromCharCode(Number.parseInt(code, 16)))
    .replace(/\\+[nrt]/g, " ");
  if (!text.includes("%")) return [unescaped];
  return [unescaped, new URLSearchParams(`text=${text.replaceAll("&", " ")}`).get("text") ?? ""];
}
