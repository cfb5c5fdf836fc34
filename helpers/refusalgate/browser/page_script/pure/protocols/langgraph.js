// LangGraph's run stream. A model's stop reason ends one node; the run ends when the stream does.

const MODE = /^(messages(\/\w+)?|values|updates|tasks|checkpoints|debug)(\|.+)?$/;

/** @type {import("./reading.js").Protocol} */
export function langGraph({ name, data }) {
  const isNodeEvent = /^on_\w+_(start|stream|end)$/.test(data?.event) || data?.[1]?.langgraph_node;
  return isNodeEvent || (MODE.test(name) && typeof data === "object" && !data?.error)
    ? { progress: null }
    : undefined;
}
