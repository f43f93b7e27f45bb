import { element, find } from "./dom.js";
import { showFigure } from "./figures.js";
import { save, state } from "./state.js";
import { chartWidth, drawing } from "./view.js";

/**
 * @param {import("./view.js").Page} page
 * @param {import("./engine.js").Engine} engine of its own, so that a run holds up no other view
 * @param {[name: string, text: string][]} scenarios
 */
export function simulator(page, engine, scenarios) {
  const root = find("#sim");
  const picker = find("#sim-pick");
  const editor = find("#sim-scenario");
  picker.prepend(...scenarios.map(([name]) => element("option", {}, name)));

  function request() {
    // The link holds the text and not the name, so that it outlasts a change to a built-in scenario.
    const scenario = state.get("sim.scenario") ?? scenarios[0][1];
    const pinned = state.get("pinned") ?? "";
    find("#sim-policies").textContent = `builder: ${page.line()}${pinned && `\npinned: ${pinned}`}`;
    return { view: "sim", fields: { scenario }, line: page.line(), pinned, width: chartWidth(root) };
  }

  const draw = drawing(root, engine, request, (result) => {
    showFigure(root, result);
    save({ "sim.scenario": state.get("sim.scenario") ?? scenarios[0][1] });
    /** @type {{ name: string, text: string, good: boolean }[]} */
    const verdicts = result.verdicts;
    find("#verdicts").replaceChildren(
      ...verdicts.map(({ name, text, good }) =>
        element("p", { class: good ? "verdict good" : "verdict" }, element("b", {}, name), `: ${text}.`),
      ),
    );
  });

  function run() {
    save({ "sim.scenario": editor.value || " " });
    draw();
  }

  function matchPicker() {
    picker.value = scenarios.find(([, text]) => text === editor.value)?.[0] ?? "";
  }

  picker.addEventListener("change", () => {
    editor.value = scenarios.find(([name]) => name === picker.value)?.[1] ?? editor.value;
    run();
  });
  editor.addEventListener("input", matchPicker);
  find("#sim-run").addEventListener("click", run);

  return {
    draw,
    load() {
      editor.value = state.get("sim.scenario") ?? scenarios[0][1];
      matchPicker();
    },
  };
}
