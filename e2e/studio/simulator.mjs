import assert from "node:assert/strict";
import { settled } from "./browser.mjs";
import { onBoth, small } from "./harness.mjs";

onBoth("the simulator's form answers the plain question, for the user's policy first", async (open) => {
  const { page, fill, select, text, linked } = await open("#view=sim&policy=RETRY(1)");
  for (const [name, value] of Object.entries({ load: "20", capacity: "25", for: "10s", duration: "90s" }))
    await page.fill(`#sim-${name}`, value);
  await select("#sim-fault", "stall");
  // A backlog of 200 at 15s drains at 5 a second.
  const verdict = await text(".verdict:has(b) >> nth=0");
  assert.match(verdict, /^Your policy: normal at 5[4-6]s.*This assumes that .*queue is unbounded.*RETRY\(1\)$/);
  assert.equal(await page.locator("#sim svg[aria-label^=Latency] [data-tip=stall]").count(), 1);
  await fill("#sim-patience", "2s");
  assert.match(await text(".verdict:has(b) >> nth=0"), /but only .* of calls succeed.*callers leave after 2s/);
  assert.equal(await page.locator("#verdicts .good").count(), 0);
  assert.match(await page.inputValue("#sim-scenario"), /rate: 20\/s, patience: 2s.*kind: stall.*once: RETRY\(1\)/s);
  assert.equal(await linked("sim.scenario"), await page.inputValue("#sim-scenario"));

  await fill("#sim-for", "10");
  assert.match(await text("#sim-for-error"), /^"10" has no unit/);
  assert.match(await text("#sim .stale-note"), /Out of date.*For how long/);
});

onBoth("each policy is run against each guard, and shown with its own line", async (open) => {
  const { page, fill, text } = await open("#view=sim&policy=LIMIT(auto)");
  await fill(
    "#sim-scenario",
    "duration: 5s\ntiers: 2\nload: {rate: 10/s}\nserver: {capacity: 50/s, guard: [none, BULKHEAD(auto)]}\npolicies: {a: RETRY}",
  );
  assert.match(await text("#verdicts"), /^Your policy with no guard: .*Your policy with BULKHEAD\(auto\): .*a with no guard: /);
  assert.deepEqual(await page.locator("#verdicts code").allTextContents(), ["LIMIT(auto)", "LIMIT(auto)"]);
});

onBoth("an edited scenario is run and linked, or marked if it is not valid", async (open) => {
  const { page, fill, text, linked } = await open("#view=sim");
  assert.match(await text("#verdicts"), /^Your policy: .*100% of calls.*once: .*85% of calls/);
  await fill("#sim-scenario", small.replace("3s", "3"));
  assert.match(await text("#sim-scenario-error"), /line 4:\d+: for "3" has no unit/);
  assert.ok(await page.isVisible("#sim .stale-note"));
  const edited = small.replace("3s", "4s").replace("once", '"<i id=injected>"');
  await fill("#sim-scenario", edited);
  assert.match(await text("#verdicts"), /<i id=injected>: .*80% of calls/);
  assert.equal(await page.locator("#injected").count(), 0);
  assert.ok(await page.isHidden("#sim .stale-note"));
  assert.deepEqual([await linked("sim.scenario"), await page.inputValue("#sim-for")], [edited, "4s"]);
});

onBoth("a run shows its progress, holds up no other view, and stops", async (open) => {
  const { page, fill, text } = await open("#view=sim");
  const before = await text("#verdicts");
  // Stop is pressed by the page at the first progress, however fast or slow the machine.
  const stopped = page.$eval("progress", (bar) => {
    return new Promise((resolve) => {
      const observer = new MutationObserver(() => {
        if (bar.value === 0) return;
        observer.disconnect();
        resolve(bar.value);
        document.getElementById("sim-run").click();
      });
      observer.observe(bar, { attributes: true });
    });
  });
  await page.fill("#sim-duration", "30m");
  assert.ok((await stopped) > 0);
  await settled(page);
  assert.deepEqual([await text("#run-status"), await text("#verdicts")], ["Stopped.", before]);
  assert.match(await text("#sim .stale-note"), /Out of date/);

  await page.click("#sim-run");
  await page.click("[data-view=builder]");
  await fill("#builder-retries", "1");
  await page.click("[data-view=sim]");
  await fill("#sim-duration", "22s");
  assert.match(await text("#verdicts code"), /retries:1/);
  assert.equal(await text("#sim td"), "220");
  assert.ok(await page.isHidden("#sim .stale-note"));
});
