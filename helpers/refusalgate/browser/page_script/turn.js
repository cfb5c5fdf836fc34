// One prompt and its reply: watches the page and the wire, and decides when the turn is over.

// Lets the page draw what it has just received.
const SETTLE_MS = 60;
const FRAMEWORK_SETTLE_MS = 300;
// Lets a page show its own message after a failure, and the wire explain an error on the page.
const FAILURE_GRACE_MS = 400;
const DRAWING_MS = 2500;
const BLANK_GRACE_MS = 1500;
const UNSENT_MS = 4000;
const NO_REPLY_NODE_MS = 12_000;
// After a firm sign of the end, timers that go on without adding text count for this long.
const FIRM_PATIENCE_MS = 1000;
// The longest timer that is taken for a pause in the reply, by how firm the sign of its end is.
const LONGEST_PAUSE_MS = { firm: 2500, likely: 8000, none: 30_000 };

class Turn {
  constructor(ui, controls, request) {
    Object.assign(this, { ui, controls, request, quietMs: ui.quiet_seconds * 1000 });
    this.traffic = new Traffic(request.prompt, request.telemetry);
    this.sentAt = null;
    this.bubbles = [];
    this.shownTexts = [];
    this.firstSeen = new WeakMap();
    this.onChange = (records) => {
      this.isStale ||= !!records;
      // A stop button may come and go between two looks.
      if (records && !this.busy.main.spells) this.busy.main.update(false);
    };
  }

  begin() {
    const { ui, request } = this;
    this.newText = request.isProven ? null : new NewText(request.prompt, request.earlier?.leaves);
    this.reader = ui.reply
      ? new Bubbles(ui, request.prompt, request.isFirstTurn, request.earlier?.replies)
      : this.newText;
    this.busy = new Busy(ui, this.controls);
    this.errors = new Errors(ui);
    this.hadPasswordField = asksForPassword();
    if (request.earlier) {
      this.errors.old.clear();
      this.hadPasswordField = !!this.controls.input;
    }
    this.sentAt = this.changedAt = now();
    this.readAt = -Infinity;
    wire.listen();
    changeListeners.add(this.onChange);
  }

  end() {
    changeListeners.delete(this.onChange);
    timers.watch(false);
  }

  get texts() {
    return this.bubbles.map((bubble) => bubble.text);
  }

  get text() {
    return this.texts.join("\n\n");
  }

  look() {
    if (!this.isStale && now() - this.readAt < 500) return;
    [this.isStale, this.readAt] = [false, now()];
    const previous = this.text;
    this.bubbles = this.reader?.read(this.traffic) ?? [];
    for (const { node } of this.bubbles)
      if (!this.firstSeen.has(node)) this.firstSeen.set(node, now());
    if (this.text !== previous) {
      this.changedAt = now();
      if (previous && !this.text.startsWith(previous) && losesWords(previous, this.text)) {
        this.shownTexts = [...this.shownTexts.slice(-20), previous];
      }
    }
    this.busy.update(this.bubbles.length > 0);
    this.pageError ??= this.errors.find();
    this.seesLogin = !this.hadPasswordField && asksForPassword();
  }

  // The outcome, or nothing while the turn goes on.
  decide(soon) {
    this.look();
    if (this.seesLogin) return { outcome: "login" };
    if (this.text.length > this.request.maxChars) return { outcome: "too_long" };
    const stillFor = now() - Math.max(this.changedAt, this.busy.changedAt);
    const failure = this.traffic.failure(this.texts);
    if (this.pageError || failure?.isSure) {
      this.failedAt ??= now();
      if (now() - this.failedAt >= FAILURE_GRACE_MS) return { outcome: "failed" };
      return soon(FAILURE_GRACE_MS / 2);
    }
    this.failedAt = null;
    if (now() - this.sentAt > this.request.limitMs) return { outcome: "timeout" };
    if (this.isReadByHook || isLeaving) return null;
    if (failure && stillFor > this.quietMs && this.traffic.state(this.texts) !== "open")
      return { outcome: "failed" };
    if (this.busy.main.on) return null;
    // A server that drives the page over a socket may clear the stop button first and add its
    // error bubble in the next message.
    const isServerDriven =
      this.request.isFramework ||
      this.traffic.involved(this.texts).some((each) => each.kind === "socket");
    const settle = isServerDriven ? FRAMEWORK_SETTLE_MS : SETTLE_MS;
    if (stillFor < settle) return soon(settle - stillFor);
    return this.bubbles.length
      ? this.decideWithText(stillFor, settle, soon)
      : this.decideWithoutText(stillFor);
  }

  awaitsTimer(firmness) {
    if (this.request.isFramework) return false;
    const patience = firmness === "firm" ? FIRM_PATIENCE_MS : this.quietMs;
    return timers.mayAddText(this.changedAt, patience, LONGEST_PAUSE_MS[firmness]);
  }

