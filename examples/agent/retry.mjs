// Policy: RETRY(3, waitDuration:10ms, backoff:2)
// It repeats whatever it is given, so give it only writes that are safe to repeat.
//
// Save this as retry.mjs, and call it from another file, such as main.mjs:
//
//	import { withRetry } from "./retry.mjs";
//	withRetry(({ signal }) => fetch("https://example.com/", { signal })).then((response) => console.log(response.status));

export const RETRY = {
  maxAttempts: 3, // the first included
  baseDelayMs: 10,
  factor: 2,
  maxDelayMs: 60000,
};

/**
 * Calls fn until it succeeds. An error that has outcomeUnknown, or that shouldRetry refuses, is thrown as it is.
 * fn gets { attempt, signal }, and should stop when that signal aborts.
 */
export async function withRetry(fn, options = {}) {
  const { maxAttempts = RETRY.maxAttempts, baseDelayMs = RETRY.baseDelayMs, onRetry, shouldRetry, signal } = options;
  for (let attempt = 1; ; attempt++) {
    signal?.throwIfAborted();
    let error;
    try {
      return await fn({ attempt, signal });
    } catch (failure) {
      error = failure;
    }
    if (error?.outcomeUnknown) throw error;
    signal?.throwIfAborted();
    if (shouldRetry && !(await shouldRetry(error))) throw error;
    const delay = backoff(attempt, baseDelayMs);
    if (!(attempt < maxAttempts)) {
      throw new Error(`Failed after ${attempt} attempt${attempt === 1 ? "" : "s"}: ${error?.message ?? error}`, { cause: error });
    }
    await onRetry?.({ attempt, delay, error });
    await sleep(delay, signal);
  }
}

/** The schedule's wait. */
function backoff(turn, baseDelayMs) {
  return Math.min(RETRY.maxDelayMs, baseDelayMs * RETRY.factor ** (turn - 1));
}

function sleep(ms, signal) {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const abort = () => {
      clearTimeout(timer);
      reject(signal?.reason);
    };
    const timer = setTimeout(() => {
      signal?.removeEventListener("abort", abort);
      resolve();
    }, Math.ceil(ms));
    signal?.addEventListener("abort", abort, { once: true });
  });
}
