// Tests of the modules that compilers_test.go has generated in the working directory.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { setTimeout as pause } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import axios from "axios";
import axiosRetry from "axios-retry";

const load = (name) => import(pathToFileURL(name));
const boom = new Error("always fails");
const fail = () => Promise.reject(boom);

test("it gives up with the count and the cause, and reports each wait", async () => {
  const { withRetry } = await load("plain.cjs");
  const seen = [];
  const onRetry = (retry) => seen.push(retry);
  await assert.rejects(withRetry(fail, { onRetry }), { message: "Failed after 3 attempts: always fails", cause: boom });
  await assert.rejects(withRetry(fail, { onRetry, maxAttempts: 2, baseDelayMs: 1 }), /after 2 attempts/);
  const retry = (attempt, delay) => ({ attempt, delay, error: boom });
  assert.deepEqual(seen, [retry(1, 10), retry(2, 20), retry(1, 1)]);
});

test("an error that is refused is thrown as it is", async () => {
  const { withRetry } = await load("plain.cjs");
  await assert.rejects(withRetry(fail, { shouldRetry: async () => false }), (error) => error === boom);
});

test("an abort ends a wait, or prevents the call", async () => {
  const { withRetry } = await load("plain.cjs");
  const caller = new AbortController();
  const options = { baseDelayMs: 60_000, signal: caller.signal, onRetry: () => setTimeout(() => caller.abort(), 5) };
  await assert.rejects(withRetry(fail, options), { name: "AbortError" });
  await assert.rejects(withRetry(assert.fail, options), { name: "AbortError" });
});

test("time limits hold for a call that ignores its signal", async () => {
  const { withRetry } = await load("limited.mjs");
  const signals = [];
  const hang = ({ signal }) => new Promise(() => signals.push(signal));
  await assert.rejects(withRetry(hang), (error) => error.cause.name === "TimeoutError");
  assert.ok(signals.length >= 2 && signals.length <= 4 && signals.every((signal) => signal.aborted));
});

test("calls share the budget, and successes refill it", async () => {
  const { withRetry } = await load("budget.mjs");
  await assert.rejects(withRetry(fail), /after 3 attempts/);
  await assert.rejects(withRetry(fail), /after 1 attempt:/);
  assert.deepEqual([await withRetry(() => 1), await withRetry(() => 2)], [1, 2]);
  await assert.rejects(withRetry(fail), /after 2 attempts/);
});

test("fetch retries a proxy's passing failure to open a tunnel, as undici reports it", async (t) => {
  const { fetchWithRetry, RETRY } = await load("fetch.mjs");
  t.mock.method(RETRY, "onRetry", () => {});
  for (const [status, attempts] of Object.entries({ 429: 3, 503: 3, 403: 1, 407: 1 })) {
    const answer = new Error(`Proxy response (${status}) !== 200 when HTTP Tunneling`);
    const cause = Object.assign(new DOMException("Request was cancelled."), { cause: answer });
    const send = t.mock.fn(() => Promise.reject(new TypeError("fetch failed", { cause })));
    await assert.rejects(fetchWithRetry("https://127.0.0.1:1/", {}, send), { cause });
    assert.equal(send.mock.callCount(), attempts);
  }
});

