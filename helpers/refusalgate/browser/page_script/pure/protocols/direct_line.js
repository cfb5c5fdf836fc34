// Bot Framework's Direct Line: activities are posted over HTTP, and come back over a socket.

/** The service answers this request once the bot has finished its turn. @param {string} path */
export const isActivityPost = (path) =>
  /\/directline\/conversations\/[^/]+\/activities$/.test(path);

/** @type {import("./reading.js").Protocol} */
export function directLine({ data }, memory) {
  if (!Array.isArray(data?.activities)) return undefined;
  /** @type {import("./reading.js").Reading} */
  const reading = {};
  for (const activity of data.activities) {
    if (!activity || activity.from?.role === "user" || activity.channelData?.clientActivityID)
      continue;
    const { streamType } = [activity.channelData, ...(activity.entities ?? [])].find(
      (each) => each?.streamType,
    ) ?? { streamType: null };
    if (activity.type === "endOfConversation" || activity.name === "turn.complete") {
      reading.progress = "sealed";
    } else if (streamType && streamType !== "final") {
      reading.progress = "pending";
    } else if (activity.type === "message" || streamType) {
      memory.hasReply = true;
      reading.progress = streamType || activity.inputHint === "expectingInput" ? "ended" : null;
    }
  }
  return reading;
}
