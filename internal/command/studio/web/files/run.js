// The simulator's runs, and their results.
import { element, find } from "./dom.js";
import { chartWidth, markStale, noAnswer, showFigure } from "./view.js";

/** @typedef {{ text: string, policy: string, pinned: string }} Inputs */
/** @typedef {{ name: string, text: string, good: boolean, assumption: string }} Verdict */

/** A run starts after typing has paused this long, in milliseconds. */
const pause = 250;

const root = find("#sim");
const outcome = find("#outcome");
const bar = /** @type {HTMLProgressElement} */ (document.querySelector("#sim progress"));

/** @param {any} result */
function showResult(result) {
  /** @type {Verdict[]} */
  const verdicts = result.verdicts;
  /** @type {string[]} */
  const lines = result.lines;
  /** @type {{ met: boolean, text: string }[]} */
  const gates = result.gates ?? [];
  find("#verdicts").replaceChildren(
    ...verdicts.map(({ name, text, good, assumption }, i) =>
      element(
        "div",
        { class: (gates[i]?.met ?? good) ? "verdict good" : "verdict" },
        element("p", {}, element("b", {}, name), `: ${text}.`),
        gates[i] ? element("p", { class: "gate" }, `It ${gates[i].text}.`) : "",
        element("p", { class: "assumption" }, assumption === verdicts[i - 1]?.assumption ? "This assumes the same." : assumption),
        lines[i] ? element("code", {}, lines[i]) : "",
      ),
    ),
  );
  showFigure(root, result);
  outcome.hidden = false;
}

/**
 * Keeps the results in step with what is wanted, and marks them for as long as they are not.
 * @param {import("./engine.js").Engine} engine of its own, so that a run holds up no other view
 */
export function runner(engine) {
  /** @type {Inputs | undefined} */
  let wanted;
  /** @type {AbortController | undefined} */
  let running;
  let shown = { inputs: "", width: 0 };
  /** Why the wanted inputs have no results, and will get none until the user asks. */
  let halted = "";

  function mark() {
    outcome.ariaBusy = String(Boolean(running));
    find("#running").hidden = !running && !halted;
    find("#run-status").textContent = halted || "Running…";
    find("#sim-run").textContent = running ? "Stop" : "Run";
    bar.hidden = !running;
    if (!running) bar.value = 0;
    if (!wanted) return; // the view has said which field is at fault
    const behind = shown.inputs && shown.inputs !== JSON.stringify(wanted);
    markStale(root, behind ? "Out of date. These results are for an earlier scenario or policy." : "");
  }

  /** @param {string} reason */
  function stop(reason) {
    running?.abort();
    running = undefined;
    halted = reason;
  }

  /** @param {Inputs} inputs */
  async function run(inputs) {
    running = new AbortController();
    const { signal } = running;
    halted = "";
    bar.value = 0;
    mark();
    if (shown.inputs && shown.inputs !== JSON.stringify(inputs)) await new Promise((resolve) => setTimeout(resolve, pause));
    if (signal.aborted) return;
    const width = chartWidth(root);
    const progress = (/** @type {number} */ done) => bar.setAttribute("value", String(done));
    const { errors = {}, result } = await engine({ view: "sim", ...inputs, width }, { signal, progress }).catch((error) => ({
      errors: { engine: noAnswer(error) },
      result: undefined,
    }));
    if (signal.aborted) return;
    running = undefined;
    if (result) {
      shown = { inputs: JSON.stringify(inputs), width };
      showResult(result);
      want(inputs); // the width may have changed meanwhile
    } else {
      halted = `It could not run: ${Object.values(errors).join(" ")}`;
      mark();
    }
  }

  /** @param {Inputs} [inputs] there are none while something is not valid */
  function want(inputs) {
    if (JSON.stringify(inputs) !== JSON.stringify(wanted)) stop("");
    wanted = inputs;
    const current = shown.inputs === JSON.stringify(inputs) && (root.hidden || shown.width === chartWidth(root));
    if (inputs && !current && !running && !halted) run(inputs);
    else mark();
  }

  find("#sim-run").addEventListener("click", () => {
    if (running) stop("Stopped.");
    else if (wanted) run(wanted);
    mark();
  });
  return want;
}
