// Runs the engine off the page's thread. The page puts Go's loader before this script. Its first
// message is the compiled engine, and the rest are requests.
const scope = /** @type {any} */ (self);

/** @param {WebAssembly.Module} module */
async function startEngine(module) {
  const go = new scope.Go();
  go.run(await WebAssembly.instantiate(module, go.importObject));
}

/** @type {Promise<void> | undefined} */
let ready;

/** @param {MessageEvent} event */
scope.onmessage = async ({ data }) => {
  if (!ready) {
    ready = startEngine(data);
    return;
  }
  try {
    await ready;
    const answer = scope.handle(data, (/** @type {number} */ done) => scope.postMessage({ done }));
    scope.postMessage(answer ? { answer } : { error: "the engine ended" });
  } catch (error) {
    scope.postMessage({ error: String(error) });
  }
};
