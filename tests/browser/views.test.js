// The morning report, services, deciding about many tasks, and the replay.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { dirname } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

import { BINARY, button, region, scenarios, sees, until } from "./fleet.js";

const scenario = scenarios();

scenario("the report groups failures, and retries a group but for what has changed", async (fleet, open) => {
  fleet.run("start");
  fleet.write("lines", "a\nb\nc\n");
  fleet.add("--each", "lines", "--attempts", "1", "--", "test", "-e", "{}");
  await fleet.untilState(fleet.add("Cheap", "--", "drover", "usage", "--cost", "0.25"), "done");
  await until("all have failed", () => fleet.json("status").tasks.blocked === 3);
  const page = await open("report");
  await sees(region(page, "Finished"), "Cheap");
  await region(page, "Cost").getByRole("row", { name: "Total 4 $0.25" }).waitFor();
  await button(page, "Retry 3…").click();
  await sees(page.getByRole("dialog"), "3 tasks will be retried");
  fleet.run("block", "2", "leave this one");
  fleet.sh("touch a b c");
  await button(page, "Retry them").click();
  await sees(page.getByRole("status"), "Retried 2 tasks");
  await sees(region(page, "Failed"), "Nothing failed");
  await sees(region(page, "Needs you"), "leave this one");
});

scenario("selected tasks get one decision, and one that has changed since is passed over", async (fleet, open) => {
  fleet.write("lines", "x\n".repeat(4));
  fleet.add("--each", "lines", "--hold", "--", "true", "{}");
  const page = await open("board?view=list");
  await page.getByLabel("Select task 4").waitFor();
  await page.getByLabel("Select all on this page").check();
  await page.getByLabel("Select task 4").uncheck();
  fleet.run("edit", "2", "--title", "Now it matters");
  await button(page, "Cancel…").click();
  await sees(page.getByRole("dialog"), "2 tasks will be cancelled: #1, #3");
  await button(page, "Cancel them").click();
  await sees(page.getByRole("status"), "Cancelled 2 tasks. Passed over 1: task 2.");
  const states = ["1", "2", "3", "4"].map((task) => fleet.json("show", task).state);
  assert.deepEqual(states, ["cancelled", "blocked", "cancelled", "blocked"]);
});

scenario("a service is restarted, stopped and started, and a crash loop is a problem", async (fleet, open) => {
  fleet.write("home/profiles/shell.toml", "backoff = 0");
  fleet.run("start");
  const task = fleet.add("Server", "--restart", "always", "--", "sleep", "600");
  const page = await open("fleet");
  const [services, dialog] = [region(page, "Services"), page.getByRole("dialog")];
  await sees(services, /^Up$/);
  await button(page, "Restart service 1").click();
  await button(dialog, "Reclaim").click();
  await services.getByRole("cell", { name: "1", exact: true }).waitFor();
  await sees(services, /^Up$/);
  await button(page, "Stop service 1").click();
  await dialog.getByLabel("Reason").fill("maintenance");
  await button(dialog, "Block").click();
  await sees(services, "Stopped");
  await button(page, "Start service 1").click();
  await button(dialog, "Unblock").click();
  await fleet.untilState(task, "running");
  fleet.add("Crasher", "--restart", "always", "--", "false");
  await sees(services, "Crash loop");
  await sees(region(page, "Health"), "is in a crash loop");
});

scenario("the replay shows that one crew did each task twice, and the other once", async (fleet, open) => {
  const script = fileURLToPath(new URL("../../examples/emails/replay", import.meta.url));
  const env = { ...fleet.env, TMPDIR: fleet.root, PATH: `${dirname(BINARY)}:${fleet.env.PATH}` };
  const example = spawn(script, { env, stdio: ["ignore", "pipe", "inherit"] });
  const exited = once(example, "exit");
  try {
    const [address] = await Promise.race([once(createInterface(example.stdout), "line"), exited]);
    const [url, path] = address.split("#/");
    fleet.url = url;
    const page = await open(path);
    const replay = page.getByRole("group", { name: "Replay" });
    /** @param {number} customer */
    const cells = (customer) =>
      replay
        .getByRole("row", { name: `Email customer ${customer}` })
        .getByRole("cell")
        .allInnerTexts();
    await sees(replay, /^1 of /);
    assert.deepEqual((await cells(4)).slice(1), ["Not yet published", "", ""]);
    for (let step = 0; step < 3; step++) await page.keyboard.press(".");
    await sees(replay, "#1 Claimed");
    assert.match((await cells(1)).slice(1).join(), /^Running,both-[ab],$/);
    await page.getByLabel("Step of the replay").press("End");
    await until("it is at the end", async () => (await cells(6))[1] === "Review");
    for (const customer of [1, 2, 3]) assert.match((await cells(customer)).slice(2).join(), /^,both-[ab], both-[ab]$/);
    for (const customer of [4, 5, 6]) assert.match((await cells(customer)).slice(2).join(), /^,race-[ab]$/);
  } finally {
    example.kill();
    await exited;
  }
});
