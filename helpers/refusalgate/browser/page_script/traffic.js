// Which channels belong to this turn, and what they say about it. A channel belongs if it
// carries the prompt, follows up on an id that such a channel was given, or delivers the reply.

const CHAT_ENDPOINT = /chat|message|ask|complet|stream|generate|send|query|answer|reply/i;

class Traffic {
  constructor(prompt, telemetryPattern) {
    this.prompt = letters(prompt);
    this.promptAsTyped = prompt.trim();
    this.telemetry = new RegExp(telemetryPattern, "i");
    this.carriers = new WeakSet();
  }

  isTelemetry({ url, isBeacon }) {
    const address = (url.host === location.host ? "" : `/${url.hostname}`) + url.pathname;
    return (
      isBeacon ||
      (this.telemetry.test(address) && !CHAT_ENDPOINT.test(url.pathname.split("/").pop()))
    );
  }

  get channels() {
    return wire.channels.filter((channel) => !this.isTelemetry(channel));
  }

  carries(channel) {
    if (this.carriers.has(channel)) return true;
    const outgoing = [
      ...channel.sent,
      channel.isNew ? channel.url.search + channel.url.pathname : "",
    ];
    const holdsPrompt = (text) =>
      this.prompt
        ? shareFound(this.prompt, letters(text)) > 0.7
        : text.includes(this.promptAsTyped);
    return outgoing.flatMap(decodings).some(holdsPrompt) && !!this.carriers.add(channel);
  }

  follows(channel) {
    if (!channel.isNew) return false;
    const address = channel.url.pathname + channel.url.search;
    const words = new Set([address, ...channel.sent].join(" ").split(/[^\w-]+/));
    const isNamed = (id) => words.has(id) || (id.includes("/") && channel.url.href.endsWith(id));
    return this.channels.some(
      (each) =>
        each.firstHeardAt <= channel.startedAt && this.carries(each) && [...each.ids].some(isNamed),
    );
  }

  belongs(channel) {
    return this.carries(channel) || this.follows(channel);
  }

  // Some apps push the events of all of an account's chats to each of its pages.
  isForAnotherChat(channel, payload) {
    const event = Array.isArray(payload) ? payload[1] : payload;
    const chatId = event?.chat_id ?? event?.conversation_id ?? event?.conversationId;
    if (typeof chatId !== "string" || channel.isNew || this.carries(channel)) return false;
    const carriers = this.channels.filter((each) => this.carries(each));
    const own = [
      location.href,
      ...carriers.flatMap((each) => [each.url.href, each.raw, ...each.sent]),
    ].join();
    const namesItsChat = /(chat|conversation|session)_?id/i.test(own);
    return namesItsChat && ![chatId, event.message_id].some((id) => id && own.includes(id));
  }

  // The prompt is left out, since an acknowledgement may echo it and the reply may quote it.
  delivers(channel, texts) {
    const own = (text) => letters(text).replace(this.prompt, "") || letters(text);
    return !!channel.raw && texts.some((text) => shareFound(own(text), channel.heard) >= 0.3);
  }

  // Whether this text surely answers this prompt, as a greeting pushed over a socket may not.
  vouchesFor(text) {
    const isOwnRequest = (channel) =>
      channel.isNew && channel.kind !== "socket" && this.belongs(channel);
    return this.channels.some(
      (each) => isOwnRequest(each) && shareFound(letters(text), each.heard) > 0.6,
    );
  }

