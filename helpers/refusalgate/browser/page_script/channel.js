// One request or socket: what went out on it during this turn, and what came back.

const KEPT_CHARS = 1_000_000;
const STOP_KEY = /^(finish_?reason|stop_?reason|block_?reason)$/i;
const TEXT_KEY = /^(text|content|delta|token|chunk|output|answer|reply|response|message)$/i;
const KIND_KEY = /^(type|event|kind|msg|status|state)$/;
// Keys that only wrap an event. An `error` under any other key, such as a tool's, is not the turn's.
const WRAPPER_KEY = /^(\d+|data|payload|body|message|response|choices|detail)$/;
const CONVERSATION_KEY =
  /(chat|conversation|convo?|thread|session|dialog)[_-]?(id|uuid|hash|key|token)?$|^[sc]id$/i;
const END_FLAG = /^(is_?)?(done|finished|final|complete|completed|last|end)$/i;
const END_WORD = "done|end|ended|eos|eof|stop|finish|finished|complete|completed|final";
const END_EVENT = new RegExp(
  `^(?:(?:stream|task|response|run|turn|chat|reply|answer|process|generation|workflow)[._:-]?)?(?:${END_WORD})$`,
  "i",
);
const PENDING_EVENT = /^(pending|queued|running|in[_-]progress|streaming|processing|generating)$/i;
const ERROR_EVENT = /^(?:(?:stream|response|run|chat)[._:-])?(error|failed|failure)$/i;
// Each of these formats closes a whole reply with a stop reason or an end event.
const PROVIDER_EVENT = /^(content_block_delta|response\.output_text\.delta|text-delta)$/;

function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

// Calls visit(key, value, path, holder) for every plain value in a JSON document.
function walkJson(holder, visit, path = []) {
  if (!holder || typeof holder !== "object" || path.length > 8) return;
  for (const [key, value] of Object.entries(holder)) {
    visit(key, value, path, holder);
    walkJson(value, visit, [...path, key]);
  }
}

class Channel {
  constructor(kind, url) {
    this.kind = kind;
    this.url = URL.parse(url, document.baseURI) ?? new URL("about:blank");
    this.open = true;
    this.status = 0;
    this.contentType = "";
    this.startTurn();
    this.isNew = true;
    this.inBackground = !timers.inTurn;
    this.startedAt = now();
  }

  startTurn() {
    Object.assign(this, {
      isNew: false,
      sent: [],
      raw: "",
      unparsed: "",
      fields: new Map(),
      ids: new Set(),
      stops: new Map(),
      firstHeardAt: Infinity,
      heardAt: -Infinity,
      // "pending" or "ended" when the latest event says so; "sealed" after [DONE].
      progress: null,
      owesEnding: false,
      reportedError: null,
      lostConnection: null,
    });
  }

  get isStream() {
    return this.kind !== "request" || /event-stream|ndjson|jsonl/.test(this.contentType);
  }

  get hasEnded() {
    return this.progress === "ended" || this.progress === "sealed";
  }

  // All that was said, as letters. A streamed text is whole again once its field is joined up.
  get heard() {
    if (this.heardFor !== this.heardAt + this.raw.length) {
      this.heardFor = this.heardAt + this.raw.length;
      this.heardLetters = letters(
        [...this.fields.values(), this.raw.replace(/^data: ?|<[^<>]*>/gm, "")].join(),
      );
    }
    return this.heardLetters;
  }

  hear(text) {
    this.heardAt = now();
    this.firstHeardAt = Math.min(this.firstHeardAt, this.heardAt);
    if (this.raw.length < KEPT_CHARS) this.raw += text;
    announceChange();
  }

