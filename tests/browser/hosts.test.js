// The hosts of a shared board, seen from a home that runs no daemon. BOARD_URL names an empty database.

import assert from "node:assert/strict";

import { Fleet, button, region, scenarios, sees, until, visit } from "./fleet.js";

const scenario = scenarios();

scenario("another host's work and its broken file are shown, and the host can be drained", async (desk, open) => {
  const settings = `board = '${process.env.BOARD_URL}'\n`;
  desk.write("home/drover.toml", settings);
  const builder = new Fleet();
  try {
    builder.write("home/drover.toml", `${settings}host_name = 'build-1'\n`);
    builder.worker("slow", "echo from afar; await end");
    builder.run("start");
    const task = desk.add("Slow", "--profile", "slow");
    const page = await open("fleet");
    await sees(region(page, "Health"), "The fleet is healthy");
    for (const text of ["build-1", "up", "1/64", "shell, slow"]) await sees(region(page, "Hosts"), text);
    await sees(region(page, "Profiles"), "on build-1");

    await button(page, "Drain host build-1").click();
    await until("the host is drained", () => desk.json("status").hosts[0].state === "draining");
    await button(page, "Resume host build-1").click();
    await button(page, "Drain host build-1").waitFor();
    assert.equal(desk.json("status").hosts[0].state, "up");

    await visit(page, `tasks/${task}`);
    await sees(region(page, "Log"), "from afar");

    desk.write("home/drover.toml", `${settings}host_name = 'desk'\n`);
    desk.worker("near", "await end");
    desk.run("start");
    desk.add("Near", "--profile", "near");
    builder.write("home/profiles/slow.toml", "command = 'true'\nconcurency = 2");
    await visit(page, "fleet");
    await sees(region(page, "Profiles"), "on desk");
    await sees(region(page, "Health"), /On host build-1, profiles\/slow.toml: line 2: .*concurency/);
    assert.match(desk.json("status").problems[0], /^on host `build-1`, profiles\/slow.toml: line 2/);
    await sees(region(page, "Timeline").locator(".timeline"), "near");
    await visit(page, `tasks/${task}`);
    await button(page, "Cancel…").click();
    await button(page, "Cancel the task").click();
    await desk.untilState(task, "cancelled");
    await visit(page, "fleet?replay=true");
    await page.getByLabel("Step of the replay").press("End");
    await sees(page.getByRole("row", { name: /Slow/ }).last(), "Cancelled");
  } finally {
    await builder.remove();
  }
});
