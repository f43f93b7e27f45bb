// The views that are a form, charts and a table.
import { find, findAll, showChart, showTable } from "./dom.js";
import { save, state } from "./state.js";
import { chartWidth, drawing } from "./view.js";

/**
 * @param {HTMLElement} root
 * @param {{ charts: string[], table: string[][] }} result
 */
export function showFigure(root, { charts, table }) {
  for (const [i, holder] of findAll(".chart", root).entries()) showChart(holder, charts[i]);
  showTable(find(".table", root), table);
}

/**
 * @param {import("./view.js").Page} page
 * @param {string} name
 * @param {(result: any) => void} [showMore]
 */
function figure(page, name, showMore) {
  const root = find(`#${name}`);
  const inputs = findAll("[name]", root);
  const values = () => Object.fromEntries(inputs.map((input) => [input.name, input.value]));
  const request = () => ({ view: name, fields: values(), line: page.line(), width: chartWidth(root) });
  const draw = drawing(root, page.engine, request, (result) => {
    showFigure(root, result);
    // Defaults are saved too, so that a link outlasts a change to them.
    save(Object.fromEntries(inputs.map((input) => [`${name}.${input.name}`, input.value])));
    showMore?.(result);
  });
  root.addEventListener("input", draw);
  return {
    draw,
    load() {
      for (const input of inputs) input.value = state.get(`${name}.${input.name}`) ?? page.defaults[name][input.name];
    },
    /** @param {Record<string, string>} changes */
    set(changes) {
      for (const input of inputs) input.value = changes[input.name] ?? input.value;
      draw();
    },
  };
}

/** @param {import("./view.js").Page} page */
export function backoff(page) {
  const view = figure(page, "backoff");
  find("#reroll").addEventListener("click", () => view.set({ seed: String((Number(find("#backoff-seed").value) || 0) + 1) }));
  return view;
}

/** @param {import("./view.js").Page} page */
export function limits(page) {
  let doubleBurst = {};
  const view = figure(page, "limits", (result) => {
    doubleBurst = result.doubleBurst;
    find("#fleet").textContent = result.fleet.verdict;
    find("#fleet").classList.toggle("good", result.fleet.within);
    find("#fleet-policy").textContent = page.line();
  });
  find("#double-burst").addEventListener("click", () => view.set(doubleBurst));
  return view;
}
