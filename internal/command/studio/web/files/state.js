// The URL's fragment holds the whole state, as a query string. Users keep these links, so names
// and meanings never change. A browser does not send a fragment to any server.

export const state = new URLSearchParams(location.hash.slice(1));

/** @type {ReturnType<typeof setTimeout> | undefined} */
let pending;

export const link = () => `${location.href.split("#")[0]}#${state}`;

/**
 * An empty value removes the name.
 * @param {Record<string, string>} changes
 */
export function save(changes) {
  for (const [name, value] of Object.entries(changes)) {
    if (value) state.set(name, value);
    else state.delete(name);
  }
  // Browsers limit how often the address may change.
  clearTimeout(pending);
  pending = setTimeout(() => history.replaceState(null, "", link()), 100);
}

/** @param {() => void} redraw is called when the user goes to another link */
export function followLinks(redraw) {
  addEventListener("hashchange", () => {
    clearTimeout(pending);
    for (const name of [...state.keys()]) state.delete(name);
    for (const [name, value] of new URLSearchParams(location.hash.slice(1))) state.set(name, value);
    redraw();
  });
}
