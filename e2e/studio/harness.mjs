import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { after, test } from "node:test";
import { launch, settled } from "./browser.mjs";

const { browser, builds, stop } = await launch();
after(stop);

export const rebound = (...args) => execFileSync(process.env.REBOUND, args, { encoding: "utf8", stdio: "pipe" });
export const views = ["builder", "backoff", "limits", "sim"];
export const small =
  "duration: 20s\nload: {rate: 10/s}\nserver: {capacity: 50/s}\nfaults: [{kind: errors, at: 5s, for: 3s}]\npolicies: {once: RETRY(1)}";

/** Runs a test on both builds. The static one has its network cut once it has loaded. */
export function onBoth(name, body) {
  for (const [build, url] of Object.entries(builds)) {
    test(`${build}: ${name}`, async (t) => {
      const problems = [];
      async function open(hash = "", options = {}) {
        const context = await browser.newContext({ permissions: ["clipboard-read", "clipboard-write"], ...options });
        t.after(() => context.close());
        const page = await context.newPage();
        page.on("pageerror", (error) => problems.push(error));
        page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
        await page.goto(`${url}${hash || "#"}${hash.includes("sim.") ? "" : `&sim.scenario=${encodeURIComponent(small)}`}`);
        await settled(page);
        if (build === "static") {
          context.on("request", (request) => request.url().startsWith("blob:") || problems.push(request.url()));
          await context.setOffline(true);
        }
        const thenSettle =
          (method) =>
          async (...args) => {
            await page[method](...args);
            await settled(page);
          };
        return {
          page,
          fill: thenSettle("fill"),
          click: thenSettle("click"),
          press: thenSettle("press"),
          /** Takes a step in the history, and waits for the page to follow. */
          async travel(step) {
            await page.evaluate(() => {
              window.arrived = new Promise((resolve) => addEventListener("popstate", () => resolve(), { once: true }));
            });
            await (step === "back" ? page.evaluate(() => history.back()) : page.keyboard.press(step));
            await page.evaluate(() => window.arrived);
            await settled(page);
          },
          /** Returns a value of the link that Copy link gives. */
          async linked(name) {
            await page.evaluate(() => navigator.clipboard.writeText(""));
            await page.click("#copy-link");
            let link = "";
            while (!link) link = await page.evaluate(() => navigator.clipboard.readText());
            return new URLSearchParams(new URL(link).hash.slice(1)).get(name);
          },
          select: thenSettle("selectOption"),
          line: () => page.inputValue("#line"),
          text: (selector) => page.textContent(selector),
          clipboard: () => page.evaluate(() => navigator.clipboard.readText()),
        };
      }
      await body(open);
      assert.deepEqual(problems, []);
    });
  }
}
