// Listens in on fetch, XMLHttpRequest, EventSource and WebSocket. Playwright's own network events
// cannot look into a stream while it is open, and would cost a round trip for every frame.

import { Channel } from "./channel.js";
import { later, now, timers } from "./clock.js";
import { LOGIN_ADDRESS } from "./login.js";
import { Poll, sessionId, UPGRADE_PACKET } from "./socket_io.js";

const UNREADABLE_TYPE = /^(image|font|audio|video)\/|javascript|css|wasm/;
// A page that gives up after this long a silence timed out; one that closes sooner is done.
const GAVE_UP_MS = 1500;
const ERROR_BODY_MS = 1000;

export const wire = {
  /** @type {Channel[]} */
  channels: [],
  /** Calls that the page makes of its own accord, before any prompt. @type {Set<string>} */
  routineCalls: new Set(),
  hasListened: false,

  get listening() {
    return timers.watching;
  },

  /** @param {import("./channel.js").Listener | null} listener */
  listen(listener) {
    timers.watch(true);
    Channel.listener = listener;
    this.hasListened = true;
    this.channels = this.channels.filter((channel) => channel.open);
    for (const channel of this.channels) channel.startTurn();
  },

  /** @param {Channel["kind"]} kind @param {string} url @returns {Channel} */
  add(kind, url, method = "GET") {
    const id = sessionId(url);
    if (!id) return this.open(kind, url, method);
    const session =
      this.channels.find((each) => each.kind === "socket" && sessionId(each.url) === id) ??
      this.open("socket", url, "GET");
    // A failed poll goes first, since it knows the status and the session does not.
    return kind === "socket" ? session : new Poll(url, session, (it) => this.channels.unshift(it));
  },

  /** @param {Channel["kind"]} kind @param {string} url @param {string} method */
  open(kind, url, method) {
    const channel = new Channel(kind, url);
    const call = `${method.toUpperCase()} ${channel.url.pathname}`;
    if (!this.hasListened) this.routineCalls.add(call);
    channel.inBackground ||= this.routineCalls.has(call);
    if (!this.listening) this.channels = this.channels.filter((each) => each.open);
    this.channels.push(channel);
    return channel;
  },
};

/** @param {Channel} channel @param {any} body */
function noteSent(channel, body) {
  if (!wire.listening || !body) return;
  if (typeof body === "string") channel.sent.push(body);
  else if (body instanceof Blob) body.text().then((text) => channel.sent.push(text));
  else if (body instanceof FormData || body instanceof URLSearchParams)
    channel.sent.push(JSON.stringify(Object.fromEntries(body)));
  else if (body.byteLength) channel.sent.push(new TextDecoder().decode(body));
}

/** @param {Channel} channel @param {number} status @param {string | null} type @param {string} finalUrl */
function noteResponse(channel, status, type, finalUrl) {
  channel.status = status;
  channel.contentType = type ?? "";
  const finalPath = URL.parse(finalUrl)?.pathname ?? channel.url.pathname;
  channel.ledToLogin = finalPath !== channel.url.pathname && LOGIN_ADDRESS.test(finalPath);
}

/** @param {Channel} channel */
function closeByPage(channel) {
  channel.close(now() - channel.got.heardAt > GAVE_UP_MS ? "given_up" : null);
}

/** @param {Channel} channel @param {ReadableStream<Uint8Array>} body */
async function readBody(channel, body) {
  const [reader, decoder] = [body.getReader(), new TextDecoder()];
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    if (wire.listening) channel.takeChunk(decoder.decode(part.value, { stream: true }));
  }
}

/** @param {Channel} channel @param {Response} response */
async function followFetch(channel, response) {
  noteResponse(channel, response.status, response.headers.get("content-type"), response.url);
  if (channel.inBackground && !channel.sent.length) keepInBackground(response);
  const isWanted =
    (wire.listening || channel.isStream) && !UNREADABLE_TYPE.test(channel.contentType);
  const body = isWanted && response.body && response.clone().body;
  if (!body) return channel.close();
  await readBody(channel, body).then(
    () => channel.close(),
    (error) => (error?.name === "AbortError" ? closeByPage(channel) : channel.close("broke_off")),
  );
}

/**
 * What a background poll does with its answer, such as setting its next timer, is background too.
 * @param {Response} response
 */
function keepInBackground(response) {
  timers.enterBackground();
  for (const name of /** @type {const} */ (["json", "text"])) {
    const read = response[name].bind(response);
    response[name] = () => read().finally(() => timers.enterBackground());
  }
}

const pageFetch = window.fetch;
window.fetch = (resource, options) => {
  const request = resource instanceof Request ? resource : null;
  const channel = wire.add(
    "request",
    request?.url ?? String(resource),
    options?.method ?? request?.method,
  );
  channel.isBeacon = options?.mode === "no-cors";
  noteSent(channel, options?.body);
  if (wire.listening && request?.body && !request.bodyUsed) {
    const body = request.clone().text();
    body.then((text) => noteSent(channel, text)).catch(() => {});
  }
  return pageFetch.call(window, resource, options).then(
    (response) => {
      const reading = followFetch(channel, response);
      if (response.status < 400 || !wire.listening) return response;
      // A page may abort a failed request unread, and a guardrail's message would go with it.
      const patience = new Promise((resolve) => later(resolve, ERROR_BODY_MS));
      return Promise.race([reading, patience]).then(() => response);
    },
    (error) => {
      channel.close("no_answer");
      throw error;
    },
  );
};

