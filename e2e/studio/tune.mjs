import assert from "node:assert/strict";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import axe from "axe-core";
import { settled } from "./browser.mjs";
import { onBoth, rebound } from "./harness.mjs";

const blip = `duration: 5s
load: {rate: 4/s, patience: 2s}
server: {latency: 10ms}
faults: [{kind: throttle, at: 1s, for: 1s}]
expect: {succeeded: 99%}
policies: {"<i id=injected>": RETRY(1)}`;

function commandsAnswer() {
  const folder = mkdtempSync(join(tmpdir(), "rebound-"));
  try {
    writeFileSync(join(folder, "blip.yaml"), blip);
    return JSON.parse(rebound("tune", join(folder, "blip.yaml"), "--json")).policy;
  } finally {
    rmSync(folder, { recursive: true });
  }
}

onBoth("Find a policy can be stopped, gives the command's line, and opens it in the builder", async (open) => {
  const { page, click, fill, text, line, travel } = await open("#view=sim&policy=RETRY(1)", {
    viewport: { width: 375, height: 800 },
  });
  // Stop is pressed by the page at the first progress, however fast or slow the machine.
  const stopped = page.$eval("#tune progress", (bar) => {
    return new Promise((resolve) => {
      const observer = new MutationObserver(() => {
        if (bar.value === 0) return;
        observer.disconnect();
        resolve(document.getElementById("tune-run").textContent);
        document.getElementById("tune-run").click();
      });
      observer.observe(bar, { attributes: true });
    });
  });
  await fill("#sim-load", "40");
  await page.click("#tune-run");
  assert.equal(await stopped, "Stop");
  await settled(page);
  assert.equal(await text("#tune-status"), "Stopped.");
  assert.ok(await page.isHidden("#found"));

  await fill("#sim-scenario", blip);
  assert.deepEqual([await page.inputValue("#sim-fault"), await page.isVisible("#sim-capacity")], ["throttle", true]);
  assert.equal(await text(".gate >> nth=0"), "It misses expect: succeeded is 80%, which is 19 points under 99%.");
  await click("#tune-run");
  const found = await text("#found-line");
  assert.equal(found, commandsAnswer());
  assert.match(await text("#found-steps"), /RETRY\(.*\) keeps 20.00 points more/);
  assert.match(await text("#found-comparisons"), /tuned100.00%.*metYour policy80.00%.*missed<i id=injected>.*default/);
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate(() => axe.run("#tune"));
  assert.deepEqual(violations, []);
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));

  await click("#found-open");
  assert.ok(await page.isVisible("#builder"));
  assert.equal(await line(), found);
  await click("[data-view=sim]");
  assert.equal(await text(".gate >> nth=0"), "It meets expect.");
  await travel("back");
  await travel("back");
  assert.equal(await line(), "RETRY(1)");

  await fill("#sim-for", "2s");
  assert.ok(await page.isHidden("#found"));
});
