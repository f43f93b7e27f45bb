import { element, find, findAll, markTabs, showChart, wireCopy, wireTabs } from "./dom.js";
import { highlight } from "./highlight.js";
import { save, state } from "./state.js";
import { chartWidth, drawing } from "./view.js";

/**
 * @typedef {{ code: string, severity: string, reason: string, fix: string }} Finding
 * @typedef {{ line: string, attempts: string, waiting: string, longest: string, timeline: string, findings: Finding[] }} Summary
 */

const root = find("#builder");
const line = find("#line");
const inputs = findAll("form [name]:not([name=status])", root);
const boxes = findAll("[name=status]", root);
const tabs = findAll("[data-target]", root);

/** @param {Set<string>} names */
function readForm(names) {
  const form = Object.fromEntries(inputs.map((input) => [input.name, input.value]));
  const ticked = boxes.filter((box) => box.checked).map((box) => box.value);
  form.statuses = [...ticked, form.statuses].join(" ").trim();
  return Object.fromEntries([...names].map((name) => [name, form[name]]));
}

/**
 * @param {Record<string, string>} form
 * @param {Set<string>} edited the fields to leave as they were typed
 */
function fillForm(form, edited) {
  for (const input of inputs) if (!edited.has(input.name)) input.value = form[input.name];
  if (!edited.has("writes")) find("[value=listed]").hidden = form.writes !== "listed";
  if (!edited.has("statuses")) {
    const others = new Set(form.statuses.split(" "));
    for (const box of boxes) box.checked = others.delete(box.value);
    find("#builder-statuses").value = [...others].join(", ");
  }
  if (!edited.size && findAll("#more input").some((input) => input.value)) find("#more").setAttribute("open", "");
}

/**
 * @param {Summary} policy
 * @param {string} [heading] is given when there are two
 */
function card(policy, heading) {
  const figures = { "Most attempts": policy.attempts, "Total wait": policy.waiting, "Longest time": policy.longest };
  const findings = policy.findings.map(({ code, severity, reason, fix }) =>
    element(
      "div",
      { class: "finding", "data-severity": severity },
      element("p", {}, element("b", {}, `${severity}: `), `${reason}.`),
      element("p", { class: "hint" }, `Fix: ${fix}. [${code}]`),
    ),
  );
  return element(
    "section",
    { class: "card policy" },
    heading ? element("div", {}, element("h2", {}, heading), element("code", {}, policy.line)) : element("div", {}),
    element(
      "dl",
      {},
      ...Object.entries(figures).map(([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, value))),
    ),
    showChart(element("div", { class: "chart" }), policy.timeline),
    element(
      "div",
      {},
      ...(findings.length ? findings : [element("div", { class: "finding", "data-severity": "none" }, "No problems found.")]),
    ),
  );
}

/** @param {import("./view.js").Page} page */
export function builder(page) {
  // The policy is a line, with the fields that were edited since laid over it. So a field
  // that is empty for a moment takes nothing from that line for good.
  let base = "";
  const edited = new Set();
  /** @param {string} text */
  function startFrom(text) {
    base = text;
    edited.clear();
    if (line.value !== text) line.value = text;
  }

  const target = () => tabs.find((tab) => tab.dataset.target === state.get("tab"))?.dataset.target ?? "axios";

  function request() {
    markTabs(tabs, (tab) => tab.dataset.target === target());
    find("#code").setAttribute("aria-labelledby", `tab-${target()}`);
    find("#typed").hidden = !["axios", "fetch", "js"].includes(target());
    find("#pin").textContent = state.has("pinned") ? "Unpin" : "Pin to compare";
    return {
      view: "builder",
      line: base,
      fields: readForm(edited),
      pinned: state.get("pinned") ?? "",
      target: target(),
      typescript: state.has("typescript"),
      width: chartWidth(root, state.has("pinned") ? 2 : 1),
    };
  }

  const draw = drawing(root, page.engine, request, (result) => {
    /** @type {Summary[]} */
    const [own, pinned] = result.policies;
    save({ policy: own.line });
    if (edited.size) line.value = own.line;
    fillForm(result.form, edited);
    find("#builder-multiplier").disabled = result.form.jitter === "decorrelated";
    for (const button of findAll("[data-preset]"))
      button.ariaPressed = String(page.presets[button.dataset.preset ?? ""] === own.line);
    find("#policies").replaceChildren(...(pinned ? [card(own, "This policy"), card(pinned, "Pinned")] : [card(own)]));
    find("#code").replaceChildren(...highlight(result.code));
    find("#command").textContent = result.command;
    find("#remarks").replaceChildren(...result.remarks.map((/** @type {string} */ text) => element("li", {}, text)));
  });

  /** @param {Record<string, string>} changes */
  function change(changes) {
    save(changes);
    draw();
  }

  root.addEventListener("input", ({ target }) => {
    if (target === find("#typescript")) return change({ typescript: find("#typescript").checked ? "1" : "" });
    const { name } = /** @type {HTMLInputElement} */ (target);
    if (target === line) startFrom(line.value);
    else if (name === "delay" || name === "unit") edited.add("delay").add("unit");
    else edited.add(name === "status" ? "statuses" : name);
    draw();
  });
  for (const button of findAll("[data-preset]")) {
    button.addEventListener("click", () => {
      startFrom(page.presets[button.dataset.preset ?? ""]);
      draw();
    });
  }
  find("#pin").addEventListener("click", () => change({ pinned: state.has("pinned") ? "" : page.line() }));
  wireTabs(tabs, (tab) => change({ tab: tab.dataset.target ?? "" }));
  wireCopy(find("#copy-code"), () => find("#code").textContent ?? "");

  return {
    draw,
    load() {
      startFrom(page.line());
      find("#typescript").checked = state.has("typescript");
    },
  };
}
