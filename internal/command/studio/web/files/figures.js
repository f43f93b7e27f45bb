// The views that are a form, charts and tables.
import { find, findAll, setValue } from "./dom.js";
import { act, amend, state } from "./state.js";
import { chartWidth, drawing, showFigure } from "./view.js";

/**
 * @param {import("./view.js").Page} page
 * @param {string} name
 * @param {(result: any, policies: import("./view.js").Policies) => void} [showMore]
 */
function figure(page, name, showMore) {
  const root = find(`#${name}`);
  const inputs = findAll("[name]", root);
  const saved = () =>
    Object.fromEntries(
      inputs.map((input) => [input.name, state.saved(`${name}.${input.name}`) ?? page.defaults[name][input.name]]),
    );
  /** @returns {Record<string, string>} */
  const typed = () => ({ ...saved(), ...state.typed(name) });
  /** @type {import("./view.js").Policies} */
  let policies;

  async function ask() {
    policies = await page.policies();
    const request = { view: name, policy: policies.policy, width: chartWidth(root) };
    const answer = await page.engine({ ...request, fields: typed() });
    if (answer.result) return answer;
    const { result } = await page.engine({ ...request, fields: saved() });
    return { ...answer, result };
  }

  const view = drawing(root, ask, (result, valid) => {
    const values = typed();
    for (const input of inputs) setValue(input, values[input.name]);
    if (!result) return;
    showFigure(root, result);
    showMore?.(result, policies);
    // Defaults are saved too, so that a link outlasts a change to them.
    if (valid) amend({ saved: Object.fromEntries(inputs.map((input) => [`${name}.${input.name}`, input.value])) });
  });

  /**
   * @param {Record<string, string>} changes
   * @param {EventTarget} [field]
   */
  const set = (changes, field) => act({ typed: { [name]: { ...state.typed(name), ...changes } } }, field);
  for (const input of inputs) input.addEventListener("input", () => set({ [input.name]: input.value }, input));
  return { ...view, typed, set };
}

/** @param {import("./view.js").Page} page */
export function backoff(page) {
  const view = figure(page, "backoff");
  find("#reroll").addEventListener("click", () => view.set({ seed: String((Number(view.typed().seed) || 0) + 1) }));
  return view;
}

/** @param {import("./view.js").Page} page */
export function limits(page) {
  const view = figure(page, "limits", ({ fleet }, { policy, caveat }) => {
    find("#fleet").textContent = fleet.verdict;
    find("#fleet").classList.toggle("good", fleet.within);
    find("#fleet-policy").textContent = policy;
    find("#fleet-caveat").textContent = caveat;
  });
  find("#double-burst").addEventListener("click", () =>
    view.after(async () => {
      // With no valid limit and window there is no such traffic, and the view says so.
      const { result } = await page.engine({ view: "doubleBurst", fields: view.typed() });
      if (result) view.set(result);
    }),
  );
  return view;
}
