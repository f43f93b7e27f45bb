// What the user typed is never lost, and nothing claims to be current when it is not.
import assert from "node:assert/strict";
import { settled } from "./browser.mjs";
import { onBoth, rebound, small } from "./harness.mjs";

onBoth("the code is the tab's, and is not copied while a field is invalid", async (open) => {
  const { page, fill, click, text, clipboard } = await open("#policy=RETRY(3)");
  await page.evaluate(() => navigator.clipboard.writeText("mine"));
  await fill("#builder-retries", "x");
  await click("#tab-go");
  assert.equal(await text("#builder [aria-selected=true]"), "Go");
  assert.equal(await text("#code"), rebound("gen", "go", "-p", "RETRY(3)"));
  assert.match(await text("#builder .stale-note"), /Out of date.*Max retries/);
  await page.click("#copy-code", { force: true });
  assert.deepEqual([await clipboard(), await text("#copy-code")], ["mine", "Copy"]);

  // Copy, pressed before the engine has answered, waits for it.
  await fill("#builder-retries", "5");
  await page.evaluate(() => {
    for (const id of ["tab-fetch", "copy-code"]) document.getElementById(id).click();
  });
  await page.waitForSelector("#copy-code:text-is('Copied')");
  assert.equal(await clipboard(), rebound("gen", "fetch", "-p", "RETRY(retries:5)"));
});

onBoth("a field that is rubbed out and mistyped keeps the value that was settled on", async (open) => {
  const { page, fill, press, line, linked } = await open("#policy=TIMEOUT(3s) > RETRY > CB(60%25, minCalls:9)");
  await fill("#builder-timeout", "25s");
  const policy = "TIMEOUT(25s) > RETRY > CB(60%, minCalls:9)";
  for (const field of ["#builder-breaker", "#builder-timeout"]) {
    for (const key of ["End", "Backspace", "Backspace", "Backspace"]) await press(field, key);
    assert.notEqual(await line(), policy);
    await press(field, "x");
    assert.equal(await page.getAttribute(field, "aria-invalid"), "true");
    assert.deepEqual([await line(), await linked("policy")], [policy, policy]);
  }
});

onBoth("valid edits outlast an invalid field, and an invalid line", async (open) => {
  const { page, fill, click, line, text } = await open("#policy=RETRY(3)");
  await fill("#builder-jitter", "lots");
  await fill("#builder-retries", "7");
  await fill("#builder-cap", "9s");
  await page.focus("#line");
  await page.keyboard.press("Control+End");
  await page.keyboard.type(" > CB");
  await settled(page);
  assert.equal(await line(), "RETRY(retries:7, maxWait:9s) > CB");

  await fill("#line", "RETRY(4) > BULKHEAD(");
  await fill("#builder-retries", "2");
  assert.equal(await line(), "RETRY(4) > BULKHEAD(");
  assert.match(await text("#line-error"), /^column \d+/);
  await click("[data-view=limits]");
  assert.match(await text("#fleet-caveat"), /its last valid policy/);
  await click("[data-view=builder]");
  await fill("#line", "RETRY(4) > BULKHEAD(5)");
  assert.equal(await line(), "RETRY(retries:2) > BULKHEAD(5)");
});

onBoth("Back and Ctrl+Z restore what a preset or an example replaced", async (open) => {
  const { page, fill, click, select, line, travel } = await open();
  const standard = await line();
  await fill("#line", "RETRY(9) > BULKHEAD(2)");
  await fill("#builder-jitter", "lots");
  for (const undo of ["back", "Control+z"]) {
    await click("[data-preset=aggressive]");
    await travel(undo);
    assert.deepEqual([await line(), await page.inputValue("#builder-jitter")], ["RETRY(9) > BULKHEAD(2)", "lots"]);
  }
  await travel("Control+Shift+z");
  assert.equal(await page.getAttribute("[aria-pressed=true]", "data-preset"), "aggressive");
  for (let i = 0; i < 3; i++) await travel("Control+z");
  await page.keyboard.press("Control+z"); // there is no more to undo, and it must not leave the page
  assert.equal(await line(), standard);

  await click("[data-view=sim]");
  await fill("#sim-scenario", `${small}\n# mine`);
  for (const undo of ["back", "Control+z"]) {
    await select("#sim-pick", "thundering-herd");
    await travel(undo);
    assert.equal(await page.inputValue("#sim-scenario"), `${small}\n# mine`);
  }
});

onBoth("a damaged pinned policy spoils nothing else", async (open) => {
  const { page, click, text, linked } = await open("#policy=RETRY(7)&pinned=RETRY(3,wai");
  assert.match(await text("#policies"), /Most attempts7.*Pinned.*is not valid, at column/s);
  assert.ok(await page.isEnabled("#copy-code"));
  await click("[data-view=sim]");
  assert.match(await text("#sim-caveat"), /pinned policy is not valid/);
  assert.deepEqual(await page.locator("#verdicts b").allTextContents(), ["Your policy", "once"]);
  await click("[data-view=builder]");
  await click("#pin");
  assert.equal(await linked("pinned"), null);
});
