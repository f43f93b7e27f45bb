// Tests, in virtual time, the budgets of the modules that budgets_test.go has generated in the working directory.
import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate as settle } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { AxiosError } from "axios";

const url = "http://127.0.0.1/";
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

// Each makes a call, whose attempts get their status from serve, and gives the last one.
const callers = {
  async fetch({ fetchWithRetry }, serve, signal, to = url) {
    const send = async () => new Response(null, { status: await serve() });
    return (await fetchWithRetry(to, { signal }, send)).status;
  },
  async axios({ client }, serve, signal, to = url) {
    const adapter = async (config) => {
      const response = { status: await serve(), headers: {}, config };
      if (response.status === 200) return response;
      throw new AxiosError("down", "ERR_BAD_RESPONSE", config, {}, response);
    };
    return (await client.get(to, { adapter, signal })).status;
  },
  js({ withRetry }, serve, signal) {
    return withRetry(async () => ((await serve()) === 200 ? 200 : Promise.reject(new Error("down"))), { signal });
  },
};

// The calls start gap ms apart, or else in turn, and those that are left at the end are aborted.
const cases = [
  { name: "a blip", policy: "default", outage: 50, calls: 200, gap: 0.25, end: 5000, lost: 20, attempts: 500 },
  { name: "a batch in an outage", policy: "default", outage: 10_000, calls: 300, end: 20_000, lost: 30, attempts: 400 },
  { name: "a dead service", policy: "default", outage: Infinity, calls: 300, gap: 10, end: 5000, lost: 300, attempts: 350 },
  { name: "a blip, for ever", policy: "forever", outage: 50, calls: 200, gap: 0.25, end: 10_000, lost: 0, attempts: 500 },
  {
    name: "a dead service, for ever",
    policy: "forever",
    outage: Infinity,
    calls: 200,
    gap: 10,
    end: 10_000,
    lost: 200,
    attempts: 250,
  },
];

function seeded(seed) {
  return () => {
    seed = (seed * 48271) % 2147483647;
    return seed / 2147483647;
  };
}

for (const [target, makeCall] of Object.entries(callers)) {
  for (const { name, policy, outage, calls, gap, end, ...most } of cases) {
    test(`${target}: ${name}`, async (t) => {
      t.mock.timers.enable({ apis: ["setTimeout", "Date"] });
      Math.random = seeded(123456789);
      const module = await import(`${pathToFileURL(`${target}-${policy}.mjs`)}?${name}`); // with a budget of its own
      module.RETRY.onRetry = () => {};
      let [attempts, kept] = [0, 0];
      const serve = async () => {
        attempts += 1;
        const status = Date.now() < outage ? 503 : 200;
        await pause(2);
        return status;
      };
      const callersLeft = [];
      const call = async () => {
        const caller = new AbortController();
        callersLeft.push(caller);
        if ((await makeCall(module, serve, caller.signal).catch(() => 0)) === 200) kept += 1;
      };
      let previous = Promise.resolve();
      for (let i = 0; i < calls; i++) previous = (gap ? pause(i * gap) : previous).then(call);
      while (Date.now() < end && kept < calls) {
        t.mock.timers.tick(2);
        await settle();
      }
      for (const caller of callersLeft) caller.abort();
      t.diagnostic(`${calls - kept} of ${calls} lost, in ${attempts} attempts`);
      assert.ok(calls - kept <= most.lost && attempts >= calls && attempts <= most.attempts);
    });
  }
}

for (const target of ["fetch", "axios"]) {
  test(`${target}: a dead host leaves another its retries`, async () => {
    const module = await import(`${pathToFileURL(`${target}-default.mjs`)}?hosts`);
    Object.assign(module.RETRY, { baseDelayMs: 1, maxDelayMs: 1, onRetry() {} });
    const attemptsAt = async (to) => {
      let attempts = 0;
      const serve = () => {
        attempts += 1;
        return 503;
      };
      await callers[target](module, serve, undefined, to).catch(() => {});
      return attempts;
    };
    for (let i = 0; i < 20; i++) await attemptsAt(`${url}${i}`);
    assert.ok((await attemptsAt(`${url}other`)) < module.RETRY.maxAttempts);
    assert.equal(await attemptsAt("http://127.0.0.2/"), module.RETRY.maxAttempts);
  });
}
