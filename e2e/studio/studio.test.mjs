import assert from "node:assert/strict";
import axe from "axe-core";
import { settled } from "./browser.mjs";
import { onBoth, rebound, views } from "./harness.mjs";
// One process runs them all, so that they share a browser.
import "./links.mjs";
import "./simulator.mjs";
import "./state.mjs";
import "./tune.mjs";

onBoth("each preset fills the line and the form", async (open) => {
  const { page, click, line } = await open();
  const expected = {
    aggressive: "5 500ms 1.5 125ms 5",
    conservative: "2 5s 2 none 3",
    "rate-limit-aware": "5 2s 2 500ms 4",
    standard: "3 1s 2 none 3",
  };
  for (const [preset, form] of Object.entries(expected)) {
    await click(`[data-preset=${preset}]`);
    assert.equal(await line(), JSON.parse(rebound("explain", "--preset", preset, "--json")).policy);
    const [retries, delay, unit, multiplier, jitter] = await Promise.all(
      ["retries", "delay", "unit", "multiplier", "jitter"].map((name) => page.inputValue(`#builder [name=${name}]`)),
    );
    assert.equal(
      `${retries} ${delay}${unit} ${multiplier} ${jitter} ${await page.locator("[name=status]:checked").count()}`,
      form,
    );
    assert.equal(await page.getAttribute("[aria-pressed=true]", "data-preset"), preset);
  }
});

onBoth("each field changes the line, which keeps what the form cannot show", async (open) => {
  const { page, fill, click, select, line, text } = await open();
  await fill("#line", "retry(2, resetAfter:1h, status:503|529) > BULKHEAD(7)");
  assert.equal(await page.inputValue("#builder-statuses"), "529");
  await click("#more summary");
  const fields = { retries: "4", delay: "250", multiplier: "3", cap: "10min", jitter: "20%", statuses: "425" };
  Object.assign(fields, { timeout: "2s", deadline: "1h", budget: "10%", breaker: "60%", limit: "5/s" });
  for (const [name, value] of Object.entries(fields)) await fill(`#builder-${name}`, value);
  await select("[name=unit]", "ms");
  await select("[name=writes]", "always");
  for (const code of [408, 429, 500, 502, 503, 504]) await click(`[value="${code}"]`);
  assert.equal(
    await line(),
    "DEADLINE(1h) > TIMEOUT(2s) > RETRY(retries:4, waitDuration:250ms, backoff:3, maxWait:10m, jitter:20%, budget:10%, resetAfter:1h, " +
      "status:408|425|429|500|502|504, methods:POST|PATCH) > CB(60%) > BULKHEAD(7) > LIMIT(5/s)",
  );
  assert.match(await text("#policies"), /Most attempts5Total wait10s to 12s.*repeats-writes/s);
});

onBoth("retyping a field loses nothing, and the other fields follow", async (open) => {
  const { page, fill, click, line } = await open();
  const policy = "CB(60%, wait:5s) > RETRY(4, budget:5%, reserve:9, methods:PATCH) > LIMIT(5/s) > LIMIT(99/min)";
  await fill("#line", policy);
  assert.equal(await page.inputValue("[name=writes]"), "listed");
  for (const [name, value] of Object.entries({ breaker: "20%", budget: "7%", limit: "6/s" })) {
    await fill(`#builder-${name}`, "");
    await click("#tab-go");
    await fill(`#builder-${name}`, value);
  }
  assert.equal(await line(), policy.replace("60%", "20%").replace("5%", "7%").replace("5/s", "6/s"));
  await fill("#builder-delay", "300");
  assert.equal(await page.inputValue("#builder-cap"), "5m");
});