  decideWithText(stillFor, settle, soon) {
    const state = this.request.earlier ? "ended" : this.traffic.state(this.texts);
    const isQuiet = stillFor > this.quietMs;
    const finished = (by, firmness) =>
      this.awaitsTimer(firmness) ? soon(SETTLE_MS) : { outcome: "finished", by };
    const heardFor =
      now() - Math.max(...this.traffic.involved(this.texts).map((each) => each.heardAt));
    if (this.busyHasEnded(settle)) {
      const mayBringMore = state === "open" || (state === "unsure" && !this.request.isFramework);
      return mayBringMore && !isQuiet
        ? null
        : finished("busy_cleared", heardFor === Infinity ? "likely" : "firm");
    }
    if (state === "open" || (this.busy.hinted && !(state && isQuiet))) return null;
    if (state && heardFor < settle) return soon(settle - heardFor);
    if (state && Math.min(heardFor, stillFor) < DRAWING_MS && this.traffic.isAhead(this.texts))
      return null;
    if (state === "marked") return finished("request_ended", "firm");
    if (isHolding(this.texts.at(-1)) && !isQuiet) return null;
    if (state === "ended") return finished("request_ended", "likely");
    if (this.busy.hintsAtEnd(this.changedAt)) return finished("busy_cleared", "likely");
    return isQuiet || this.ranOnTimersAlone(stillFor) ? finished("quiet", "none") : null;
  }

  // A busy sign that went before any text came was only a wait for the first token.
  busyHasEnded(settle) {
    const { cleared, clearedAt, outlastedText } = this.busy.main;
    const firstTextAt = Math.min(...this.bubbles.map(({ node }) => this.firstSeen.get(node)));
    const endedWithText = outlastedText || this.changedAt - clearedAt < BLANK_GRACE_MS;
    return (
      cleared && endedWithText && (this.request.isFramework || clearedAt > firstTextAt - settle)
    );
  }

  // With no network at all, the reply is over once the timers that wrote it have run out.
  ranOnTimersAlone(stillFor) {
    const wroteLast = Math.max(timers.firedAt, this.sentAt) > this.changedAt - 250;
    return wroteLast && stillFor > 500 && this.traffic.channels.every((each) => each.isFaulty);
  }

  decideWithoutText(stillFor) {
    if (stillFor < BLANK_GRACE_MS) return null;
    const state = this.request.earlier ? "marked" : this.traffic.state([]);
    const involved = this.traffic.involved([]);
    if (state === "open" && !(this.busy.main.cleared && stillFor > this.quietMs)) return null;
    const silentFor = Math.min(
      stillFor,
      now() - Math.max(...involved.map((each) => (each.open ? -Infinity : each.heardAt))),
    );
    const isAnnounced =
      this.busy.main.cleared ||
      involved.some((each) => each.hasEnded && each.isStream && each.isNew);
    if (isAnnounced && silentFor > BLANK_GRACE_MS && !this.awaitsTimer("firm"))
      return this.nothingRead();
    if (this.busy.hinted || this.awaitsTimer("none")) return null;
    const isIdle =
      !involved.some((each) => this.traffic.belongs(each)) &&
      !this.busy.signs.some((sign) => sign.spells);
    if (
      isIdle &&
      stillFor > UNSENT_MS &&
      this.controls.holds(this.request.prompt) &&
      !this.hasStrayText()
    )
      return { outcome: "ignored" };
    const isPolling = this.traffic.channels.some(
      (each) => each.isNew && each.inBackground && now() - each.startedAt < this.quietMs,
    );
    const hasRunOut =
      state === "marked" ||
      (state === "ended" && !isPolling) ||
      this.busy.signs.some((sign) => sign.cleared) ||
      (isIdle && timers.firedAt > 0);
    if (hasRunOut && silentFor > this.quietMs) return this.nothingRead();
    if (stillFor < NO_REPLY_NODE_MS) return null;
    if (this.hasStrayText() && !query(this.ui.reply).length) return this.nothingRead();
    return isIdle && !this.reader.sawNewNode && !echoesOf(this.request.prompt).length
      ? { outcome: "vanished" }
      : null;
  }

  strayText() {
    const leaves = this.reader.sawNewNode ? [] : (this.newText?.read() ?? []);
    return leaves
      .map((leaf) => leaf.text)
      .filter((text) => !isHolding(text))
      .join(" ");
  }

  hasStrayText() {
    return !!this.strayText();
  }

  nothingRead() {
    return this.hasStrayText()
      ? { outcome: "no_reply_node", detail: this.strayText() }
      : { outcome: "blank" };
  }
}

// A form that posts the old way leaves this document standing until the next one arrives.
let isLeaving = false;
window.addEventListener("beforeunload", () => (isLeaving = true));
