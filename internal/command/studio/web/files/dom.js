// Helpers for the page. Text goes in as text nodes; only the engine's own SVG is parsed.

/**
 * @param {string} selector
 * @param {ParentNode} [root]
 */
export const find = (selector, root = document) => /** @type {HTMLInputElement} */ (root.querySelector(selector));

/**
 * @param {string} selector
 * @param {ParentNode} [root]
 */
export const findAll = (selector, root = document) => /** @type {HTMLInputElement[]} */ ([...root.querySelectorAll(selector)]);

/**
 * @param {string} tag
 * @param {Record<string, string>} attributes
 * @param {(Node | string)[]} children
 */
export function element(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

/**
 * Leaves alone a field that has the value, so that its caret stays where it is.
 * @param {HTMLInputElement} input
 * @param {string} value
 */
export function setValue(input, value) {
  if (input.value !== value) input.value = value;
}

/**
 * Moves each title to data-tip, so that the page's own tooltip is the only one.
 * @param {Element} holder
 * @param {string} svg
 */
export function showChart(holder, svg) {
  holder.innerHTML = svg;
  for (const title of holder.querySelectorAll("title")) {
    title.parentElement?.setAttribute("data-tip", title.textContent ?? "");
    title.remove();
  }
  return holder;
}

/**
 * @param {Element} holder
 * @param {string[][]} rows the first is the heading
 */
export function showTable(holder, [heading, ...rows]) {
  const head = element("tr", {}, ...heading.map((text) => element("th", { scope: "col" }, text)));
  const body = rows.map(([name, ...cells]) =>
    element(
      "tr",
      {},
      element("th", { scope: "row", "data-label": heading[0] }, name),
      ...cells.map((text, i) => element("td", { "data-label": heading[i + 1] }, text)),
    ),
  );
  holder.replaceChildren(element("table", {}, element("thead", {}, head), element("tbody", {}, ...body)));
}

/**
 * Makes a row of tabs work by mouse and by arrow keys.
 * @param {HTMLElement[]} tabs
 * @param {(tab: HTMLElement) => void} choose
 */
export function wireTabs(tabs, choose) {
  for (const [i, tab] of tabs.entries()) {
    tab.addEventListener("click", () => choose(tab));
    tab.addEventListener("keydown", (event) => {
      const to = { ArrowRight: (i + 1) % tabs.length, ArrowLeft: i - 1, Home: 0, End: -1 }[event.key];
      if (to === undefined) return;
      event.preventDefault();
      tabs.at(to)?.focus();
      tabs.at(to)?.click();
    });
  }
}

/**
 * @param {HTMLElement[]} tabs
 * @param {(tab: HTMLElement) => boolean} isChosen
 */
export function markTabs(tabs, isChosen) {
  for (const tab of tabs) {
    tab.ariaSelected = String(isChosen(tab));
    tab.tabIndex = isChosen(tab) ? 0 : -1;
  }
}

/**
 * @param {HTMLElement} button
 * @param {() => Promise<string | null>} text gives nothing if there is nothing fit to copy
 */
export function wireCopy(button, text) {
  const label = button.textContent;
  button.ariaLive = "polite";
  button.addEventListener("click", async () => {
    const copied = await text();
    if (!copied) return;
    try {
      await navigator.clipboard.writeText(copied);
      button.textContent = "Copied";
    } catch {
      button.textContent = "Blocked: copy by hand";
    }
    setTimeout(() => button.replaceChildren(label ?? ""), 1500);
  });
}

export function wireTooltip() {
  const tip = find("#tip");
  /** @param {PointerEvent} event */
  const follow = ({ target, clientX, clientY }) => {
    const text = /** @type {Element} */ (target).getAttribute?.("data-tip");
    tip.hidden = !text;
    if (!text) return;
    tip.textContent = text;
    tip.style.left = `${Math.max(4, Math.min(clientX + 12, innerWidth - tip.offsetWidth - 20))}px`;
    tip.style.top = `${Math.max(4, clientY - tip.offsetHeight - 10)}px`;
  };
  addEventListener("pointermove", follow);
  addEventListener("pointerdown", follow);
}
