// Runs the jobs on stdin through generated JavaScript, and prints how each call ended.
import { once } from "node:events";
import { Readable } from "node:stream";
import { json } from "node:stream/consumers";
import { pathToFileURL } from "node:url";
import NodeFormData from "form-data";
import nodeFetch3 from "node-fetch";
import nodeFetch2 from "node-fetch2";

const runtime = process.argv[2];

function bodyOf({ body, bodyKind }) {
  async function* generate() {
    yield Buffer.from(body);
  }
  const form = (data) => {
    data.append("field", body);
    return data;
  };
  const kinds = {
    stream: () => Readable.from(generate()),
    webStream: () => Readable.toWeb(Readable.from(generate())),
    generator: generate,
    formPackage: () => form(new NodeFormData()),
    form: () => form(new FormData()),
  };
  return kinds[bodyKind]?.() ?? (body || undefined);
}

/** The options that send a call over HTTP/2, or through a proxy. */
function routeOf({ http2, proxy }, ca) {
  if (proxy) return { proxy: { protocol: "http", host: "127.0.0.1", port: new URL(proxy).port } };
  if (!http2) return {};
  if (runtime === "axios") return { httpVersion: 2, http2Options: { ca } };
  new Headers(); // loads undici, whose Agent Node does not export
  const Agent = globalThis[Symbol.for("undici.globalDispatcher.1")].constructor;
  return { dispatcher: new Agent({ allowH2: true, connect: { ca } }) };
}

async function send(module, call, signal, route) {
  const headers = call.key ? { "Idempotency-Key": call.key } : {};
  if (runtime === "axios") {
    const request = { url: call.url, method: call.method, headers, data: bodyOf(call), signal, responseType: "stream" };
    const response = await module.client
      .request({ ...request, ...route })
      .catch((error) => error.response ?? Promise.reject(error));
    await once(response.data.resume(), "end");
    return response.status;
  }
  const init = { method: call.method, headers, body: bodyOf(call), signal, duplex: "half", ...route };
  const input = call.bodyKind?.endsWith("equest") ? new Request(call.url, init) : call.url;
  if (call.bodyKind === "usedRequest") await input.text();
  const implementation = { "node-fetch2": nodeFetch2, "node-fetch3": nodeFetch3 }[runtime];
  const response = await module.fetchWithRetry(input, input === call.url ? init : undefined, implementation);
  await response.text();
  return response.status;
}

async function runJob({ module: path, calls, ca }) {
  const module = await import(pathToFileURL(path));
  const results = [];
  for (const call of calls) {
    const result = { status: 0, retries: [] };
    const caller = new AbortController();
    module.RETRY.onRetry = (retry) => {
      result.retries.push(retry);
      if (call.abort === "waiting") setTimeout(() => caller.abort(), 20);
    };
    if (call.abort === "running") setTimeout(() => caller.abort(), 1000);
    try {
      result.status = await send(module, call, caller.signal, routeOf(call, ca));
    } catch (error) {
      result.error = [error, error.cause, error.cause?.code ?? error.code].join(" ");
      result.unknown = error.outcomeUnknown === true;
    }
    results.push(result);
  }
  return results;
}

console.log(JSON.stringify(await Promise.all((await json(process.stdin)).map(runJob))));
