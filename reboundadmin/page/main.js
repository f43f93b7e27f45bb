// The server puts this file inside the page, so it imports nothing. The types are those of report.go.

/**
 * @typedef {{calls: number, failedCalls: number, attempts: number, failedAttempts: number, retries: number,
 *   refusals: number, history: [number, number, number][]}} Rates
 * @typedef {{kind: string, step: string, text: string, shadow?: boolean}} Step
 * @typedef {{key?: string, host?: string, under?: string, overflow?: boolean, health: string, state: string,
 *   reasons?: string[], marks?: string[], steps?: Step[], rates?: Rates}} Row
 * @typedef {Row & {name: string, line: string, noRates?: string, cannotForce?: string, keys: Row[],
 *   moreKeys?: number, moreTroubled?: number}} Policy
 * @typedef {{at: string, policy: string, key?: string, host?: string, text: string, shadow?: boolean,
 *   times: number, otherKeys?: number}} Change
 * @typedef {{at: string, health: string, summary: string, canForce: boolean, policies: Policy[], morePolicies?: number,
 *   unused?: {name: string, line: string}[], changes: Change[]}} Report
 * @typedef {Node | string | false | undefined} Child
 */

const pollMs = 1000;
/** With no answer for this long, the page says that it has lost touch. */
const lostAfterMs = 4000;
/** A browser may let a hidden page ask only once a minute. */
const hiddenLostAfterMs = 150_000;
const giveUpMs = 15_000;
const columns = ["Calls", "Calls failed", "Attempts failed", "Retries", "Refused"];

/** @param {string} selector */
const one = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));
const find = /** @type {HTMLInputElement} */ (one("#find"));
const token = /** @type {HTMLInputElement} */ (one("#token"));
const dialog = /** @type {HTMLDialogElement} */ (one("dialog"));
const form = /** @type {HTMLFormElement} */ (one("form"));
const address = location.origin + location.pathname;

// Building and updating elements

/**
 * Makes an element. Strings become text, never markup.
 * @param {string} tag
 * @param {Record<string, string>} attributes
 * @param {Child[]} children
 */
function h(tag, attributes = {}, ...children) {
  const isSvg = tag === "svg" || tag === "path";
  const element = isSvg ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.filter((child) => child !== false && child !== undefined));
  return element;
}

/**
 * Gives an element new children, and touches only what differs, so that selected text stays selected.
 * @param {Element} parent
 * @param {Node[]} wanted
 */
