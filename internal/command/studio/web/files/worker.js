// Runs the engine off the page's thread. Only the static site has the two files that it loads.
const scope = /** @type {any} */ (self);

const ready = (async () => {
  scope.importScripts("wasm_exec.js");
  const go = new scope.Go();
  const bytes = await (await fetch("engine.wasm")).arrayBuffer();
  const { instance } = await WebAssembly.instantiate(bytes, go.importObject);
  go.run(instance);
})();

/** @param {MessageEvent<string>} event */
scope.onmessage = async ({ data }) => {
  try {
    await ready;
    scope.postMessage({ answer: scope.handle(data) });
  } catch (error) {
    scope.postMessage({ error: String(error) });
  }
};