onBoth("shadow, force and FAULT pass whole through the form, the line, the link and the profile", async (open) => {
  const policy =
    "RETRY(2, jitter:full) > CB(50%, force:open) > BULKHEAD(9, shadow:true) > LIMIT(5/s, shadow:true) > FAULT(5%, delay:1s)";
  const { page, fill, click, select, line, text, linked } = await open(`#policy=${encodeURIComponent(policy)}`);
  const shown = ["force", "breakerShadow", "limitShadow", "fault", "faultDelay"].map((name) =>
    page.inputValue(`#builder-${name}`),
  );
  assert.deepEqual(await Promise.all(shown), ["open", "", "true", "5%", "1s"]);
  assert.match(await text("#policies"), /breaker-forced.*note: .*shadowed.*injects-faults/s);
  await select("#builder-force", "");
  await select("#builder-breakerShadow", "true");
  await fill("#builder-limit", "6/s");
  await fill("#builder-faultStatus", "503");
  const edited = policy.replace("force:open", "shadow:true").replace("5/s", "6/s").replace("delay", "status:503, delay");
  assert.equal(await line(), edited);
  assert.equal(await linked("policy"), edited);
  await click("#tab-yaml");
  assert.equal(await text("#code .string >> nth=-1"), `"${edited}"`);
  await fill("#builder-fault", "");
  assert.doesNotMatch(await line(), /FAULT/);
  assert.ok(await page.isHidden("#builder-faultStatus"));
});

onBoth("each tab shows, and copies, what rebound gen prints", async (open) => {
  const { fill, click, text, clipboard } = await open();
  const policy = "TIMEOUT(2s) > RETRY(4, backoff:2, jitter:full) > CB(50%)";
  await fill("#line", policy);
  for (const target of ["axios", "fetch", "go", "js", "grpc", "envoy"]) {
    await click(`#tab-${target}`);
    const printed = rebound("gen", target, "-p", policy, "--lossy");
    assert.equal(await text("#code"), printed);
    assert.match(await text("#remarks"), /CB\(50%\): left out/);
    await click("#copy-code");
    assert.equal(await clipboard(), printed);
  }
  for (const target of ["rebound", "yaml"]) {
    await click(`#tab-${target}`);
    assert.equal(await text("#code .string >> nth=-1"), `"${policy}"`);
  }
  await click("#tab-fetch");
  await click("#typescript");
  assert.equal(await text("#code"), rebound("gen", "fetch", "-p", policy, "--lossy", "--typescript"));
});

onBoth("the longest time is given with and without Retry-After", async (open) => {
  const { fill, text } = await open();
  await fill("#line", "TIMEOUT(1s) > RETRY(4, backoff:2, maxWait:10s)");
  assert.match(await text(".policy dl"), /Longest time11s if the server asks for no waitWith Retry-After34s/);
  await fill("#line", "TIMEOUT(1s)");
  assert.match(await text(".policy dl"), /Longest time1s$/);
});

onBoth("the boxes agree with the line, and none is accepted where it is shown", async (open) => {
  const { page, fill, click, line, text } = await open();
  const ticked = () => page.$$eval("[name=status]:checked", (boxes) => boxes.map((box) => box.value).join(" "));
  await click('[value="503"]');
  await fill("#builder-statuses", "5xx");
  assert.equal(await ticked(), "500 502 503 504");
  assert.ok(await page.isDisabled('[value="503"]'));
  await click('[value="429"]');
  await fill("#builder-statuses", "");
  assert.equal(await ticked(), "429 502 504");
  assert.match(await line(), /status:429\|502\|504\)/);

  await fill("#line", "DEADLINE(9s) > TIMEOUT(1s) > RETRY(budget:5%, status:4xx) > CB > LIMIT(5/s)");
  assert.equal(await ticked(), "408 429");
  for (const input of await page.locator("#builder [placeholder=none]:visible").all()) await input.fill("none");
  await settled(page);
  assert.equal(await line(), "RETRY(status:4xx)");
  assert.equal(await text("#builder .stale-note"), "");
});

onBoth("the form says how long the breaker stays open", async (open) => {
  const { fill, click, line, text } = await open("#policy=RETRY");
  await click("#more summary");
  await fill("#builder-breaker", "50%");
  assert.equal(await line(), "RETRY > CB(50%)");
  assert.match(await text("#opening"), /for 1s, and longer .* up to 10s/);
  await fill("#builder-open", "5s");
  assert.match(await text("#opening"), /for 5s each time/);
  await fill("#builder-maxOpen", "1m");
  assert.equal(await line(), "RETRY > CB(50%, wait:5s, maxWait:1m)");
  await fill("#builder-maxOpen", "x");
  await fill("#builder-breaker", "");
  await fill("#builder-breaker", "20%");
  assert.equal(await line(), "RETRY > CB(20%, wait:5s)");
});

