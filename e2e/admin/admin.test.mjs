// The tests follow one outage, in order, on one page.
import assert from "node:assert/strict";
import { test } from "node:test";
import axe from "axe-core";
import { open, problems, set } from "./harness.mjs";

const page = await open();
const policy = (name) => page.locator(".policy", { has: page.getByRole("heading", { name, exact: true }) });
const rowThatIs = (state) => policy("payments").locator("tr", { has: page.locator(`.state:text-is("${state}")`) });
const focused = () => page.evaluate(() => document.activeElement.ariaLabel);

async function checkAccess(what) {
  const { violations } = await page.evaluate(() => axe.run());
  const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
  assert.deepEqual(
    serious.map(({ id, nodes }) => `${what} ${id}: ${nodes[0].html}`),
    [],
  );
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), what);
}

test("names stay text, keys stay hashed, and what is shadowed, injected or unused is marked", async () => {
  assert.match(await policy(process.env.HOSTILE).innerText(), /key [0-9a-f]{8}.*not given the admin's Option/s);
  assert.equal(await page.locator("img").count(), 0);
  assert.doesNotMatch(await page.content(), /sk-dummy/);
  assert.deepEqual(
    await policy("search")
      .locator("> .title .mark")
      .allInnerTexts()
      .then((marks) => marks.sort()),
    ["injected", "shadow"],
  );
  assert.match(await policy("search").innerText(), /cannot be forced, because it has only a shadowed CB/);
  assert.match(await page.innerText(".unused"), /reports/);
});

test("a host that fails comes first, and the focus stays with its own row", async () => {
  await policy("payments").locator("tr:not(.whole) button").nth(1).focus();
  const before = await focused();
  await set({ replica: "down" });
  await rowThatIs("open").waitFor();
  assert.equal(await page.locator(".policy h2").first().innerText(), "payments");
  assert.match(await policy("payments").locator("tbody tr").nth(1).innerText(), /127\.0\.0\.1:\d+\s+open.*probes in \d/s);
  assert.match(await page.innerText("#changes"), /the breaker opened/);
  await page.waitForFunction(() => document.title.includes("payments"));
  assert.equal(await focused(), before);
});

test("axe finds nothing serious, and nothing overflows, narrow or wide, light or dark", async () => {
  await page.evaluate(axe.source);
  await page.setViewportSize({ width: 375, height: 800 });
  await checkAccess("narrow");
  await page.setViewportSize({ width: 1280, height: 800 });
  await page.emulateMedia({ colorScheme: "dark" });
  await checkAccess("wide");
});

test("a host is forced and reset by the keyboard alone, and only with the token", async () => {
  const keys = async (...names) => {
    for (const name of names) await page.keyboard.press(name);
  };
  await rowThatIs("open").locator("button").focus();
  const row = await focused();
  await keys("Enter", "Space", "Tab");
  await page.keyboard.type("wrong\n");
  await page.getByText("the token is missing or wrong").waitFor();
  await checkAccess("dialog");
  assert.equal(await rowThatIs("forced open").count(), 0);
  await keys("ControlOrMeta+a");
  await page.keyboard.type(`${process.env.TOKEN}\n`);
  await rowThatIs("forced open").waitFor();
  assert.equal(await focused(), row);

  await set();
  await keys("Enter", "ArrowDown", "ArrowDown", "Enter");
  await rowThatIs("forced open").waitFor({ state: "detached" });
  assert.match(await page.innerText("#changes"), /reset through the admin.*forced open through the admin/s);
  assert.equal(await page.evaluate(() => localStorage.length + sessionStorage.length + document.cookie.length), 0);
});

test("a slash leads to the search, which narrows the page", async () => {
  await page.keyboard.type("/SEAR");
  await policy("payments").waitFor({ state: "detached" });
  await page.waitForFunction(() => document.querySelectorAll(".policy").length === 1);
  assert.equal(await page.innerText(".policy h2"), "search");
});

test("it says when it has lost touch, by an error or by silence, and recovers", async () => {
  await set({ admin: "gone" });
  await page.getByText(/Lost touch: the answer was HTTP 502.*What you see is from/).waitFor();
  assert.match(await page.title(), /^Lost touch/);
  assert.doesNotMatch(await page.innerText("#contact"), /Live/);
  await set();
  await page.fill("#find", "");
  await page.waitForSelector("body.live");
  await set({ admin: "stall" });
  await page.getByText("Lost touch: the service is not answering").waitFor();
  await page.close();
});

test("an admin with no token and no policies says both", async () => {
  const empty = await open("/read-only");
  assert.match(await empty.innerText("main"), /No policy is in use.*read-only/s);
  assert.deepEqual(problems, []);
});
