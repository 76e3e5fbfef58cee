// Drives `drover mcp` with the official SDK's client: node scenarios.mjs BINARY SCENARIO.
// tests/binary/mcp/sdk.rs runs each scenario in a temporary home.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import process from "node:process";
import { setTimeout as sleep } from "node:timers/promises";

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { AjvJsonSchemaValidator } from "@modelcontextprotocol/sdk/validation/ajv";

const [node, script, binary, scenario] = process.argv;
const home = process.env.DROVER_HOME;
const clients = [];

const drover = (...words) => JSON.parse(execFileSync(binary, ["--json", ...words]));

// The SDK hands a server few variables, so the home and the identity go in its arguments, and the board is passed on.
async function connect(...identity) {
  const client = new Client({ name: "drover-tests", version: "1" });
  client.onerror = (error) => assert.fail(error);
  const [args, env] = [["--home", home, "mcp", ...identity], { DROVER_BOARD: process.env.DROVER_BOARD ?? "" }];
  await client.connect(new StdioClientTransport({ command: binary, args, env }));
  clients.push(client);
  const { tools } = await client.listTools();
  const validator = new AjvJsonSchemaValidator();
  const schemas = new Map(tools.map((tool) => [tool.name, validator.getValidator(tool.inputSchema)]));

  async function call(tool, given, fails) {
    const name = `kanban_${tool}`;
    assert.ok(schemas.get(name)(given).valid, `the schema of ${name} admits the arguments`);
    const result = await client.callTool({ name, arguments: given });
    assert.equal(result.isError, fails, result.content[0].text);
    return JSON.parse(result.content[0].text);
  }
  return {
    client,
    ok: (tool, given = {}) => call(tool, given, false),
    refused: async (tool, given, code) => assert.equal((await call(tool, given, true)).error.code, code),
  };
}

async function inboxItem(agent, kind) {
  for (const deadline = Date.now() + 60_000; Date.now() < deadline; await sleep(50)) {
    const item = (await agent.ok("inbox")).items.find((item) => item.kind === kind);
    if (item) return item;
  }
  assert.fail(`no ${kind} came: ${JSON.stringify(drover("show", "1"))}`);
}

const scenarios = {
  async agents() {
    drover("agent", "enroll", "lead");
    drover("agent", "enroll", "scout");
    const [lead, scout] = [await connect("--as", "lead"), await connect("--as", "scout")];
    assert.equal(lead.client.getServerVersion().name, "drover");
    await lead.client.ping();

    const titles = ["one", "two", "three"];
    const tasks = await Promise.all(titles.map((title) => lead.ok("create", { title, own: true, files: [title] })));
    assert.deepEqual(tasks.map((task) => task.id), [1, 2, 3]);
    assert.equal((await scout.ok("claim")).task, 1);
    await lead.refused("open", { objective: "Edit it too", files: ["one"] }, "lock_held");
    await scout.ok("ask", { question: "How far?" });
    await lead.ok("answer", { question_id: (await inboxItem(lead, "question")).id, answer: "All of it" });
    assert.equal((await scout.ok("ask", { question: "How far?" })).answer, "All of it");
    await scout.ok("complete", { summary: "Done", metadata: { lines: [1, 2] } });
    await lead.ok("close", { task_id: 1 });
    await lead.ok("cancel", { task_id: 2 });
    assert.deepEqual(drover("list").map((task) => task.state), ["done", "cancelled", "ready"]);

    await lead.ok("send", { all: true, text: "Thanks" });
    await scout.ok("ack", { message_id: (await inboxItem(scout, "message")).id });
    assert.deepEqual((await scout.ok("inbox")).items, []);
  },

  async supervised() {
    drover("agent", "enroll", "lead");
    mkdirSync(`${home}/profiles`, { recursive: true });
    const command = JSON.stringify([node, script, binary, "worker"]);
    writeFileSync(`${home}/profiles/coder.toml`, `command = ${command}\nrequire_submit = true\nattempts = 1\n`);
    drover("start");
    const lead = await connect("--as", "lead");
    await lead.ok("create", { title: "Paint it", assignee: "coder", own: true });
    await lead.ok("answer", { question_id: (await inboxItem(lead, "question")).id, answer: "Green" });
    await inboxItem(lead, "review");
    const { runs } = await lead.ok("show", { task_id: 1 });
    assert.deepEqual(runs.map((run) => [run.summary, run.exit_code]), [["Painted it Green", 0]]);
    assert.equal(readFileSync(runs[0].artifacts[0].path, "utf8"), "Green");
    assert.equal((await lead.ok("close", { task_id: 1 })).state, "done");
  },

  // The daemon starts this one, twice.
  async worker() {
    const run = await connect("--token-file", process.env.DROVER_AUTH_FILE);
    assert.match(run.client.getInstructions(), /kanban_show first/);
    await run.ok("lock", { paths: ["paint.txt"] });
    const answer = (await run.ok("show")).questions[0]?.answer;
    if (!answer) return run.ok("ask", { question: "Which colour?" });
    await run.ok("heartbeat", { note: "Painting" });
    writeFileSync("paint.txt", answer);
    await run.ok("complete", { summary: `Painted it ${answer}`, artifacts: ["paint.txt"] });
  },

  async refusals() {
    writeFileSync("token", drover("--as", "editor", "open", "Edit").token);
    const run = await connect("--token-file", "token");
    const huge = { name: "kanban_comment", arguments: { body: "x".repeat(9 << 20) } };
    await assert.rejects(run.client.callTool(huge), { code: -32600 });
    await assert.rejects(run.client.callTool({ name: "kanban_shw" }), { code: -32602, message: /kanban_show/ });
    await assert.rejects(run.client.listResources(), { code: -32601 });
    await run.refused("comment", { body: "x".repeat(2 << 20) }, "limit_exceeded");
    await run.refused("show", { task_id: 9 }, "no_such_task");
    assert.equal((await run.ok("heartbeat")).state, "working");
    await run.ok("release", { reason: "Enough" });
    await run.refused("heartbeat", {}, "run_over");
  },
};

await scenarios[scenario]();
await Promise.all(clients.map((client) => client.close()));
process.stdout.write("passed\n");
