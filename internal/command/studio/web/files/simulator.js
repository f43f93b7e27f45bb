import { element, find, findAll, setValue } from "./dom.js";
import { wireDraft } from "./draft.js";
import { runner } from "./run.js";
import { finder } from "./tune.js";
import { drawing } from "./view.js";

const root = find("#sim");
const picker = find("#sim-pick");
const inputs = findAll("#question [name]");

/**
 * Another kind of fault starts from its usual strength.
 * @type {(input: HTMLInputElement) => Record<string, string>}
 */
const fieldOf = ({ name, value }) => (name === "fault" ? { fault: value, share: "", scale: "3" } : { [name]: value });

/** @param {Record<string, string>} form */
function fillForm(form) {
  for (const input of inputs) setValue(input, form[input.name]);
  const hasServer = Boolean(form.capacity || form.latency) || find("#sim-capacity").ariaInvalid === "true";
  find("#sim-capacity").placeholder = form.latency ? "any load" : "";
  find("#question").hidden = !hasServer;
  find("#no-server").hidden = hasServer;
  for (const field of findAll("[data-faults]")) field.hidden = !field.dataset.faults?.split(" ").includes(form.fault);
  find("#sim-fault-hint").textContent = form.fault === "none" ? "" : `It starts at ${form.at}. ${form.more ?? ""}`;
}

/**
 * @param {import("./view.js").Page} page
 * @param {import("./engine.js").Engine[]} engines one for the runs, and one for the searches
 * @param {[name: string, text: string][]} scenarios
 */
export function simulator(page, [forRuns, forSearches], scenarios) {
  // The link holds the text and not the name, so that it outlasts a change to a built-in scenario.
  const draft = wireDraft(root, find("#sim-scenario"), "sim.scenario", scenarios[0][1], fieldOf);
  const want = runner(forRuns);
  const offer = finder(forSearches);
  /** @type {import("./view.js").Policies} */
  let policies;

  async function ask() {
    policies = await page.policies();
    return page.engine({ view: "scenario", ...draft.request() });
  }

  picker.prepend(...scenarios.map(([name]) => element("option", {}, name)));
  picker.addEventListener("change", () => draft.replace(new Map(scenarios).get(picker.value) ?? draft.value()));

  return drawing(root, ask, (result, valid) => {
    if (result) fillForm(draft.accept(result));
    picker.value = (valid && scenarios.find(([, text]) => text === result.value)?.[0]) || "";
    find("#sim-caveat").textContent = policies.caveat;
    const wanted = valid ? { text: result.value, policy: policies.policy, pinned: policies.pinned } : undefined;
    want(wanted);
    offer(wanted);
  });
}
