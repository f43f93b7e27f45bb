// The page's one state, in two parts. What is valid is "saved" in the URL's fragment, as a query
// string. Users keep these links, so names and meanings never change. What the user "typed", valid
// or not, is kept beside it in the browser's history. Each action of theirs is a step in that history.

/** @typedef {{ saved?: Record<string, string>, typed?: Record<string, any> }} Change an empty value removes its name */

/** Typing that goes on after a pause this long, in milliseconds, is a step of its own. */
const pause = 2000;

let saved = new URLSearchParams();
/** @type {Record<string, any>} */
let typed = {};
/** How many of the page's own steps lie behind this one. */
let depth = -1;
/** @type {{ field: EventTarget, at: number } | undefined} */
let typing;
/** @type {ReturnType<typeof setTimeout> | undefined} */
let unwritten;
let travellingSince = -Infinity;
/** @type {(jumped: boolean) => void} */
let redraw = () => {};

export const state = {
  /** @param {string} name */
  saved: (name) => saved.get(name),
  /** @param {string} view */
  typed: (view) => typed[view],
};

export const link = () => `${location.href.split("#")[0]}#${saved}`;

function write() {
  clearTimeout(unwritten);
  unwritten = undefined;
  history.replaceState({ typed, depth }, "", link());
}

/**
 * Changes the current step, as when the engine has said what is valid.
 * @param {Change} change
 */
export function amend(change) {
  for (const [name, value] of Object.entries(change.saved ?? {})) {
    if (value) saved.set(name, value);
    else saved.delete(name);
  }
  typed = { ...typed, ...change.typed };
  // Browsers limit how often the address may change.
  unwritten ??= setTimeout(write, 100);
}

/**
 * Makes a change of the user's, as a step that Back undoes.
 * @param {Change} change
 * @param {EventTarget} [field] where it was typed: typing on in one field is one step
 */
export function act(change, field) {
  const at = performance.now();
  if (!typing || typing.field !== field || at - typing.at > pause) {
    write();
    history.pushState({ typed, depth: ++depth }, "");
  }
  typing = field && { field, at };
  amend(change);
  redraw(false);
}

function read() {
  clearTimeout(unwritten);
  unwritten = typing = undefined;
  travellingSince = -Infinity;
  saved = new URLSearchParams(location.hash.slice(1));
  // A link that was just opened has no state yet.
  ({ typed, depth } = history.state ?? { typed: {}, depth: depth + 1 });
  amend({});
  redraw(true);
}

/** @param {KeyboardEvent} event */
function undoOrRedo(event) {
  const key = event.key?.toLowerCase();
  if (!(event.ctrlKey || event.metaKey) || event.altKey || !(key === "z" || (key === "y" && event.ctrlKey))) return;
  event.preventDefault();
  const back = key === "z" && !event.shiftKey;
  // A key that is held down must not run past the first step, and out of the page.
  if ((back && depth === 0) || (back && performance.now() - travellingSince < 1000)) return;
  if (back) travellingSince = performance.now();
  write();
  history.go(back ? -1 : 1);
}

/** @param {typeof redraw} draw is called now and after each change. It is told whether the whole state is new. */
export function follow(draw) {
  redraw = draw;
  addEventListener("popstate", read);
  addEventListener("keydown", undoOrRedo);
  addEventListener("focusout", () => {
    typing = undefined;
  });
  read();
}
