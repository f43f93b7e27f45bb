// Each sample is a link that the first release made, with what that release showed for it.
import assert from "node:assert/strict";
import { settled } from "./browser.mjs";
import { onBoth } from "./harness.mjs";
import samples from "./testdata/links-96db7d8.json" with { type: "json" };

const renamed = { builder: "Your policy", pinned: "Pinned" };

const follow = (page, hash) =>
  page.evaluate((hash) => {
    location.hash = hash;
    return new Promise((resolve) => addEventListener("hashchange", () => resolve(), { once: true }));
  }, hash);

onBoth("links of the first release open as they did", async (open) => {
  const { page, text } = await open();
  for (const { name, hash, view, fields, ticked, tab, policies, rows } of samples) {
    await follow(page, hash);
    await settled(page);
    assert.ok(await page.isVisible(`#${view}`), name);
    assert.equal(await text(`#${view} .stale-note`), "", name);
    const shown = await page.$eval(
      `#${view}`,
      (root, selectors) => {
        const all = (selector) => [...root.querySelectorAll(selector)];
        const valueIn = (input) => (input.type === "checkbox" ? input.checked : input.value);
        // The simulator's figures are the engine's, which has improved. Its calls are the scenario's.
        const cells = (row) => [...row.children].slice(0, root.id === "sim" ? 2 : undefined);
        return {
          fields: Object.fromEntries(selectors.map((selector) => [selector, valueIn(root.querySelector(selector))])),
          ticked: all("[name=status]:checked").map((box) => box.value),
          tab: all("[aria-selected=true]").map((tab) => tab.textContent),
          policies: all(".policy code").map((code) => code.textContent),
          rows: all("[aria-label=Totals] tbody tr")
            .map((row) =>
              cells(row)
                .map((cell) => cell.textContent)
                .join(" "),
            )
            .sort(),
        };
      },
      Object.keys(fields),
    );
    const expected = rows.map((row) => row.replace(/^(builder|pinned)/, (old) => renamed[old])).sort();
    assert.deepEqual(shown, { fields, ticked, tab, policies, rows: expected }, name);
  }

  // That release wrote no scenario into a link that was copied during the first run.
  await follow(page, "view=sim");
  await page.waitForFunction(() => document.getElementById("sim-pick").value === "retry-storm");
});
