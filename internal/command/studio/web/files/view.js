import { find, findAll } from "./dom.js";

/**
 * @typedef {object} Page what every view shares
 * @property {import("./engine.js").Engine} engine
 * @property {Record<string, string>} presets
 * @property {Record<string, Record<string, string>>} defaults
 * @property {() => string} line the builder's last good policy
 */

/** @typedef {{ load: () => void, draw: () => Promise<void> }} View load sets the controls from the link */

/**
 * The width that a chart has, in one of the given number of cards side by side.
 * @param {HTMLElement} root
 */
export function chartWidth(root, cards = 1) {
  const room = find(".results", root).clientWidth;
  const each = room >= cards * 336 - 16 ? (room + 16) / cards - 16 : room;
  return Math.round(each - 34);
}

/**
 * Returns a function that asks the engine and shows its answer. It has one request out at a time, and
 * then catches up. On errors the last good result stays, and is marked as stale.
 * @param {HTMLElement} root
 * @param {import("./engine.js").Engine} engine
 * @param {() => object} request
 * @param {(result: any) => void} show
 */
export function drawing(root, engine, request, show) {
  let wanted = false;
  return async () => {
    wanted = true;
    if (root.ariaBusy === "true") return;
    root.ariaBusy = "true";
    try {
      while (wanted) {
        wanted = false;
        const { errors = {}, result } = await engine(request());
        if (wanted) continue;
        showErrors(root, errors);
        if (result) show(result);
      }
    } catch (error) {
      showErrors(root, { engine: `The engine did not answer, so check that rebound studio is still running (${error}).` });
    } finally {
      root.ariaBusy = "false";
    }
  };
}

/**
 * @param {HTMLElement} root
 * @param {Record<string, string>} errors
 */
function showErrors(root, errors) {
  const left = new Map(Object.entries(errors));
  for (const note of findAll("[data-error]", root)) {
    const name = note.dataset.error ?? "";
    note.textContent = left.get(name) ?? "";
    find(`[name="${name}"]`, root).ariaInvalid = String(left.delete(name));
  }
  find("#trouble").textContent = [...left].map(([name, message]) => `${name}: ${message}`).join(" ");
  const stale = Object.keys(errors).length > 0;
  find(".results", root).classList.toggle("stale", stale);
  find(".stale-note", root).hidden = !stale;
}
