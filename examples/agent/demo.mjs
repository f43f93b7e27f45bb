// @ts-check
// An agent's tool call under withRetry, with both endings: node examples/agent/demo.mjs
// retry.mjs is what `rebound gen js` prints for the policy in its first line.
import { withRetry } from "./retry.mjs";

/** @param {{ attempt: number, delay: number, error: Error }} retry */
function onRetry({ attempt, delay, error }) {
  console.log(`  attempt ${attempt} failed (${error.message}); retrying in ${delay} ms`);
}

/** @param {{ attempt: number }} call */
async function flakySearch({ attempt }) {
  if (attempt < 3) throw new Error("connection reset");
  return "3 results";
}

/** @returns {Promise<string>} */
async function brokenSearch() {
  throw new Error("always fails");
}

console.log("A tool that fails twice:");
console.log(`  ${await withRetry(flakySearch, { onRetry })}`);

console.log("A tool that never works:");
await withRetry(brokenSearch, { onRetry }).catch((error) => console.log(`  ${error.message}`));
