import { builder } from "./builder.js";
import { find, findAll, markTabs, wireCopy, wireTabs, wireTooltip } from "./dom.js";
import { connect } from "./engine.js";
import { backoff, limits } from "./figures.js";
import { simulator } from "./simulator.js";
import { act, amend, follow, link, state } from "./state.js";

async function start() {
  const [engine, ...spares] = await connect();
  const { presets, defaults, scenarios } = (await engine({ view: "start" })).result;
  const first = builder(engine, presets);
  const page = { engine, defaults, policies: first.policies };
  /** @type {Record<string, import("./view.js").View>} */
  const views = { builder: first, backoff: backoff(page), limits: limits(page), sim: simulator(page, spares, scenarios) };
  const tabs = findAll("[data-view]");
  const current = () => Object.keys(views).find((view) => view === state.saved("view")) ?? "builder";

  /** @param {boolean} jumped whether the whole state is new */
  function draw(jumped) {
    markTabs(tabs, (tab) => tab.dataset.view === current());
    for (const view of findAll(".view")) view.hidden = view.id !== current();
    // A link to the simulator that holds no scenario means the retry storm.
    if (jumped && current() === "sim" && !state.saved("sim.scenario"))
      amend({ saved: { "sim.scenario": new Map(scenarios).get("retry-storm") } });
    if (jumped && current() !== "builder") first.draw(); // the others use its policy
    views[current()].draw();
  }

  wireTabs(tabs, ({ dataset: { view = "" } }) => view !== current() && act({ saved: { view } }));
  wireCopy(find("#copy-link"), () => views[current()].idle().then(link));
  wireTooltip();
  addEventListener("submit", (event) => event.preventDefault());
  let width = innerWidth;
  addEventListener("resize", () => {
    if (innerWidth !== width) draw(false);
    width = innerWidth;
  });
  find("#trouble").textContent = "";
  follow(draw);
}

start().catch((error) => {
  find("#trouble").textContent = `The studio could not start: ${error.message}. Reload the page to try again.`;
});
