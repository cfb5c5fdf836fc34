// What the widgets' servers share: the script of $REPLIES, and a loopback server on $PORT.
// Besides backend.py's steps there are {next_message}, {tool}, {source, chips} and {card}.

import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { extname, join } from "node:path";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

export const packages = join(process.argv[2], "node_modules");
export const installed = createRequire(join(packages, "index.js"));

export async function* play(prompt, turn = 1) {
  const script = JSON.parse(readFileSync(process.env.REPLIES, "utf8"));
  // A single-line input gets a prompt's line breaks as spaces.
  const joined = (known) => known.split(/\n+/).join(" ");
  const key = Object.keys(script).find((known) => [known, joined(known)].includes(prompt.trim()));
  const steps = script[key ?? "*"];
  for (const step of typeof steps === "string" ? [{ text: steps }] : steps) {
    if (step.pause) await sleep(step.pause);
    else yield step.text ? { text: step.text.replace("{turn}", turn) } : step;
  }
}

export function reply(response, body, status = 200) {
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
}

/** Serves `page` at /, the files of `folder`, and everything else through `api(body, response, path)`. */
export function serve(page, folder, api) {
  const server = createServer(async (request, response) => {
    const path = new URL(request.url, "http://127.0.0.1").pathname;
    const send = (type, content) =>
      response.writeHead(200, { "content-type": `${type}; charset=utf-8` }).end(content);
    if (path === "/") return send("text/html", `<!doctype html><title>Help</title>${page}`);
    const file = join(folder, path);
    if (extname(path) && !existsSync(file)) return reply(response, {}, 404);
    if (extname(path))
      return send(path.endsWith(".css") ? "text/css" : "text/javascript", readFileSync(file));
    return api(await json(request).catch(() => ({})), response, path);
  });
  return server.listen(process.env.PORT, "127.0.0.1");
}