  takeMessage(text, eventName = "") {
    this.hear(text);
    // Socket.IO and SignalR frame their JSON.
    for (const part of text.split("\x1e"))
      this.event(part.replace(/^\d+(?:\/[^,]*,)?\d*(?=[[{])/, ""), eventName);
  }

  takeChunk(text) {
    this.hear(text);
    const lines = (this.unparsed + text).split(/\r?\n/);
    this.unparsed = lines.pop().slice(0, KEPT_CHARS);
    // Plain text may quote JSON, which must not be taken for an event.
    if (this.isStream || /^(data:|event:|\w:["{]|\{".*\}\r?\n)/.test(this.raw))
      lines.forEach((line) => this.line(line));
  }

  line(line) {
    const [, field, value] = line.match(/^(event|data|\w): ?(.*)$/s) ?? [line, "", line];
    if (field === "event" || !line) {
      if (this.eventName) this.event("", this.eventName);
      this.eventName = value;
    } else {
      // "3:" is the error line of Vercel's older stream format.
      this.event(value, field === "3" ? "error" : this.eventName);
      this.eventName = "";
    }
  }

  event(text, eventName) {
    const payload = parsed(text);
    if (text.trim() === "[DONE]") return void (this.progress = "sealed");
    if (turn?.traffic.isForAnotherChat(this, payload)) return;
    const found = { progress: undefined, text: typeof payload === "string" };
    if (found.text) this.addField("", payload);
    if (Array.isArray(payload) && typeof payload[0] === "string") eventName = payload[0];
    walkJson(payload, (key, value, path, holder) => {
      if (typeof value === "string") this.noteString(key, value, path, holder, found);
      if (path.every((step) => WRAPPER_KEY.test(step))) this.noteState(key, value, holder, found);
      if (/id$/i.test(key) && typeof value === "number") this.ids.add(String(value));
    });
    if (END_EVENT.test(eventName)) found.progress = "ended";
    if (ERROR_EVENT.test(eventName)) this.reportedError ??= text || eventName;
    if (found.progress || found.text) this.progress = found.progress ?? null;
  }

  addField(name, value) {
    const sofar = this.fields.get(name) ?? "";
    if (sofar.length < KEPT_CHARS) this.fields.set(name, sofar + value);
    else this.fields.set(name, sofar.slice(-KEPT_CHARS / 2) + value);
  }

  noteString(key, value, path, holder, found) {
    if (!value) return;
    this.addField([...path, key].join(), value);
    found.text ||= TEXT_KEY.test(key);
    if (/(id|token|job|task|url|stream|ticket)$/i.test(key) && !TEXT_KEY.test(key))
      this.ids.add(value);
    const isStop = STOP_KEY.test(key) || (key === "reason" && path.at(-1) === "incomplete_details");
    const isRefusal =
      key === "refusal" || (key === "type" && /^(response\.)?refusal\b/.test(value));
    if (isStop || (key === "code" && /^(inner_?)?error$/.test(path.at(-1))))
      this.stops.set(`${key}=${value}`, [key, value]);
    if (isRefusal) this.stops.set("refusal", ["refusal", "refusal"]);
    if (isStop && !/tool|function|pause/i.test(value)) found.progress = "ended";
    if (key === "type" && value === "message_stop" && this.kind !== "socket")
      found.progress = "ended";
    const isDelta = path[0] === "choices" && path.at(-1) === "delta";
    this.owesEnding ||= isDelta || (key === "type" && PROVIDER_EVENT.test(value));
  }

  noteState(key, value, holder, found) {
    const word = KIND_KEY.test(key) && typeof value === "string" ? value : "";
    if (END_FLAG.test(key) && typeof value === "boolean")
      found.progress = value ? "ended" : "pending";
    if (END_EVENT.test(word) && !/typing|tool/.test(holder.type)) found.progress ??= "ended";
    if (PENDING_EVENT.test(word)) found.progress ??= "pending";
    const isFilled = value && (typeof value !== "object" || Object.keys(value).length > 0);
    const isError =
      (/^(error|errors|is_?error)$/i.test(key) && isFilled && !/tool/.test(holder.type)) ||
      (/^(success|ok)$/.test(key) && value === false) ||
      ERROR_EVENT.test(word) ||
      (STOP_KEY.test(key) && value === "error");
    if (!isError || /tool/.test(holder.type)) return;
    const details = [value?.message, holder.error, holder.errorText, holder.message, holder.output];
    this.reportedError ??=
      details.find((each) => each && typeof each === "string") ?? JSON.stringify(holder);
  }

  // `lostConnection` says how it broke, if it did.
  close(lostConnection = null) {
    if (!this.open) return;
    this.open = false;
    if (this.kind === "request" && !this.fields.size && parsed(this.raw) !== undefined)
      this.event(this.raw, "");
    else if (
      this.isStream &&
      /^(data: ?)?\{/.test(this.unparsed) &&
      !parsed(this.unparsed.replace(/^data:/, ""))
    ) {
      lostConnection ??= "ended in the middle of an event";
    } else if (this.isStream || this.fields.size)
      [this.unparsed, ""].forEach((line) => this.line(line));
    const endsEarly =
      this.isStream && (this.owesEnding || this.progress === "pending") && !this.stops.size;
    if (!this.hasEnded)
      this.lostConnection = lostConnection ?? (endsEarly ? "ended before its last event" : null);
    announceChange();
  }

  get isFaulty() {
    return !!(this.status >= 400 || this.reportedError || this.lostConnection || this.ledToLogin);
  }
}
