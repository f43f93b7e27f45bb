// The official TypeScript client talks to published servers through `rebound mcp`, which $REBOUND names.
import assert from "node:assert/strict";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath, pathToFileURL } from "node:url";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { CreateTaskResultSchema, ListRootsRequestSchema, McpError } from "@modelcontextprotocol/sdk/types.js";

function folder(t) {
  const path = realpathSync(mkdtempSync(join(tmpdir(), "mcp-")));
  t.after(() => rmSync(path, { recursive: true }));
  return path;
}

// Each life of the server writes its process id to a file.
async function connect(t, client, policy, name, ...args) {
  const pids = join(folder(t), "pids");
  const script = fileURLToPath(new URL(`../node_modules/@modelcontextprotocol/${name}/dist/index.js`, import.meta.url));
  const server = ["sh", "-c", 'echo $$ >>"$0"; exec "$@"', pids, process.execPath, script, ...args];
  const transport = new StdioClientTransport({
    command: process.env.REBOUND,
    args: ["mcp", "-p", policy, "--", ...server],
    stderr: "pipe",
  });
  let log = "";
  transport.stderr.on("data", (text) => {
    log += text;
  });
  t.after(() => client.close());
  await client.connect(transport);
  return { lives: () => readFileSync(pids, "utf8").trim().split("\n").map(Number), log: () => log };
}

async function until(holds) {
  for (const end = Date.now() + 60_000; !holds(); await sleep(10)) assert.ok(Date.now() < end, `never: ${holds}`);
}

test("the filesystem server, through mistakes, a kill and a restart", async (t) => {
  const outside = folder(t);
  const root = join(outside, "project");
  mkdirSync(root);
  writeFileSync(join(root, "notes.txt"), "first");
  const client = new Client({ name: "agent", version: "1" }, { capabilities: { roots: {} } });
  client.setRequestHandler(ListRootsRequestSchema, () => ({ roots: [{ uri: pathToFileURL(root).href }] }));
  const server = await connect(t, client, "TIMEOUT(1m) > RETRY(3, waitDuration:1ms) > CB(50%)", "server-filesystem", outside);
  const call = async (name, args) => (await client.callTool({ name, arguments: args })).content[0].text;
  await until(() => server.log().includes("Updated allowed directories"));
  await client.listTools();

  for (let i = 0; i < 30; i++) {
    const text = await call("read_text_file", { path: join(root, "request timed out 503.txt") });
    assert.match(text, /^ENOENT/);
  }
  assert.doesNotMatch(server.log(), /retrying/);

  // The server is frozen first, so that both calls are in its pipe when it is killed.
  const [first] = server.lives();
  process.kill(first, "SIGSTOP");
  const read = call("read_text_file", { path: join(root, "notes.txt") });
  const move = call("move_file", { source: join(root, "notes.txt"), destination: join(root, "moved.txt") });
  await sleep(1500);
  process.kill(first, "SIGKILL");
  assert.match(await move, /The outcome is unknown/);
  const stray = call("write_file", { path: join(outside, "stray.txt"), content: "x" });
  assert.equal(await read, "first");
  assert.match(await stray, /^Access denied/);
  assert.ok(!existsSync(join(root, "moved.txt")), "the move was sent again");

  await call("edit_file", { path: join(root, "notes.txt"), edits: [{ oldText: "first", newText: "first, second" }] });
  assert.equal(readFileSync(join(root, "notes.txt"), "utf8"), "first, second");
  const lives = server.lives();
  assert.equal(lives.length, 2);
  await client.close();
  await until(() => !lives.some(isAlive));
});

function isAlive(pid) {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

test("a task call that the policy refuses is an error that the client can read", async (t) => {
  const client = new Client({ name: "agent", version: "1" });
  await connect(t, client, "LIMIT(1/h, maxWait:0)", "server-everything", "stdio");
  const params = { name: "simulate-research-query", arguments: { topic: "tides" }, task: {} };
  const start = () => client.request({ method: "tools/call", params }, CreateTaskResultSchema);
  assert.ok((await start()).task.taskId);
  await assert.rejects(start, (error) => error instanceof McpError && /was not called/.test(error.message));
});
