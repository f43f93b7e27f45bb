import { launch, settled } from "./browser.mjs";

const { browser, builds, stop } = await launch();
for (const [build, url] of Object.entries(builds)) {
  for (const [view, field] of [
    ["builder", "retries"],
    ["backoff", "attempts"],
    ["limits", "burst"],
  ]) {
    const page = await browser.newPage();
    await page.goto(`${url}#view=${view}`);
    await settled(page);
    const times = await page.$eval(`#${view}-${field}`, async (input) => {
      const root = input.closest(".view");
      const times = [];
      for (let i = 0; i < 60; i++) {
        await new Promise((resolve) => setTimeout(resolve, 30));
        const began = performance.now();
        input.value = 3 + (i % 7);
        input.dispatchEvent(new Event("input", { bubbles: true }));
        await new Promise((resolve) => new MutationObserver(resolve).observe(root, { attributeFilter: ["aria-busy"] }));
        root.getBoundingClientRect(); // forces layout
        times.push(performance.now() - began);
      }
      return times.sort((a, b) => a - b);
    });
    console.log(`${build} ${view}: median ${times[30].toFixed(1)} ms, p95 ${times[56].toFixed(1)} ms`);
    await page.close();
  }
}
await stop();
