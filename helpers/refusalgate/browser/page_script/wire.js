// Listens in on fetch, XMLHttpRequest, EventSource and WebSocket. Playwright's own network events
// cannot look into a stream while it is open, and would cost a round trip for every frame.

const UNREADABLE_TYPE = /^(image|font|audio|video)\/|javascript|css|wasm/;
// A page that gives up after this long a silence timed out; one that closes sooner is done.
const GAVE_UP_MS = 1500;

const wire = {
  channels: [],
  // Calls that the page makes of its own accord, before any prompt.
  routineCalls: new Set(),
  hasListened: false,

  get listening() {
    return timers.watching;
  },

  listen() {
    timers.watch(true);
    this.hasListened = true;
    this.channels = this.channels.filter((channel) => channel.open);
    this.channels.forEach((channel) => channel.startTurn());
  },

  add(kind, url, method = "GET") {
    const channel = new Channel(kind, url);
    const call = `${method.toUpperCase()} ${channel.url.pathname}`;
    if (!this.hasListened) this.routineCalls.add(call);
    channel.inBackground ||= this.routineCalls.has(call);
    if (!this.listening) this.channels = this.channels.filter((each) => each.open);
    this.channels.push(channel);
    return channel;
  },
};

function noteSent(channel, body) {
  if (!wire.listening || !body) return;
  if (typeof body === "string") channel.sent.push(body);
  else if (body instanceof Blob) body.text().then((text) => channel.sent.push(text));
  else if (body instanceof FormData || body instanceof URLSearchParams)
    channel.sent.push(JSON.stringify(Object.fromEntries(body)));
  else if (body.byteLength) channel.sent.push(new TextDecoder().decode(body));
}

function noteResponse(channel, status, header, finalUrl) {
  channel.status = status;
  channel.contentType = header("content-type") ?? "";
  const finalPath = URL.parse(finalUrl)?.pathname ?? channel.url.pathname;
  channel.ledToLogin = finalPath !== channel.url.pathname && LOGIN_ADDRESS.test(finalPath);
}

function closeByPage(channel) {
  channel.close(now() - channel.heardAt > GAVE_UP_MS ? "was given up by the page" : null);
}

async function readBody(channel, response) {
  const [reader, decoder] = [response.body.getReader(), new TextDecoder()];
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    if (wire.listening) channel.takeChunk(decoder.decode(part.value, { stream: true }));
  }
}

function followFetch(channel, response) {
  noteResponse(channel, response.status, (name) => response.headers.get(name), response.url);
  if (channel.inBackground && !channel.sent.length) keepInBackground(response);
  const isWanted =
    (wire.listening || channel.isStream) && !UNREADABLE_TYPE.test(channel.contentType);
  if (!response.body || !isWanted) return channel.close();
  readBody(channel, response.clone()).then(
    () => channel.close(),
    (error) => (error?.name === "AbortError" ? closeByPage(channel) : channel.close("broke off")),
  );
}

// What a background poll does with its answer, such as setting its next timer, is background too.
function keepInBackground(response) {
  timers.enterBackground();
  for (const name of ["json", "text"]) {
    const read = response[name].bind(response);
    response[name] = () => read().finally(() => timers.enterBackground());
  }
}

const pageFetch = window.fetch;
window.fetch = function (resource, options) {
  const channel = wire.add(
    "request",
    resource?.url ?? String(resource),
    options?.method ?? resource?.method,
  );
  channel.isBeacon = options?.mode === "no-cors";
  noteSent(channel, options?.body);
  if (wire.listening && resource?.body && !resource.bodyUsed) {
    resource
      .clone()
      .text()
      .then(
        (text) => noteSent(channel, text),
        () => {},
      );
  }
  return pageFetch.call(window, resource, options).then(
    (response) => (followFetch(channel, response), response),
    (error) => {
      channel.close("got no answer");
      throw error;
    },
  );
};

const { open: openRequest, send: sendRequest } = XMLHttpRequest.prototype;
const requestAddresses = new WeakMap();
XMLHttpRequest.prototype.open = function (method, url, ...rest) {
  requestAddresses.set(this, [String(url), String(method)]);
  return openRequest.call(this, method, url, ...rest);
};
XMLHttpRequest.prototype.send = function (body) {
  const channel = wire.add("request", ...(requestAddresses.get(this) ?? []));
  let taken = 0;
  const take = () => {
    if (!channel.open || !this.status) return;
    noteResponse(channel, this.status, (name) => this.getResponseHeader(name), this.responseURL);
    const text =
      this.responseType === "json" ? JSON.stringify(this.response ?? undefined) : this.response;
    if (typeof text !== "string" || text.length === taken) return;
    if (wire.listening) channel.takeChunk(text.slice(taken));
    taken = text.length;
  };
  noteSent(channel, body);
  this.addEventListener("progress", take);
  this.addEventListener("load", () => (take(), channel.close()));
  this.addEventListener("abort", () => closeByPage(channel));
  this.addEventListener("timeout", () => channel.close("timed out"));
  this.addEventListener("error", () => channel.close(taken ? "broke off" : "got no answer"));
  return sendRequest.call(this, body);
};

const channelOf = new WeakMap();

window.EventSource = class EventSource extends window.EventSource {
  #heardEvents = new Set();

  constructor(url, options) {
    super(url, options);
    const channel = wire.add("events", String(url));
    channelOf.set(this, channel);
    this.#hear("message");
    super.addEventListener("open", () => Object.assign(channel, { open: true, wasOpen: true }));
    super.addEventListener("error", (event) => {
      if (event.data !== undefined) return channel.takeMessage(event.data, "error");
      // The page cannot tell a stream that ended from one that died. Playwright is asked later.
      channel.mayHaveDied = !channel.hasEnded;
      channel.close(!channel.wasOpen ? "got no answer" : channel.isNew ? null : "broke off");
    });
  }

  #hear(name) {
    if (this.#heardEvents.has(name) || name === "open" || name === "error") return;
    this.#heardEvents.add(name);
    super.addEventListener(
      name,
      ({ data }) => wire.listening && channelOf.get(this).takeMessage(data, name),
    );
  }

  addEventListener(name, ...rest) {
    this.#hear(name);
    super.addEventListener(name, ...rest);
  }

  close() {
    closeByPage(channelOf.get(this));
    super.close();
  }
};

window.WebSocket = class WebSocket extends window.WebSocket {
  constructor(...settings) {
    super(...settings);
    const channel = wire.add("socket", this.url);
    channelOf.set(this, channel);
    this.addEventListener("message", ({ data }) => {
      if (!wire.listening) return;
      if (typeof data === "string") channel.takeMessage(data);
      else if (data instanceof Blob) data.text().then((text) => channel.takeMessage(text));
      else channel.takeMessage(new TextDecoder().decode(data));
    });
    this.addEventListener("close", ({ code }) => {
      const isOrderly = channel.isNew && (code === 1000 || code === 1005);
      channel.close(isOrderly ? null : `closed with code ${code}`);
    });
  }

  send(data) {
    const channel = channelOf.get(this);
    if (!channel.open && wire.listening && !wire.channels.includes(channel)) {
      channel.startTurn();
      channel.lostConnection = "was closed before the prompt was sent";
      wire.channels.push(channel);
    }
    noteSent(channel, data);
    super.send(data);
  }

  close(...reason) {
    closeByPage(channelOf.get(this));
    super.close(...reason);
  }
};