onBoth("the double burst fits any window, and is marked between the boundaries", async (open) => {
  const { page, fill, click, text } = await open("#view=limits");
  await fill("#limits-window", "1min");
  await click("#double-burst");
  assert.equal(await text("#limits .stale-note"), "");
  assert.match(await text('#limits tr:has-text("Fixed")'), /10$/);
  assert.equal(await page.locator("[data-tip^='A window ends']").count(), 16);
  const stretch = await page.locator("[data-tip^='Fixed window: 10 pass']").boundingBox();
  const boundary = await page.locator("[data-tip='A window ends at 1m']").first().boundingBox();
  assert.ok(stretch.x < boundary.x && boundary.x < stretch.x + stretch.width);
  assert.equal(await page.locator("[data-tip^='Sliding window: ']").count(), 0);
});

onBoth("all can be read with no mouse, on a narrow screen", async (open) => {
  const { page, fill, click, press, text } = await open("", { viewport: { width: 375, height: 700 } });
  assert.equal(await page.innerText(".waits"), "Waits: 1s, 2s, 4s");
  await fill("#builder-cap", "10ms");
  assert.match(await text("#builder-cap-error"), /^Max delay cap \(10ms\) is shorter than Initial delay/);
  await click("[data-view=backoff]");
  await press("#each-wait summary", "Enter");
  assert.match(await page.innerText("#each-wait tbody tr >> nth=3"), /^4\s+1s\s+4s\s+8s\s/);
  for (const view of ["backoff", "limits", "sim"]) {
    await click(`[data-view=${view}]`);
    const edges = await page.$$eval(`#${view} td`, (cells) => cells.map((cell) => cell.getBoundingClientRect().right));
    assert.ok(Math.min(...edges) > 0 && Math.max(...edges) <= 363, view);
  }
  for (const column of ["p99", "Normal"]) assert.ok(await page.isVisible(`#sim td[data-label=${column}]`));
});

onBoth("a pinned policy stays beside the one that changes", async (open) => {
  const { page, click } = await open();
  await click("#pin");
  await click("[data-preset=aggressive]");
  const [own, pinned] = await page.locator(".policy").all();
  assert.match(await own.textContent(), /Most attempts6/);
  assert.match(await pinned.textContent(), /Pinned.*Most attempts4/);
  assert.equal((await own.boundingBox()).y, (await pinned.boundingBox()).y);
  await click("#pin");
  assert.equal(await page.locator(".policy").count(), 1);
});

onBoth("the seed holds still until it is rerolled, and marks show their values", async (open) => {
  const { page, fill, click, text } = await open("#view=backoff");
  const first = () => page.getAttribute("[data-tip^='Full jitter, retry 1:']", "data-tip");
  const before = await first();
  for (const [name, value] of Object.entries({ attempts: "5", cap: "20s", factor: "3" })) await fill(`#backoff-${name}`, value);
  assert.equal(await first(), before);
  await click("#reroll");
  assert.notEqual(await first(), before);
  await fill("#backoff-base", "2s");
  assert.match(await text("#backoff table"), /Fixed8s.*Linear20s.*Exponential46s/);
  await page.hover("[data-tip^='Linear, retry 4']");
  assert.equal(await text("#tip"), "Linear, retry 4: 8s");
});

onBoth("the limiters follow their fields, the double burst and the builder", async (open) => {
  const { page, fill, click, text } = await open("#view=limits");
  const row = async (name) => (await page.locator(`#limits tr:has-text("${name}") td`).allTextContents()).join(" ");
  for (const [name, value] of Object.entries({ limit: "10", window: "2s", rate: "0", burst: "25" }))
    await fill(`#limits-${name}`, value);
  assert.deepEqual([await row("Token"), await row("Leaky")], ["10 0 15 10", "1 10 14 10"]);
  await click("#double-burst");
  assert.match(await row("Fixed"), / 20$/);
  assert.match(await row("Sliding"), / 10$/);
  assert.match(await text("#fleet"), /^Only while.*8\/s/);
  await click("[data-view=builder]");
  await fill("#builder-retries", "1");
  await click("[data-view=limits]");
  assert.match(await text("#fleet"), /^Yes/);
  await fill("#limits-clients", "6");
  await fill("#limits-calls", "1");
  assert.match(await text("#fleet"), /^No/);
});

