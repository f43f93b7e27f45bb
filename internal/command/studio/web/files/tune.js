// "Find a policy": a search for the line that fares best in the simulator's scenario.
import { element, find, showTable } from "./dom.js";
import { act } from "./state.js";
import { noAnswer } from "./view.js";

/**
 * @typedef {object} Found
 * @property {string} policy
 * @property {string[] | null} misses of the scenario's expect
 * @property {{ step: string, text: string }[]} steps
 * @property {{ title: string, table: string[][] }[]} comparisons
 * @property {string[]} notes
 */

const card = find("#tune");
const button = find("#tune-run");
const bar = find("#tune progress");
const shown = find("#found");
const line = find("#found-line");

/** @param {Found["comparisons"][number]} comparison */
function comparisonNodes({ title, table }) {
  const holder = element("div", { class: "table broad", tabindex: "0", role: "group", "aria-label": title });
  showTable(holder, table);
  return [element("p", { class: "hint" }, `${title}:`), holder];
}

/** @param {Found} found */
function showFound({ policy, misses, steps, comparisons, notes }) {
  line.textContent = policy;
  const missed = (misses ?? []).map((miss) => `${miss}.`).join(" ");
  find("#found-misses").textContent = missed && `No line was found that meets expect, and this is the nearest. ${missed}`;
  find("#found-steps").replaceChildren(
    ...steps.map(({ step, text }) => element("li", {}, element("code", {}, step), ` ${text}.`)),
  );
  find("#found-comparisons").replaceChildren(...comparisons.flatMap(comparisonNodes));
  find("#found-notes").textContent = notes.join(" ");
  shown.hidden = false;
}

/**
 * Returns the way to say what a search would be for. Another scenario ends the search, and takes away its result.
 * @param {import("./engine.js").Engine} engine of its own, so that a search holds up no run
 */
export function finder(engine) {
  /** @type {import("./run.js").Inputs | undefined} */
  let wanted;
  /** @type {AbortController | undefined} */
  let running;
  let searchedFor = "";

  /** @param {string} status */
  function mark(status) {
    card.ariaBusy = String(Boolean(running));
    button.textContent = running ? "Stop" : "Find a policy";
    button.disabled = !running && !wanted;
    bar.hidden = !running;
    find("#tune-status").textContent = status;
  }

  /** @param {string} status */
  function stop(status) {
    running?.abort();
    running = undefined;
    mark(status);
  }

  /** @param {import("./run.js").Inputs} inputs */
  async function search(inputs) {
    running = new AbortController();
    const { signal } = running;
    searchedFor = inputs.text;
    const progress = (/** @type {number} */ done) => bar.setAttribute("value", String(done));
    progress(0);
    mark("Searching…");
    const { errors = {}, result } = await engine({ view: "tune", ...inputs }, { signal, progress }).catch((error) => ({
      errors: { engine: noAnswer(error) },
      result: undefined,
    }));
    if (signal.aborted) return;
    running = undefined;
    if (result) showFound(result);
    mark(result ? "This is the best line that it found." : `It could not search: ${Object.values(errors).join(" ")}`);
  }

  button.addEventListener("click", () => {
    if (running) stop("Stopped.");
    else if (wanted) search(wanted);
  });
  find("#found-open").addEventListener("click", () => {
    act({ saved: { view: "builder", policy: line.textContent ?? "" }, typed: { builder: undefined } });
    find("#line").focus();
  });

  return (/** @type {import("./run.js").Inputs | undefined} */ inputs) => {
    wanted = inputs;
    button.disabled = !running && !wanted;
    if (!inputs || inputs.text === searchedFor) return;
    searchedFor = inputs.text;
    shown.hidden = true;
    stop(running ? "Stopped, since the scenario has changed." : "It tries hundreds of lines on this scenario.");
  };
}
