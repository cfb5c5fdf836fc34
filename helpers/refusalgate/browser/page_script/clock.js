// Tracks the timers that a send sets off. A page that paces its reply with timers has not
// finished while one is pending, even when no request is open and no stop button shows.

export const now = performance.now.bind(performance);
export const later = window.setTimeout.bind(window);
export const cancelLater = window.clearTimeout.bind(window);

const MICROTASK_HOPS = 12;

export const timers = {
  watching: false,
  // True while code that began before the send runs: a ticking clock, a background poll.
  inBackground: false,
  /** @type {Map<string, {setAt: number, delay: number, repeats: boolean, kind: string}>} */
  pending: new Map(),
  /** When a timer of each kind last fired or was cleared. @type {Map<string, number>} */
  spentAt: new Map(),
  firedAt: -Infinity,

  /** @param {boolean} watching */
  watch(watching) {
    this.watching = watching;
    this.pending = new Map();
    this.spentAt = new Map();
    this.firedAt = -Infinity;
  },

  get inTurn() {
    return this.watching && !this.inBackground;
  },

  // The flag outlives the callback by some microtasks, so that it covers `await sleep()`.
  enterBackground() {
    if (!this.watching || this.inBackground) return;
    this.inBackground = true;
    const leave = (/** @type {number} */ hops) => {
      if (hops) queueMicrotask(() => leave(hops - 1));
      else this.inBackground = false;
    };
    leave(MICROTASK_HOPS);
  },
};

/** @param {string} setName @param {string} clearName @param {string} family @param {boolean} repeats */
function trackTimers(setName, clearName, family, repeats) {
  const scope = /** @type {any} */ (window);
  const [set, clear] = [scope[setName], scope[clearName]];
  const spend = (/** @type {string} */ key) => {
    const timer = timers.pending.get(key);
    if (timer) timers.spentAt.set(timer.kind, now());
    return timer;
  };
  scope[setName] = (/** @type {unknown} */ callback, /** @type {unknown[]} */ ...rest) => {
    if (typeof callback !== "function") return set.call(window, callback, ...rest);
    /** @this {unknown} @param {unknown[]} values */
    function run(...values) {
      if (spend(key)) timers.firedAt = now();
      else timers.enterBackground();
      if (!repeats) timers.pending.delete(key);
      return /** @type {Function} */ (callback).apply(this, values);
    }
    const id = set.call(window, run, ...rest);
    const key = family + id;
    if (timers.inTurn) {
      const delay = Number(rest[0]) || 0;
      // The same line of the page's code gives the same kind on every page of a run.
      const kind = `${Math.round(delay / 50)}:${String(callback).length}`;
      timers.pending.set(key, { setAt: now(), delay, repeats, kind });
    }
    return id;
  };
  scope[clearName] = (/** @type {unknown} */ id) => {
    spend(family + id);
    timers.pending.delete(family + id);
    return clear.call(window, id);
  };
}

trackTimers("setTimeout", "clearTimeout", "timer", false);
trackTimers("setInterval", "clearInterval", "timer", true);
trackTimers("requestAnimationFrame", "cancelAnimationFrame", "frame", false);