function patch(parent, wanted) {
  wanted.forEach((next, i) => {
    const old = parent.childNodes[i];
    if (!old) parent.append(next);
    else if (old.isEqualNode(next)) return;
    else if (old instanceof Element && next instanceof Element && old.tagName === next.tagName) {
      for (const name of old.getAttributeNames()) if (!next.hasAttribute(name)) old.removeAttribute(name);
      for (const { name, value } of next.attributes) old.setAttribute(name, value);
      patch(old, [...next.childNodes]);
    } else old.replaceWith(next);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild?.remove();
}

/**
 * Shows a text, or hides its element if there is none.
 * @param {string} selector
 * @param {string} text
 */
function say(selector, text) {
  const element = one(selector);
  element.hidden = !text;
  if (element.textContent !== text) element.textContent = text;
}

// Words and figures

/** @param {string | number} at */
const clock = (at) => new Date(at).toLocaleTimeString([], { hourCycle: "h23" });

/** @param {string} at */
const dayAndClock = (at) =>
  new Date(at).toDateString() === new Date().toDateString() ? clock(at) : `${new Date(at).toLocaleDateString()} ${clock(at)}`;

/** @param {number} n */
const figure = (n) => n.toLocaleString("en", { maximumFractionDigits: n < 10 ? 1 : 0 });

/** @param {number} perSecond */
function rate(perSecond) {
  if (perSecond === 0) return "0";
  return perSecond < 1 ? `${figure(Math.round(perSecond * 60))}/min` : `${figure(perSecond)}/s`;
}

/**
 * @param {number} part
 * @param {number} whole
 */
function share(part, whole) {
  if (whole === 0) return "–";
  const percent = Math.min((100 * part) / whole, 100);
  return percent > 0 && percent < 0.1 ? "<0.1%" : `${figure(percent)}%`;
}

/** @param {{key?: string, host?: string, overflow?: boolean}} row */
const nameOf = (row) => row.host || (row.overflow ? "Keys past the cap" : row.key ? `key ${row.key}` : "");

// The report

/** @param {Rates["history"]} history */
function chart(history) {
  const height = 30;
  const most = Math.max(1, ...history.map(([good, failed, refused]) => good + failed + refused));
  const paths = ["", "", ""];
  history.forEach((counts, x) => {
    let top = height;
    counts.forEach((count, kind) => {
      const tall = count && Math.max((count / most) * (height - 2), 1); // a single failure stays visible
      top -= tall;
      if (tall) paths[kind] += `M${x} ${top.toFixed(1)}h1v${tall.toFixed(1)}h-1z`;
    });
  });
  const [good, failed, refused] = paths.map((_, kind) => history.reduce((sum, counts) => sum + counts[kind], 0));
  const label = `In the last 5 minutes, ${good} attempts succeeded, ${failed} failed and ${refused} were refused.`;
  return h(
    "svg",
    { viewBox: `0 0 ${history.length} ${height}`, preserveAspectRatio: "none", role: "img", "aria-label": label },
    ...["good", "failed", "refused"].map((name, kind) => h("path", { class: name, d: paths[kind] })),
  );
}

/** @param {Rates | undefined} rates */
function rateCells(rates) {
  if (!rates) return [h("td", { class: "uncounted", colspan: `${columns.length + 1}` }, "Not counted")];
  const cells = [
    { text: rate(rates.calls), tone: "" },
    { text: share(rates.failedCalls, rates.calls), tone: rates.failedCalls ? "failed" : "none" },
    { text: share(rates.failedAttempts, rates.attempts), tone: rates.failedAttempts ? "failed" : "none" },
    { text: rate(rates.retries), tone: rates.retries ? "" : "none" },
    { text: rate(rates.refusals), tone: rates.refusals ? "refused" : "none" },
  ];
  return [
    ...cells.map(({ text, tone }, i) => h("td", { class: `figure ${tone}`, "data-label": columns[i] }, text)),
    h("td", { class: "chart" }, chart(rates.history)),
  ];
}

/** @param {Row} row */
function badges(row) {
  const marks = (row.marks ?? []).filter((mark) => !row.state.startsWith(mark));
  return [h("span", { class: `state ${row.health}` }, row.state), ...marks.map((mark) => h("span", { class: "mark" }, mark))];
}

/** @param {Row} row */
function details(row) {
  const steps = (row.steps ?? []).map((step) =>
    h("li", { title: step.step }, h("b", {}, `${step.shadow ? "shadow " : ""}${step.kind} `), step.text),
  );
  return [
    ...(row.reasons ?? []).map((reason) => h("p", { class: "reason" }, `${reason.replace(/^./, (c) => c.toUpperCase())}.`)),
    steps.length > 0 && h("ul", { class: "steps" }, ...steps),
  ];
}

/**
 * @param {Policy} policy
 * @param {Row} row
 * @param {boolean} canForce
 */
function tableRow(policy, row, canForce) {
  const isWhole = row === policy;
  const title = isWhole ? `all of ${policy.name}` : `${nameOf(row)} under ${policy.name}`;
  const target = JSON.stringify({ name: policy.name, key: row.key });
  const name = h("b", { class: isWhole ? "" : "name" }, isWhole ? "All calls" : nameOf(row));
  const under = row.under !== undefined && h("span", { class: "hint" }, `under key ${row.under}`);
  const button = h("button", { type: "button", "data-target": target, "aria-label": `Force or reset ${title}` }, "Force…");
  return h(
    "tr",
    { class: isWhole ? "whole" : "" },
    h("th", { scope: "row" }, h("div", { class: "title" }, name, under, ...(isWhole ? [] : badges(row)))),
    h("td", { class: "details" }, ...details(row)),
    ...rateCells(row.rates),
    canForce && h("td", { class: "action" }, !policy.cannotForce && !row.overflow && button),
  );
}

/**
 * @param {Policy} policy
 * @param {boolean} canForce
 */
function card(policy, canForce) {
  const legend = ["good", "failed", "refused"].map((kind) => h("span", { class: kind }, kind === "good" ? "ok" : kind));
  const heads = [
    h("th", { scope: "col" }, "Last minute"),
    h("td", { class: "details" }),
    ...columns.map((name) => h("th", { scope: "col", class: "figure" }, name)),
    h("th", { scope: "col", class: "chart" }, "5 minutes of attempts", h("div", { class: "legend" }, ...legend)),
    canForce && h("td", { class: "action" }),
  ];
  const troubled = policy.moreTroubled ? `${figure(policy.moreTroubled)} of them` : "none of them";
  const notes = [
    policy.moreKeys && `${figure(policy.moreKeys)} more are not shown, ${troubled} in trouble. Find one by its name or hash.`,
    policy.noRates,
    canForce && policy.cannotForce && `It cannot be forced, because it ${policy.cannotForce}.`,
  ];
  return h(
    "section",
    { class: `card policy ${policy.health}` },
    h("div", { class: "title" }, h("h2", {}, policy.name), ...badges(policy)),
    h("code", {}, policy.line),
    h(
      "table",
      { class: policy.noRates ? "bare" : "" },
      h("thead", {}, h("tr", {}, ...heads)),
      h("tbody", {}, ...[policy, ...policy.keys].map((row) => tableRow(policy, row, canForce))),
    ),
    ...notes.map((note) => !!note && h("p", { class: "hint" }, note)),
  );
}

/** @param {Change} change */
function changeItem(change) {
  const others = change.otherKeys ? ` and ${figure(change.otherKeys)} more` : "";
  return h(
    "li",
    {},
    h("time", { datetime: change.at }, dayAndClock(change.at)),
    h("b", {}, change.policy),
    !!change.key && h("p", { class: "name" }, nameOf(change), others),
    h(
      "p",
      {},
      change.text,
      change.times > 1 && ` (${change.times} times)`,
      change.shadow && h("span", { class: "mark" }, "shadow"),
    ),
  );
}

/** @param {Report} report */
function draw(report) {
  const focused = document.activeElement?.getAttribute("data-target");
  const cards = report.policies.map((policy) => card(policy, report.canForce));
  if (report.unused) {
    const items = report.unused.map(({ name, line }) => h("li", {}, h("b", {}, name), h("code", {}, line)));
    cards.push(h("section", { class: "card unused" }, h("h2", {}, "Not in use"), h("ul", {}, ...items)));
  }
  const notes = [
    cards.length === 0 && find.value && "No policy, host or key has that text.",
    report.morePolicies && `${figure(report.morePolicies)} more policies are not shown. Find one by its name.`,
    !report.canForce && "This page is read-only, because the admin was given no token.",
  ];
  patch(one("#policies"), [...cards, ...notes.flatMap((note) => (note ? h("p", { class: "hint" }, note) : []))]);
  patch(one("#changes"), report.changes.length ? report.changes.map(changeItem) : [h("li", { class: "hint" }, "None so far.")]);
  one("aside").hidden = false;
  one("#summary").className = `card ${report.health}`;
  say("#summary", report.summary);
  if (focused) focusOn(focused);
}

/**
 * Keeps the focus with a row's button when the rows change places.
 * @param {string} target
 */
function focusOn(target) {
  const button = [...document.querySelectorAll("button")].find((each) => each.dataset.target === target);
  (button ?? find).focus({ preventScroll: true });
}

// Keeping in touch

/** @type {Report | undefined} */
let latest;
let heardAt = Date.now();
let failure = "";
let asking = new AbortController();
let nextPoll = 0;

function showContact() {
  const silence = Date.now() - heardAt;
  const isLost = failure !== "" || silence > (document.hidden ? hiddenLostAfterMs : lostAfterMs);
  const since = latest ? ` What you see is from ${dayAndClock(latest.at)}, and may no longer be true.` : "";
  say("#lost", isLost ? `Lost touch: ${failure || "the service is not answering"}.${since} Still trying.` : "");
  if (isLost) say("#contact", `No answer for ${Math.round(silence / 1000)} s`);
  else if (latest) say("#contact", `Live, as of ${clock(latest.at)}`);
  document.body.className = isLost ? "lost" : latest ? "live" : "";
  const headline = isLost ? "Lost touch." : latest?.health !== "ok" && latest?.summary;
  document.title = `${headline ? `${headline} – ` : ""}Rebound Admin`;
}

/** @param {AbortSignal} signal */
async function read(signal) {
  const response = await fetch(`${address}?${new URLSearchParams({ format: "json", find: find.value })}`, { signal }).catch(
    () => {
      throw new Error(signal.aborted ? "the service is not answering" : "the service cannot be reached");
    },
  );
  const report = response.ok ? await response.json().catch(() => undefined) : undefined;
  if (!report?.policies) throw new Error(`the answer was HTTP ${response.status}, with no report`);
  return /** @type {Report} */ (report);
}

/** Reads the state now, in place of any reading that is under way, and goes on doing so. */
async function poll() {
  clearTimeout(nextPoll);
  asking.abort();
  asking = new AbortController();
  const { signal } = asking;
  try {
    latest = await read(AbortSignal.any([signal, AbortSignal.timeout(giveUpMs)]));
    draw(latest);
    [heardAt, failure] = [Date.now(), ""];
  } catch (error) {
    if (signal.aborted) return;
    failure = /** @type {Error} */ (error).message;
  }
  showContact();
  nextPoll = setTimeout(poll, pollMs);
}

// Forcing

let target = "";
let hideDone = 0;

one("#policies").addEventListener("click", (event) => {
  const button = /** @type {Element} */ (event.target).closest("button");
  if (!button?.dataset.target) return;
  target = button.dataset.target;
  const kept = token.value; // for as long as the page is open, and stored nowhere
  form.reset();
  token.value = kept;
  say("#target", button.ariaLabel ?? "");
  say("#refused", "");
  dialog.showModal();
});

/** @returns {Promise<{done?: string[], notes?: string[], error?: string}>} */
async function sendOrder() {
  if (/[^ -~]/.test(token.value)) return { error: "a token that is not plain ASCII cannot be sent from a page" };
  try {
    const response = await fetch(address, {
      method: "POST",
      headers: { Authorization: `Bearer ${token.value}`, "Content-Type": "application/json" },
      body: JSON.stringify({ ...JSON.parse(target), to: new FormData(form).get("to") }),
      signal: AbortSignal.timeout(giveUpMs),
    });
    return await response.json();
  } catch {
    return { error: "no clear answer came, so it may or may not have been done; look at the state" };
  }
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const { done, notes = [], error } = await sendOrder();
  if (!done) return say("#refused", `Not confirmed: ${error}.`);
  dialog.close();
  say("#done", `Done: ${[...done, ...notes].join("; ")}.`);
  clearTimeout(hideDone);
  hideDone = setTimeout(() => say("#done", ""), 10_000);
  poll();
});

one("#cancel").addEventListener("click", () => dialog.close());
dialog.addEventListener("close", () => focusOn(target));
find.addEventListener("input", poll);
document.addEventListener("visibilitychange", () => document.hidden || poll());
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || dialog.open || event.target === find) return;
  event.preventDefault();
  find.focus();
});
setInterval(showContact, 500);
poll();
