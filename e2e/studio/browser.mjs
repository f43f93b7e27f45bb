// Starts the two builds of the studio and a browser, as studio_test.go has set them out.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { chromium } from "playwright-core";

export async function launch() {
  const server = spawn(process.env.REBOUND, ["studio", "--no-open"], { stdio: ["ignore", "pipe", "inherit"] });
  process.on("exit", () => server.kill());
  const [firstLine] = await once(server.stdout, "data");
  const browser = await chromium.launch({
    executablePath: process.env.CHROMIUM,
    args: ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"],
  });
  return {
    browser,
    builds: { served: `${String(firstLine).trim()}/`, static: process.env.SITE },
    async stop() {
      await browser.close();
      server.kill();
    },
  };
}

/** Waits until the visible view has drawn its latest change. */
export const settled = (page) =>
  page.waitForSelector(".view[aria-busy=false]:not([hidden], :has([aria-busy=true]))", { timeout: 120_000 });