onBoth("a link reproduces every view", async (open) => {
  const a = await open();
  await a.click("#pin");
  await a.fill("#builder-retries", "7");
  await a.click("#tab-js");
  await a.click("#typescript");
  await a.click("[data-view=limits]");
  await a.click("#double-burst");
  await a.click("[data-view=backoff]");
  await a.click("#reroll");
  await a.click("#copy-link");
  const link = await a.clipboard();
  await a.page.waitForFunction((link) => location.href === link, link);
  const b = await open(new URL(link).hash);
  assert.ok(await b.page.isVisible("#backoff"));
  for (const view of views) {
    await a.click(`[data-view=${view}]`);
    await b.click(`[data-view=${view}]`);
    assert.equal(await b.page.innerHTML(`#${view} .results`), await a.page.innerHTML(`#${view} .results`));
  }
});

onBoth("a bad value gets a message at its field, and the last good result stays", async (open) => {
  const { page, fill, click, text } = await open();
  for (const [view, field] of [
    ["builder", "retries"],
    ["builder", "delay"],
    ["backoff", "attempts"],
    ["limits", "rate"],
  ]) {
    await click(`[data-view=${view}]`);
    const chart = await page.innerHTML(`#${view} .chart`);
    for (const value of ["", "-1", "999999999999"]) {
      await fill(`#${view}-${field}`, value);
      assert.notEqual(await text(`#${view}-${field}-error`), "");
      assert.equal(await page.getAttribute(`#${view}-${field}`, "aria-invalid"), "true");
      assert.ok(await page.isVisible(`#${view} .stale-note`));
      assert.equal(await page.innerHTML(`#${view} .chart`), chart);
    }
    await fill(`#${view}-${field}`, "5");
    assert.ok(await page.isHidden(`#${view} .stale-note`));
  }
});

onBoth("text from a link stays text", async (open) => {
  const markup = `"><img src=x id=injected>`;
  const names = ["policy", "pinned", "tab", "backoff.base", "limits.rate", "sim.scenario"];
  const { page, click, text, line } = await open(`#${new URLSearchParams(names.map((name) => [name, markup]))}&view=constructor`);
  assert.equal(await line(), markup);
  assert.match(await text("#line-error"), /column 1/);
  for (const view of views) await click(`[data-view=${view}]`);
  assert.equal(await page.locator("#injected").count(), 0);
});

onBoth("it works by keyboard", async (open) => {
  const { page, line, text } = await open();
  const press = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
    await settled(page);
  };
  await press("Tab", "ArrowRight");
  assert.ok(await page.isVisible("#backoff"));
  await press("Home", "Tab", "Tab", "Tab", "Enter");
  assert.match(await line(), /retries:5/);
  await press(...Array(5).fill("Tab"), "9", "Enter");
  assert.match(await line(), /retries:9/);
  await page.focus("#tab-axios");
  await press("End");
  assert.match(await text("#code"), /retry_policy/);
});

onBoth("axe finds nothing serious, and nothing overflows, narrow or wide, light or dark", async (open) => {
  for (const [colorScheme, width] of [
    ["light", 375],
    ["dark", 1280],
  ]) {
    const hash = `#${new URLSearchParams({ policy: "DEADLINE(1s) > RETRY(9, jitter:20%) > CB", pinned: "RETRY" })}`;
    const { page, click, fill } = await open(hash, { colorScheme, viewport: { width, height: 800 } });
    await page.evaluate(axe.source);
    for (const view of views) {
      await click(`[data-view=${view}]`);
      if (view === "backoff") await fill("#backoff-cap", "");
      const { violations } = await page.evaluate(() => axe.run());
      const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
      assert.deepEqual(
        serious.map(({ id, nodes }) => `${view} ${id}: ${nodes[0].html}`),
        [],
      );
      assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), view);
    }
  }
});
