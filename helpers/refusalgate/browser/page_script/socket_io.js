// Socket.IO polls until its WebSocket opens, and for good where a proxy lets none through. All that
// a session sends and receives, by either way, is one channel.

import { Channel } from "./channel.js";

const CLOSE_PACKET = "1";
/** The page sends it on a WebSocket that has passed its trial, and stops polling. */
export const UPGRADE_PACKET = "5";

/** @param {string | URL} url */
export function sessionId(url) {
  const query = URL.parse(url, document.baseURI)?.searchParams;
  return query?.get("EIO") === "4" ? query.get("sid") : null;
}

/** One request of a session. It is a channel of its own only if it fails, to tell how. */
export class Poll extends Channel {
  #body = "";

  /** @param {string} url @param {Channel} session @param {(poll: Poll) => void} onFailure */
  constructor(url, session, onFailure) {
    super("request", url);
    this.session = session;
    this.onFailure = onFailure;
  }

  /** @param {string} text */
  takeChunk(text) {
    this.#body += text;
  }

  /** @param {import("./channel.js").Loss | null} loss */
  close(loss = null) {
    if (!this.open) return;
    const { session } = this;
    if (loss || this.isFaulty) {
      super.takeChunk(this.#body);
      super.close(loss);
      this.onFailure(this);
      session.close("closed");
      return;
    }
    this.open = false;
    session.sent.push(...this.sent);
    // The answer to a send is only a receipt.
    if (this.#body && this.#body !== "ok") session.takeMessage(this.#body);
    if (this.#body.split("\x1e").includes(CLOSE_PACKET)) session.close("closed");
  }
}
