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

function readForm() {
  const form = Object.fromEntries(inputs.map((input) => [input.name, input.value]));
  const ticked = boxes.filter((box) => box.checked).map((box) => box.value);
  return { ...form, statuses: [...ticked, form.statuses].join(" ").trim() };
}

/** @param {Record<string, string>} form */
function fillForm(form) {
  for (const input of inputs) input.value = form[input.name];
  const others = new Set(form.statuses.split(" "));
  for (const box of boxes) box.checked = others.delete(box.value);
  find("#builder-statuses").value = [...others].join(", ");
  if (findAll("#more input").some((input) => input.value)) find("#more").setAttribute("open", "");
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
  let fromForm = false; // which of the form and the line was edited last
  const target = () => tabs.find((tab) => tab.dataset.target === state.get("tab"))?.dataset.target ?? "axios";

  function request() {
    markTabs(tabs, (tab) => tab.dataset.target === target());
    find("#code").setAttribute("aria-labelledby", `tab-${target()}`);
    find("#typed").hidden = !["axios", "fetch", "js"].includes(target());
    find("#pin").textContent = state.has("pinned") ? "Unpin" : "Pin to compare";
    return {
      view: "builder",
      ...(fromForm ? { line: page.line(), fields: readForm() } : { line: line.value }),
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
    if (fromForm) line.value = own.line;
    else fillForm(result.form);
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
    fromForm = target !== line;
    draw();
  });
  for (const button of findAll("[data-preset]")) {
    button.addEventListener("click", () => {
      line.value = page.presets[button.dataset.preset ?? ""];
      fromForm = false;
      draw();
    });
  }
  find("#pin").addEventListener("click", () => change({ pinned: state.has("pinned") ? "" : page.line() }));
  wireTabs(tabs, (tab) => change({ tab: tab.dataset.target ?? "" }));
  wireCopy(find("#copy-code"), () => find("#code").textContent ?? "");

  return {
    draw,
    load() {
      line.value = page.line();
      find("#typescript").checked = state.has("typescript");
      fromForm = false;
    },
  };
}
