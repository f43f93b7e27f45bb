import { element, find, findAll, showChart, showTable } from "./dom.js";

/**
 * @typedef {object} Page what every view shares
 * @property {import("./engine.js").Engine} engine
 * @property {Record<string, Record<string, string>>} defaults
 * @property {() => Promise<Policies>} policies the builder's, once it has caught up
 */

/**
 * @typedef {object} Policies
 * @property {string} policy the last valid one
 * @property {string} pinned is empty if there is none that is valid
 * @property {string} caveat says how they differ from what the user typed or opened
 */

/**
 * @typedef {object} View
 * @property {() => void} draw brings it up to date with the state
 * @property {(task: () => Promise<void>) => void} after does a task first, and is busy meanwhile
 * @property {() => Promise<boolean>} idle waits for that, and says whether all that was typed is valid
 */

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
 * @param {HTMLElement} root
 * @param {{ charts: string[], tables: string[][][] }} result
 */
export function showFigure(root, { charts, tables }) {
  for (const holder of findAll("[data-charts]", root)) {
    const count = Number(holder.dataset.charts) || charts.length;
    holder.replaceChildren(...charts.splice(0, count).map((svg) => showChart(element("div", { class: "chart" }), svg)));
  }
  for (const [i, table] of tables.entries()) showTable(findAll(".table", root)[i], table);
}

/**
 * Says why the results are out of date, or with no reason that they are not.
 * @param {HTMLElement} root
 * @param {string} reason
 */
export function markStale(root, reason) {
  find(".results", root).classList.toggle("stale", Boolean(reason));
  find(".stale-note", root).textContent = reason;
}

/** @param {unknown} error */
export const noAnswer = (error) => `The engine did not answer, so check that rebound studio is still running (${error}).`;

/**
 * Makes a view, which has one request out at a time and then catches up. So it shows no answer
 * but the one to the state as it is.
 * @param {HTMLElement} root
 * @param {() => Promise<import("./engine.js").Answer>} ask
 * @param {(result: any, valid: boolean) => void} show is given no result if there is none
 * @returns {View}
 */
export function drawing(root, ask, show) {
  let wanted = false;
  /** @type {(() => Promise<void>)[]} */
  const tasks = [];
  let done = Promise.resolve(true);

  async function catchUp() {
    /** @type {import("./engine.js").Answer} */
    let answer = {};
    while (wanted) {
      try {
        wanted = false;
        for (const task of tasks.splice(0)) await task();
        answer = await ask();
      } catch (error) {
        answer = { errors: { engine: noAnswer(error) } };
      }
    }
    root.ariaBusy = "false";
    const problem = showErrors(root, answer.errors ?? {});
    const results = find(".results", root);
    if (answer.result) results.classList.remove("empty");
    markStale(root, problem && !results.matches(".empty") ? `Out of date. ${problem}` : problem);
    show(answer.result, !problem);
    return !problem;
  }

  function draw() {
    wanted = true;
    if (root.ariaBusy === "true") return;
    root.ariaBusy = "true";
    done = catchUp();
  }

  return {
    draw,
    after(task) {
      tasks.push(task);
      draw();
    },
    idle: () => done,
  };
}

/**
 * Puts each error at its field, and returns a summary of them.
 * @param {HTMLElement} root
 * @param {Record<string, string>} errors
 */
function showErrors(root, errors) {
  const left = new Map(Object.entries(errors));
  const labels = [];
  for (const note of findAll("[data-error]", root)) {
    const name = note.dataset.error ?? "";
    const input = find(`[name="${name}"]`, root);
    note.textContent = left.get(name) ?? "";
    input.ariaInvalid = String(left.has(name));
    if (!left.delete(name)) continue;
    labels.push(`“${input.labels?.[0].textContent}”`);
    input.closest("details")?.setAttribute("open", "");
  }
  const list = new Intl.ListFormat("en").format(labels);
  const atFields = labels.length
    ? [`${list} ${labels.length > 1 ? "are" : "is"} not valid, and nothing below reflects what is typed there.`]
    : [];
  return [...atFields, ...left.values()].join(" ");
}