test("in axios, an interceptor cannot change the key, and a write that never left is resent", async (t) => {
  const { addRetry, RETRY } = await load("axios.cjs");
  const retries = t.mock.method(RETRY, "onRetry", () => {}).mock;
  const keys = [];
  const server = createServer((request, response) => {
    keys.push(request.headers["idempotency-key"]);
    response.writeHead(503, { Connection: "close" }).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${server.address().port}`;
  const instance = addRetry(axios.create());
  instance.interceptors.request.use((config) => {
    config.headers["Idempotency-Key"] = `key-${keys.length}`;
    return config;
  });
  await assert.rejects(instance.post(url, { pay: 10 }), { status: 503 });
  await once(server.close(), "close");
  assert.deepEqual(keys, ["key-0", "key-0", "key-0"]);

  await assert.rejects(
    addRetry(axios.create()).post(url, "pay"),
    (error) => error.code === "ECONNREFUSED" && !error.outcomeUnknown,
  );
  assert.equal(retries.callCount(), 4);
});

// Serves the handler, and returns its URL and the writes that it has been sent.
async function serve(t, handler) {
  const writes = [];
  const server = createServer(async (request, response) => {
    const body = await text(request);
    if (request.method === "POST") writes.push([body, request.headers["idempotency-key"]]);
    handler(request, response.setHeader("Connection", "close"));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}/orders`, writes };
}

for (const adapter of ["http", "fetch"]) {
  test(`axios's ${adapter} adapter does not repeat a write whose redirect is throttled`, async (t) => {
    const { addRetry } = await load("axios.cjs");
    const { url, writes } = await serve(t, ({ method }, response) => {
      response.writeHead(method === "POST" ? 303 : 429, { Location: "/orders" }).end();
    });
    const ending = adapter === "http" ? { outcomeUnknown: true } : { status: 429 }; // the other cannot see the redirect
    await assert.rejects(addRetry(axios.create({ adapter })).post(url, "pay"), ending);
    assert.deepEqual(writes, [["pay", undefined]]);
  });
}

test("fetch sends the key and the body on every attempt, however they were given", async (t) => {
  const { fetchWithRetry, RETRY } = await load("fetch.mjs");
  t.mock.method(RETRY, "onRetry", () => {});
  const headers = new Headers({ "Idempotency-Key": "k" });
  const post = { method: "POST", body: "pay" };
  for (const init of [{ ...post, headers: headers.entries() }, new Request("http://127.0.0.1/old", { ...post, headers })]) {
    const { url, writes } = await serve(t, (_, response) => response.writeHead(503).end());
    assert.equal((await fetchWithRetry(url, init)).status, 503);
    assert.deepEqual(writes, Array(3).fill(["pay", "k"]));
  }
});

test("axios runs each interceptor once, and hands them the caller's config", async (t) => {
  const { addRetry, RETRY } = await load("axios.cjs");
  t.mock.method(RETRY, "onRetry", () => {});
  const statuses = [503, 401, 503, 200];
  const { url, writes } = await serve(t, (_, response) => response.writeHead(statuses.shift()).end('{"ok":true}'));
  const instance = addRetry(addRetry(axios.create({ headers: { "Idempotency-Key": "k" } })));
  const wrap = t.mock.fn((config) => (config.renewed ? config : Object.assign(config, { data: { wrapped: config.data } })));
  instance.interceptors.request.use(wrap);
  instance.interceptors.response.use(
    (response) => response.data,
    (error) => instance({ ...error.config, renewed: true }), // as when a token is renewed
  );
  assert.deepEqual(await instance.post(url, 10), { ok: true });
  assert.deepEqual(writes, Array(4).fill(['{"wrapped":10}', "k"]));
  assert.equal(wrap.mock.callCount(), 2);
});

test("in axios, a deadline rejects as a timeout, and an abort as an abort", async (t) => {
  const { client } = await load("deadline.mjs");
  const { url } = await serve(t, () => {});
  await assert.rejects(client.get(url), { code: "ETIMEDOUT", message: "timed out after 300 ms" });
  const caller = new AbortController();
  setTimeout(() => caller.abort(), 5);
  await assert.rejects(client.get(url, { signal: caller.signal }), axios.isCancel);
});

test("fetch resends what it was given, whatever the caller changes later", async (t) => {
  const { fetchWithRetry, RETRY } = await load("fetch.mjs");
  t.mock.method(RETRY, "onRetry", () => {});
  const form = new FormData();
  form.set("a", "pay");
  for (const body of [Buffer.from("pay"), new URLSearchParams("a=pay"), form]) {
    const { url, writes } = await serve(t, (_, response) => response.writeHead(503).end());
    const target = new URL(url);
    const call = fetchWithRetry(target, { method: "POST", headers: { "Idempotency-Key": "k" }, body });
    target.protocol = "https";
    if (Buffer.isBuffer(body)) body.fill("x");
    else body.set("a", "x");
    await call;
    assert.equal(writes.filter(([sent]) => sent.includes("pay")).length, 3);
  }
});

test("fetch keeps a Request's referrer policy, and takes null for init", async (t) => {
  const { fetchWithRetry } = await load("fetch.mjs");
  const { url } = await serve(t, (request, response) => response.end(request.headers.referer));
  const request = new Request(url, { referrer: `${url}?secret`, referrerPolicy: "origin" });
  assert.equal(await (await fetchWithRetry(request, null)).text(), new URL("/", url).href);
});

test("the caller's timeout still ends a stalled body after a collection", async (t) => {
  const { fetchWithRetry } = await load("fetch.mjs");
  const { url } = await serve(t, (_, response) => response.write("half"));
  const response = await fetchWithRetry(url, { signal: AbortSignal.timeout(3000) });
  await pause(1).then(gc);
  await assert.rejects(Promise.race([response.text(), pause(30_000, "hung", { ref: false })]), {
    name: /^(Timeout|Abort)Error$/,
  });
});

test("a caller's long-lived signal keeps no result alive", async () => {
  const { withRetry } = await load("limited.mjs");
  const { signal } = new AbortController();
  const result = new WeakRef(await withRetry(() => ({}), { signal }));
  await pause(1).then(gc);
  assert.equal(result.deref(), undefined);
  assert.equal(signal.aborted, false);
});

test("axios retries once over, however often it is wrapped, and in derived instances", async (t) => {
  const [{ addRetry, client, RETRY }, other] = await Promise.all([load("axios.cjs"), load("deadline.mjs")]);
  t.mock.method(RETRY, "onRetry", () => {});
  for (const instance of [client.create(), addRetry(other.addRetry(axios.create())).create({ timeout: 60_000 })]) {
    const { url, writes } = await serve(t, (_, response) => response.writeHead(429).end());
    const { config } = await instance.post(url, "pay").catch((error) => error);
    await assert.rejects(client.request(config), { status: 429 });
    assert.equal(writes.length, 6);
  }
});

test("axios resends what it was given, whatever the caller changes later", async (t) => {
  const { client, RETRY } = await load("axios.cjs");
  const [params, data] = [new URLSearchParams("id=1"), Buffer.from("pay")];
  t.mock.method(RETRY, "onRetry", () => [params.set("id", "2"), data.fill("x")]);
  const { url, writes } = await serve(t, ({ url }, response) => response.writeHead(url.endsWith("id=1") ? 429 : 400).end());
  await assert.rejects(client.post(url, data, { params }), { status: 429 });
  assert.deepEqual(writes, Array(3).fill(["pay", undefined]));
});

test("in fetch, an undefined key is no key, and a Request's key cannot change", async (t) => {
  const { fetchWithRetry, RETRY } = await load("fetch.mjs");
  const { url, writes } = await serve(t, (_, response) => response.writeHead(503).end());
  const request = new Request(url, { method: "POST", body: "pay", headers: { "Idempotency-Key": "k" } });
  t.mock.method(RETRY, "onRetry", () => request.headers.set("Idempotency-Key", "other"));
  await fetchWithRetry(url, { method: "POST", body: "pay", headers: { "Idempotency-Key": undefined } });
  await fetchWithRetry(request);
  assert.deepEqual(writes, [["pay", "undefined"], ...Array(3).fill(["pay", "k"])]);
});

const drop = (request) => request.socket.destroy();

test("axios-retry, around the policy or on a request, cannot make axios repeat a write", async (t) => {
  const { addRetry, client } = await load("axios.cjs");
  const wrapped = addRetry(axios.create());
  axiosRetry(wrapped);
  for (const [instance, options] of [
    [wrapped, {}],
    [client, { "axios-retry": { retryCondition: () => true } }],
  ]) {
    const { url, writes } = await serve(t, drop);
    await assert.rejects(instance.post(url, "pay", options), { code: "ECONNRESET", outcomeUnknown: true });
    assert.equal(writes.length, 1);
  }
});

test("axios marks a rejection only if it leaves the write in doubt", async (t) => {
  const { client, RETRY } = await load("axios.cjs");
  t.mock.method(RETRY, "onRetry", () => {});
  const status = (code) => (_, response) => response.writeHead(code).end();
  const cut = (request, response) => response.writeHead(201, { "Content-Length": 9 }).write("half", () => drop(request));
  for (const [method, handler, marked] of [
    ["post", status(500), true],
    ["post", cut, true],
    ["post", status(400), undefined],
    ["post", status(429), undefined],
    ["get", status(500), undefined],
    ["get", cut, undefined],
  ]) {
    const { url } = await serve(t, handler);
    await assert.rejects(client.request({ url, method }), (error) => error.outcomeUnknown === marked);
  }
});

test("in axios, a validateStatus that accepts 409 does not hide a write in doubt", async (t) => {
  const { client, RETRY } = await load("axios.cjs");
  t.mock.method(RETRY, "onRetry", () => {});
  const { url, writes } = await serve(t, (request, response) =>
    writes.length === 1 ? drop(request) : response.writeHead(409).end(),
  );
  const options = { headers: { "Idempotency-Key": "k" }, validateStatus: () => true };
  await assert.rejects(client.post(url, "pay", options), { outcomeUnknown: true });
  assert.equal(writes.length, 3);
  assert.equal((await client.post(url, "pay", options)).status, 409);
});

test("withRetry does not repeat a write whose outcome is unknown", async (t) => {
  const [{ withRetry }, { fetchWithRetry }, { client }] = await Promise.all(["plain.cjs", "fetch.mjs", "axios.cjs"].map(load));
  const { url, writes } = await serve(t, drop);
  for (const write of [() => fetchWithRetry(url, { method: "POST" }), () => client.post(url)]) {
    await assert.rejects(withRetry(write), { outcomeUnknown: true });
  }
  assert.equal(writes.length, 2);
});

test("fetch marks an aborted write, but not the reason that other calls share", async (t) => {
  const { fetchWithRetry } = await load("fetch.mjs");
  const caller = new AbortController();
  const { url, writes } = await serve(t, () => caller.abort());
  const write = () => fetchWithRetry(url, { method: "POST", signal: caller.signal });
  await assert.rejects(write(), { name: "AbortError", outcomeUnknown: true });
  await assert.rejects(write(), (error) => error === caller.signal.reason && !error.outcomeUnknown);
  assert.equal(writes.length, 1);
});
