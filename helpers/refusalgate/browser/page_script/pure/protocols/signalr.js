// SignalR's JSON hub protocol.

const [INVOCATION, STREAM_ITEM, COMPLETION, PING, CLOSE] = [1, 2, 3, 6, 7];

/** @type {import("./reading.js").Protocol} */
export function signalR({ data }, memory) {
  if (data?.type === INVOCATION && data.target) {
    memory.hasReply = true;
    return undefined; // the app's own events, which may name their end
  }
  if (data?.type === PING || data?.type === CLOSE) return { failed: !!data.error };
  if (data?.invocationId === undefined) return undefined;
  if (data.type === STREAM_ITEM) {
    memory.hasReply = true;
    return { progress: "pending" };
  }
  if (data.type !== COMPLETION) return undefined;
  // A hub method that returns before it has said anything has only queued the work.
  return { failed: !!data.error, progress: memory.hasReply || data.result ? "sealed" : null };
}
