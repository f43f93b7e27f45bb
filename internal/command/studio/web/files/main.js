import { builder } from "./builder.js";
import { find, findAll, markTabs, wireCopy, wireTabs, wireTooltip } from "./dom.js";
import { connect } from "./engine.js";
import { backoff, limits } from "./figures.js";
import { simulator } from "./simulator.js";
import { followLinks, link, save, state } from "./state.js";

async function start() {
  const engines = [connect(), connect()];
  const [engine, spare] = engines;
  const [{ result }] = await Promise.all(engines.map((ask) => ask({ view: "start" })));
  const { presets, defaults, scenarios } = result;
  const page = { engine, presets, defaults, line: () => state.get("policy") ?? presets.standard };
  /** @type {Record<string, import("./view.js").View>} */
  const views = { builder: builder(page), backoff: backoff(page), limits: limits(page), sim: simulator(page, spare, scenarios) };
  const tabs = findAll("[data-view]");

  function show() {
    const name = Object.keys(views).find((view) => view === state.get("view")) ?? "builder";
    markTabs(tabs, (tab) => tab.dataset.view === name);
    for (const view of findAll(".view")) view.hidden = view.id !== name;
    find("#trouble").textContent = "";
    views[name].draw();
  }

  function load() {
    for (const view of Object.values(views)) view.load();
    show();
  }

  wireTabs(tabs, (tab) => {
    save({ view: tab.dataset.view ?? "" });
    show();
  });
  wireCopy(find("#copy-link"), link);
  wireTooltip();
  followLinks(load);
  addEventListener("submit", (event) => event.preventDefault());
  let width = innerWidth;
  addEventListener("resize", () => {
    if (innerWidth !== width) show();
    width = innerWidth;
  });
  load();
}

start().catch((error) => {
  find("#trouble").textContent = `The studio could not start: ${error.message}. Reload the page to try again.`;
});