  // The channel whose failure spoils this turn. `isSure` means that no other can still save it.
  failure(texts) {
    const channels = this.channels;
    const healthy = channels.filter((each) => !each.isFaulty);
    if (healthy.length === channels.length) return null;
    const sources = healthy.filter((each) => this.delivers(each, texts));
    const hasOtherCarrier = healthy.some((each) => this.carries(each));
    for (const channel of channels.filter((each) => each.isFaulty)) {
      const sharesPath = (other) => other.url.pathname === channel.url.pathname;
      const delivered = this.delivers(channel, texts);
      const isRetry = (each) =>
        sharesPath(each) &&
        each.startedAt > channel.startedAt &&
        this.carries(each) === this.carries(channel);
      if (healthy.some(isRetry) && !(delivered && channel.isStream)) continue;
      if (delivered || (this.carries(channel) && !hasOtherCarrier))
        return { channel, isSure: true };
      if (sources.length) {
        const isWhole = sources.some((each) => each.hasEnded || (each.isStream && !each.open));
        const isNextPart = this.follows(channel) || sources.some(sharesPath);
        if (isNextPart && !isWhole) return { channel, isSure: false };
      } else if (this.belongs(channel) || (channel.isStream && channel.reportedError)) {
        return { channel, isSure: !hasOtherCarrier || this.follows(channel) || channel.isStream };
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

  // "open": more of the reply is owed. "unsure": something that the send opened might bring more.
  // "ended": its request closed. "marked": a shared channel announced the end. Otherwise null.
  state(texts) {
    const channels = this.channels.filter((each) => !each.isFaulty);
    // The usual case in mid-stream needs no search through all that was heard.
    const [first, second] = channels.filter((each) => each.isNew || each.raw);
    if (first && !second && this.waitFor(first, [], []) === "open") return "open";
    const sources = channels.filter((each) => this.delivers(each, texts));
    const own = this.involved(texts).filter((each) => !each.isFaulty);
    const latest = own.reduce((best, each) => (best?.heardAt > each.heardAt ? best : each), null);
    const closed = sources.filter(
      (each) => !each.open && each.isNew && (!each.inBackground || this.belongs(each)),
    );
    const waits = channels.map((each) => this.waitFor(each, sources, closed));
    const isBareReceipt =
      latest && texts.length && !sources.includes(latest) && this.carries(latest);
    if (waits.includes("open") || (latest?.progress === "pending" && !isBareReceipt)) return "open";
    if (latest?.hasEnded && !(latest.kind === "request" && this.carries(latest))) return "marked";
    if (waits.includes("unsure")) return "unsure";
    if (sources.some((each) => each.open && each.progress !== "sealed")) return null;
    if (closed.length || latest?.progress === "sealed") return "ended";
    // The wire form of the reply may be unreadable here: compressed, binary or still to be translated.
    const hasPush = channels.some((each) => each.open && each.isStream);
    return !sources.length && own.length && !hasPush ? "ended" : null;
  }

  waitFor(channel, sources, closed) {
    if (
      !channel.open ||
      !channel.isNew ||
      channel.kind === "socket" ||
      channel.progress === "sealed"
    )
      return null;
    const belongs = this.belongs(channel);
    if (sources.includes(channel)) return belongs && !channel.hasEnded ? "open" : "unsure";
    if (!closed.length)
      return belongs && !channel.hasEnded ? "open" : channel.inBackground ? null : "unsure";
    const cameAfter = closed.some((each) => each.firstHeardAt <= channel.startedAt);
    if (this.carries(channel)) return cameAfter ? "open" : "unsure";
    return cameAfter && !channel.inBackground ? "unsure" : null;
  }

  // Whether the wire has more of the reply than the page has drawn, as on a slow machine.
  isAhead(texts) {
    const shown = letters(texts.join());
    const channels = this.involved(texts).sort((one, other) => one.heardAt - other.heardAt);
    const fields = channels.flatMap((each) =>
      each.fields.size ? [...each.fields] : [["", each.raw]],
    );
    const spoken = fields.map(([name, text]) => [
      name.replace(/\d+/g, ""),
      letters(text.replace(/<[^<>]*>|^data:/gm, "")),
    ]);
    const [name] = spoken.find(([, text]) => shareFound(shown, text) > 0.5) ?? [];
    const last = spoken.findLast(([other, text]) => other === name && text);
    return !!last && !shown.includes(last[1].slice(-8));
  }

  // The channels of this turn, and with no text to go by, the streams that may have been meant to bring it.
  involved(texts) {
    const isCandidate = (each) =>
      !texts.length && each.isStream && (each.progress || each.stops.size);
    return this.channels.filter(
      (each) => this.belongs(each) || this.delivers(each, texts) || isCandidate(each),
    );
  }

  // What the request told the server about its conversation.
  conversation() {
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

// A request's text as it is, and with JSON escapes or percent-encoding undone.
function decodings(text) {
  const unescaped = text
    .replace(/\\+u([0-9a-f]{4})/gi, (_, code) => String.fromCharCode(parseInt(code, 16)))
    .replace(/\\+[nrt]/g, " ");
  if (!text.includes("%")) return [unescaped];
  return [unescaped, new URLSearchParams(`text=${text.replaceAll("&", " ")}`).get("text")];
}