const { open: openRequest, send: sendRequest } = XMLHttpRequest.prototype;
/** @type {WeakMap<XMLHttpRequest, [string, string]>} */
const requestAddresses = new WeakMap();
/** @param {any[]} values */
XMLHttpRequest.prototype.open = function (...values) {
  requestAddresses.set(this, [String(values[1]), String(values[0])]);
  return Reflect.apply(openRequest, this, values);
};
XMLHttpRequest.prototype.send = function (body) {
  const channel = wire.add("request", ...(requestAddresses.get(this) ?? ["", "GET"]));
  let taken = 0;
  const take = () => {
    if (!channel.open || !this.status) return;
    noteResponse(channel, this.status, this.getResponseHeader("content-type"), this.responseURL);
    const text =
      this.responseType === "json" ? JSON.stringify(this.response ?? undefined) : this.response;
    if (typeof text !== "string" || text.length === taken) return;
    if (wire.listening) channel.takeChunk(text.slice(taken));
    taken = text.length;
  };
  noteSent(channel, body);
  this.addEventListener("progress", take);
  this.addEventListener("load", take);
  this.addEventListener("load", () => channel.close());
  this.addEventListener("abort", () => closeByPage(channel));
  this.addEventListener("timeout", () => channel.close("timed_out"));
  this.addEventListener("error", () => channel.close(taken ? "broke_off" : "no_answer"));
  return sendRequest.call(this, body);
};

window.EventSource = class EventSource extends window.EventSource {
  #heardNames = new Set(["open", "error"]);
  #channel = wire.add("events", this.url);

  /** @param {string | URL} url @param {EventSourceInit} [options] */
  constructor(url, options) {
    super(url, options);
    const channel = this.#channel;
    let wasOpen = false;
    this.#hear("message");
    super.addEventListener("open", () => {
      wasOpen = channel.open = true;
    });
    super.addEventListener("error", (event) => {
      if (event instanceof MessageEvent) return channel.takeMessage(event.data, "error");
      channel.mayHaveDied = !channel.got.hasEnded;
      channel.close(!wasOpen ? "no_answer" : channel.isNew ? null : "broke_off");
    });
  }

  /** @param {string} name */
  #hear(name) {
    if (this.#heardNames.has(name)) return;
    this.#heardNames.add(name);
    super.addEventListener(
      name,
      ({ data }) => wire.listening && this.#channel.takeMessage(data, name),
    );
  }

  /** @param {string} name @param {any} listener @param {any} [options] */
  addEventListener(name, listener, options) {
    this.#hear(name);
    super.addEventListener(name, listener, options);
  }

  close() {
    closeByPage(this.#channel);
    super.close();
  }
};

/** @type {WeakMap<WebSocket, Channel>} */
const socketChannels = new WeakMap();
/** If one of these closes, its Socket.IO session goes on by polling. @type {WeakSet<WebSocket>} */
const socketsOnTrial = new WeakSet();

/** @param {WebSocket} socket */
function followSocket(socket) {
  const channel = wire.add("socket", socket.url);
  socketChannels.set(socket, channel);
  socket.addEventListener("message", ({ data }) => {
    if (!wire.listening) return;
    if (typeof data === "string") channel.takeMessage(data);
    else if (data instanceof Blob) data.text().then((text) => channel.takeMessage(text));
    else channel.takeMessage(new TextDecoder().decode(data));
  });
  socket.addEventListener("close", ({ code, reason }) => {
    if (socketsOnTrial.has(socket)) return;
    const isOrderly = channel.isNew && (code === 1000 || code === 1005);
    // A guardrail that ends the conversation may give its message as the reason.
    if (reason && code !== 1000 && channel.open) channel.got.error ??= reason;
    channel.close(isOrderly ? null : "closed");
  });
  return channel;
}

/** A socket from before this script ran is first met when the page uses it. @param {WebSocket} socket */
function channelOf(socket) {
  const known = socketChannels.get(socket);
  if (known) return known;
  const channel = followSocket(socket);
  channel.startTurn();
  return channel;
}

const { send: sendOnSocket, close: closeSocket } = WebSocket.prototype;
WebSocket.prototype.send = function (data) {
  const channel = channelOf(this);
  if (!channel.open && wire.listening && !wire.channels.includes(channel)) {
    channel.startTurn();
    channel.got.loss = "closed_before_send";
    wire.channels.push(channel);
  }
  if (data === UPGRADE_PACKET) socketsOnTrial.delete(this);
  noteSent(channel, data);
  sendOnSocket.call(this, data);
};
WebSocket.prototype.close = function (...reason) {
  if (!socketsOnTrial.has(this)) closeByPage(channelOf(this));
  closeSocket.apply(this, reason);
};
window.WebSocket = class WebSocket extends window.WebSocket {
  /** @param {ConstructorParameters<typeof window.WebSocket>} settings */
  constructor(...settings) {
    super(...settings);
    if (sessionId(this.url)) socketsOnTrial.add(this);
    followSocket(this);
  }
};
