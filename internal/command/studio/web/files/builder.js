import { element, find, findAll, markTabs, setValue, wireCopy, wireTabs } from "./dom.js";
import { wireDraft } from "./draft.js";
import { highlight } from "./highlight.js";
import { act, amend, state } from "./state.js";
import { card, damagedCard } from "./summary.js";
import { chartWidth, drawing } from "./view.js";

const root = find("#builder");
const boxes = findAll("[name=status]", root);
const tabs = findAll("[data-target]", root);
const [delay, unit] = [find("[name=delay]", root), find("[name=unit]", root)];
const plainInputs = findAll("form [name]", root).filter((input) => ![...boxes, delay, unit].includes(input));

/** The boxes that the user ticked. Others look ticked, and are locked, while Other statuses covers them. */
let ticked = new Set();

/**
 * An edit that switches other fields off also clears their mistakes, which could not be mended there.
 * @param {HTMLInputElement} input
 */
function forgotten({ name, value }) {
  let off = {};
  if (name === "jitter" && /^\s*decorrelated\s*$/i.test(value)) off = { multiplier: "1" };
  if (name === "breaker" && /^\s*(none)?\s*$/i.test(value)) off = { open: "", maxOpen: "", breakerShadow: "" };
  if (name === "fault" && /^\s*(none)?\s*$/i.test(value)) off = { faultStatus: "", faultDelay: "" };
  return Object.fromEntries(Object.entries(off).filter(([field]) => find(`[name=${field}]`, root).ariaInvalid === "true"));
}

/**
 * @param {HTMLInputElement} input
 * @returns {Record<string, string>}
 */
function fieldOf(input) {
  if (input === delay || input === unit) return { delay: `${delay.value} ${unit.value}` };
  if (!boxes.includes(input)) return { ...forgotten(input), [input.name]: input.value };
  const chosen = boxes.filter((box) => (box.disabled ? ticked.has(box.value) : box.checked));
  return { boxes: chosen.map((box) => box.value).join(" ") };
}

/**
 * @param {Record<string, string>} form
 * @param {string[]} covered
 */
function fillForm(form, covered) {
  for (const input of plainInputs) setValue(input, form[input.name]);
  const space = form.delay.lastIndexOf(" ");
  setValue(delay, form.delay.slice(0, space));
  setValue(unit, form.delay.slice(space + 1));
  ticked = new Set(form.boxes.split(" "));
  for (const box of boxes) {
    box.disabled = covered.includes(box.value);
    box.checked = box.disabled || ticked.has(box.value);
  }
  find("#covered").hidden = !covered.length;
  find("[value=listed]").hidden = form.writes !== "listed";
  find("#builder-multiplier").disabled = form.jitter === "decorrelated";
  for (const field of findAll(".of-breaker")) field.hidden = !form.opening;
  for (const field of findAll(".of-limit")) field.hidden = !form.limited;
  for (const field of findAll(".of-fault")) field.hidden = !form.faulty;
  find("#opening").textContent = form.opening;
}

/**
 * @param {any} result
 * @param {boolean} valid
 */
function showPolicies({ policies: [own, pinned], pinnedProblem }, valid) {
  const pinnedLine = state.saved("pinned") ?? "";
  const beside = pinnedProblem ? [damagedCard(pinnedLine, pinnedProblem)] : pinned ? [card(pinned, "Pinned")] : [];
  const heading = valid ? beside.length > 0 && "This policy" : "The last valid policy";
  find("#policies").replaceChildren(card(own, heading || undefined), ...beside);
  find("#pin").textContent = pinnedLine ? "Unpin" : "Pin to compare";
}

const target = () => tabs.find((tab) => tab.dataset.target === state.saved("tab"))?.dataset.target ?? "axios";

/**
 * The tab is marked here, with its code, so that the two cannot differ.
 * @param {{ code: string, command: string, remarks: string[] }} result
 */
function showCode({ code, command, remarks }) {
  markTabs(tabs, (tab) => tab.dataset.target === target());
  find("#code").setAttribute("aria-labelledby", `tab-${target()}`);
  find("#typed").hidden = !["axios", "fetch", "js"].includes(target());
  find("#typescript").checked = Boolean(state.saved("typescript"));
  find("#code").replaceChildren(...highlight(code));
  find("#command").textContent = command;
  find("#remarks").replaceChildren(...remarks.map((text) => element("li", {}, text)));
}

/**
 * @param {import("./engine.js").Engine} engine
 * @param {Record<string, string>} presets
 */
export function builder(engine, presets) {
  const draft = wireDraft(root, find("#line"), "policy", presets.standard, fieldOf);
  let pinnedIsDamaged = false;
  let hadMore = false;

  const ask = () =>
    engine({
      view: "builder",
      ...draft.request(),
      pinned: state.saved("pinned") ?? "",
      target: target(),
      typescript: Boolean(state.saved("typescript")),
      width: chartWidth(root, state.saved("pinned") ? 2 : 1),
    });

  const view = drawing(root, ask, (result, valid) => {
    find("#copy-code").disabled = !valid || !result.code;
    find("#no-copy").hidden = valid;
    for (const button of findAll("[data-preset]"))
      button.ariaPressed = String(valid && presets[button.dataset.preset ?? ""] === result.value);
    if (!result) return;
    fillForm(draft.accept(result), result.covered);
    const hasMore = findAll("#more input").some((input) => input.value);
    if (hasMore && !hadMore) find("#more").setAttribute("open", "");
    hadMore = hasMore;
    pinnedIsDamaged = Boolean(result.pinnedProblem);
    showPolicies(result, valid);
    showCode(result);
  });

  /** @param {Record<string, string>} saved which code is shown: no step for Back to undo */
  function look(saved) {
    amend({ saved });
    view.draw();
  }

  for (const button of findAll("[data-preset]"))
    button.addEventListener("click", () => draft.replace(presets[button.dataset.preset ?? ""]));
  find("#pin").addEventListener("click", async () => {
    await view.idle();
    act({ saved: { pinned: state.saved("pinned") ? "" : draft.value() } });
  });
  find("#typescript").addEventListener("input", () => look({ typescript: find("#typescript").checked ? "1" : "" }));
  wireTabs(tabs, (tab) => look({ tab: tab.dataset.target ?? "" }));
  wireCopy(find("#copy-code"), async () => ((await view.idle()) ? find("#code").textContent : ""));

  /** @returns {Promise<import("./view.js").Policies>} */
  async function policies() {
    const caveats = [];
    if (!(await view.idle())) caveats.push("Something in the builder is not valid, so this is its last valid policy.");
    if (pinnedIsDamaged) caveats.push("The pinned policy is not valid, and is left out.");
    return { policy: draft.value(), pinned: (!pinnedIsDamaged && state.saved("pinned")) || "", caveat: caveats.join(" ") };
  }

  return { ...view, policies };
}
