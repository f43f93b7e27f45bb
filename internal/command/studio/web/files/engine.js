// The way to the Go engine: the server that sent the page, or WebAssembly in a worker.

/** @typedef {{ errors?: Record<string, string>, result?: any }} Answer */
/** @typedef {{ signal: AbortSignal, progress: (done: number) => void }} Watch the means to follow a run, and to stop it */
/** @typedef {(request: object, watch?: Watch) => Promise<Answer>} Engine */

/**
 * The last line of the server's reply is the answer, and those before it are progress.
 * @type {Engine}
 */
async function askServer(request, watch) {
  const response = await fetch("engine", { method: "POST", body: JSON.stringify(request), signal: watch?.signal });
  const reader = /** @type {ReadableStream} */ (response.body).pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop() ?? "";
    if (lines.length) watch?.progress(Number(lines.at(-1)));
  }
  return JSON.parse(rest);
}

/** @param {string} path */
async function download(path) {
  const response = await fetch(path);
  if (!response.ok) throw new Error(`${path} is missing (${response.status})`);
  return response.blob();
}

/**
 * A worker that is busy hears nothing, so a run is stopped by ending its worker and starting another.
 * @param {string} script
 * @param {WebAssembly.Module} module
 * @returns {Engine}
 */
function inWorker(script, module) {
  /** @type {{ resolve: (answer: Answer) => void, reject: (error: Error) => void, watch?: Watch }[]} */
  const waiting = [];
  let worker = start();

  function start() {
    const started = new Worker(script);
    started.onmessage = ({ data }) => {
      if ("done" in data) waiting[0]?.watch?.progress(data.done);
      else if (data.error) restart(new Error(data.error));
      else waiting.shift()?.resolve(JSON.parse(data.answer));
    };
    started.onerror = () => waiting.shift()?.reject(new Error("the worker did not start"));
    started.postMessage(module);
    return started;
  }

  /** @param {Error} reason */
  function restart(reason) {
    worker.onmessage = null;
    worker.terminate();
    worker = start();
    for (const { reject } of waiting.splice(0)) reject(reason);
  }

  return (request, watch) =>
    new Promise((resolve, reject) => {
      const entry = { resolve, reject, watch };
      waiting.push(entry);
      watch?.signal.addEventListener("abort", () => waiting.includes(entry) && restart(watch.signal.reason));
      worker.postMessage(JSON.stringify(request));
    });
}

/**
 * Returns three engines, so that a run on the second and a search on the third hold up nothing else.
 * @returns {Promise<Engine[]>}
 */
export async function connect() {
  if (document.documentElement.dataset.engine !== "wasm") return [askServer, askServer, askServer];
  // All is kept in memory, so that a new worker needs no network.
  const [loader, worker, wasm] = await Promise.all(["wasm_exec.js", "worker.js", "engine.wasm"].map(download));
  const script = URL.createObjectURL(new Blob([loader, worker], { type: "text/javascript" }));
  const module = await WebAssembly.compile(await wasm.arrayBuffer());
  /** @type {Engine | undefined} */
  let third;
  /** @type {Engine} */
  const onDemand = (request, watch) => {
    third ??= inWorker(script, module);
    return third(request, watch);
  };
  return [inWorker(script, module), inWorker(script, module), onDemand];
}
