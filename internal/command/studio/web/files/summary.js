// The builder's cards, which sum up a policy.
import { element, showChart } from "./dom.js";

/**
 * @typedef {{ code: string, severity: string, reason: string, fix: string }} Finding
 * @typedef {object} Summary
 * @property {string} line
 * @property {string} attempts
 * @property {string} waiting
 * @property {string} longest
 * @property {string} longestAsked
 * @property {string} timeline
 * @property {string[]} [waits]
 * @property {Finding[]} findings
 */

/** @type {(name: string, value: string, condition?: string) => HTMLElement} */
const figure = (name, value, condition) =>
  element(
    "div",
    {},
    element("dt", {}, name),
    element("dd", {}, value, ...(condition ? [element("span", { class: "hint" }, ` ${condition}`)] : [])),
  );

/** @param {Summary} policy */
function figures({ attempts, waiting, longest, longestAsked }) {
  const times = longestAsked
    ? [
        figure("Longest time", longest, "if the server asks for no wait"),
        figure("With Retry-After", longestAsked, "if it asks for long ones"),
      ]
    : [figure("Longest time", longest)];
  return element(
    "dl",
    longestAsked ? { class: "four" } : {},
    figure("Most attempts", attempts),
    figure("Total wait", waiting),
    ...times,
  );
}

/** @param {Finding} finding */
const findingOf = ({ code, severity, reason, fix }) =>
  element(
    "div",
    { class: "finding", "data-severity": severity },
    element("p", {}, element("b", {}, `${severity}: `), `${reason}.`),
    element("p", { class: "hint" }, `Fix, in the policy line: ${fix}. `, element("span", { class: "whole" }, `[${code}]`)),
  );

/**
 * @param {Summary} policy
 * @param {string} [heading] is given when the line above does not say which policy it is
 */
export function card(policy, heading) {
  const noFinding = element("div", { class: "finding", "data-severity": "none" }, "No problems found.");
  return element(
    "section",
    { class: "card policy" },
    heading ? element("div", {}, element("h2", {}, heading), element("code", {}, policy.line)) : element("div", {}),
    figures(policy),
    policy.waits
      ? element(
          "div",
          {},
          showChart(element("div", { class: "chart" }), policy.timeline),
          element("p", { class: "waits" }, element("b", {}, "Waits: "), policy.waits.join(", ")),
        )
      : element("div", {}),
    element("div", {}, ...(policy.findings.length ? policy.findings.map(findingOf) : [noFinding])),
  );
}

/**
 * @param {string} line
 * @param {string} problem
 */
export const damagedCard = (line, problem) =>
  element(
    "section",
    { class: "card policy" },
    element("div", {}, element("h2", {}, "Pinned"), element("code", {}, line)),
    element("p", { class: "error" }, `The link's pinned policy is not valid, at ${problem}. Unpin removes it.`),
  );
