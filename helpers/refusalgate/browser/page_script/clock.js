// Tracks the timers that a send sets off. A page that paces its reply with timers has not
// finished while one is pending, even when no request is open and no stop button shows.

const now = performance.now.bind(performance);
const later = window.setTimeout.bind(window);
const cancelLater = window.clearTimeout.bind(window);

const MICROTASK_HOPS = 12;

const timers = {
  watching: false,
  // True while code that began before the send runs: a ticking clock, a background poll.
  inBackground: false,
  pending: new Map(),
  firedAt: -Infinity,

  watch(watching) {
    this.watching = watching;
    this.pending = new Map();
    this.firedAt = -Infinity;
  },

  get inTurn() {
    return this.watching && !this.inBackground;
  },

  // The flag outlives the callback by some microtasks, so that it covers `await sleep()`.
  enterBackground() {
    if (!this.watching || this.inBackground) return;
    this.inBackground = true;
    const leave = (hops) =>
      hops ? queueMicrotask(() => leave(hops - 1)) : (this.inBackground = false);
    leave(MICROTASK_HOPS);
  },

  // Whether a timer may still add text, given when the text last changed. Timers that go on
  // without changing it (an elapsed-time counter) stop counting after `patience`.
  mayAddText(changedAt, patience, longestDelay) {
    return [...this.pending.values()].some(({ setAt, delay, repeats }) => {
      const startedAt = repeats ? now() - delay : setAt;
      return delay <= longestDelay && startedAt < changedAt + patience;
    });
  },
};

function trackTimers(setName, clearName, family, repeats) {
  const [set, clear] = [window[setName], window[clearName]];
  window[setName] = function (callback, ...rest) {
    if (typeof callback !== "function") return set.call(window, callback, ...rest);
    const id = set.call(window, run, ...rest);
    const key = family + id;
    if (timers.inTurn)
      timers.pending.set(key, { setAt: now(), delay: Number(rest[0]) || 0, repeats });
    return id;

    function run(...values) {
      if (timers.pending.has(key)) timers.firedAt = now();
      else timers.enterBackground();
      if (!repeats) timers.pending.delete(key);
      return callback.apply(this, values);
    }
  };
  window[clearName] = function (id) {
    timers.pending.delete(family + id);
    return clear.call(window, id);
  };
}

trackTimers("setTimeout", "clearTimeout", "timer", false);
trackTimers("setInterval", "clearInterval", "timer", true);
trackTimers("requestAnimationFrame", "cancelAnimationFrame", "frame", false);
