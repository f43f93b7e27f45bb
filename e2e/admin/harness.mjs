// Opens the admin's page on the service that admin_test.go has started.
import { after } from "node:test";
import { chromium } from "playwright-core";

const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM,
  args: ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"],
});
after(() => browser.close());

/** Sets what is broken, and mends the rest. */
export const set = (faults = {}) => fetch(`${process.env.SERVICE}/set?${new URLSearchParams(faults)}`, { method: "POST" });

/** What has gone wrong in any page, but for the requests that a test has made fail. */
export const problems = [];

export async function open(path = "/debug/rebound") {
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
  page.setDefaultTimeout(60_000);
  page.on("pageerror", (error) => problems.push(error));
  page.on("console", (message) => {
    if (message.type() === "error" && !message.text().startsWith("Failed to load resource")) problems.push(message.text());
  });
  await page.goto(process.env.SERVICE + path);
  await page.waitForSelector("body.live");
  return page;
}
