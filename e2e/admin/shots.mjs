import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { open, set } from "./harness.mjs";

test("screenshots of an outage", async () => {
  const page = await open();
  async function shoot(name, width, height, colorScheme = "light") {
    await page.setViewportSize({ width, height });
    await page.emulateMedia({ colorScheme });
    await page.screenshot({ path: `${process.env.ADMIN_SHOTS}/${name}.png` });
  }
  const seconds = Number(process.env.ADMIN_SECONDS ?? 150);
  await sleep(seconds * 700);
  await set({ replica: "down" });
  await sleep(seconds * 300);
  await shoot("admin", 1280, 640);
  await shoot("narrow", 375, 1500, "dark");
  await page.click("tr:has(.state) button");
  await shoot("force", 375, 700);
  await page.keyboard.press("Escape");
  await set({ replica: "down", admin: "gone" });
  await page.waitForSelector("body.lost");
  await shoot("lost", 900, 600);
});
