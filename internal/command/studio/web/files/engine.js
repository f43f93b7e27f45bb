// The way to the Go engine: the server that sent the page, or WebAssembly in a worker.

/** @typedef {{ errors?: Record<string, string>, result?: any }} Answer */
/** @typedef {(request: object) => Promise<Answer>} Engine */

/** @type {Engine} */
async function askServer(request) {
  const response = await fetch("engine", { method: "POST", body: JSON.stringify(request) });
  return response.json();
}

/** @returns {Engine} */
function startWorker() {
  const worker = new Worker("worker.js");
  /** @type {{ resolve: (answer: Answer) => void, reject: (error: Error) => void }[]} */
  const waiting = [];
  worker.onmessage = ({ data }) => {
    const next = waiting.shift();
    if (data.error) next?.reject(new Error(data.error));
    else next?.resolve(JSON.parse(data.answer));
  };
  worker.onerror = () => waiting.shift()?.reject(new Error("the worker did not start"));
  return (request) =>
    new Promise((resolve, reject) => {
      waiting.push({ resolve, reject });
      worker.postMessage(JSON.stringify(request));
    });
}

export const connect = () => (document.documentElement.dataset.engine === "wasm" ? startWorker() : askServer);
