// Whatever is refused or stuck comes with the action that resolves it, in the page's words.

import assert from "node:assert/strict";

import { button, card, region, scenarios, sees, until, visit } from "./fleet.js";

const scenario = scenarios();

scenario("the question of an owner who is away is taken over and answered in one step", async (fleet, open) => {
  fleet.worker("asker", "drover ask 'apt or pip?'");
  fleet.run("start");
  fleet.run("agent", "enroll", "lead");
  const task = fleet.run("--as", "lead", "add", "Install", "--own", "--profile", "asker");
  await until("it has asked", () => fleet.json("show", task).questions.length);
  fleet.run("agent", "retire", "lead");
  const page = await open("");
  await page.getByLabel("Your answer").fill("apt");
  await button(page, "Adopt and answer").click();
  const { owner, summary, runs } = await fleet.untilState(task, "review");
  assert.deepEqual([owner, summary, runs.length], ["operator", "apt", 1]);
});

scenario("a command's question expires under the typing, and still gets its answer", async (fleet, open) => {
  fleet.write("home/drover.toml", "question_timeout = '3s'");
  fleet.run("start");
  const page = await open("");
  await sees(page, "Nothing needs you");
  const task = fleet.add("Ask", "--", "drover", "ask", "Which region?");
  await page.getByLabel("Your answer").click();
  await page.keyboard.type("eu");
  await sees(page, /It expired .*An answer starts the task again/);
  await page.keyboard.type("-north");
  await page.keyboard.press("Control+Enter");
  assert.equal((await fleet.untilState(task, "done")).summary, "eu-north");
});

scenario("a first task that nothing can take says how to make a worker", async (fleet, open) => {
  fleet.run("start");
  const page = await open("");
  await sees(page, "The board is empty");
  await button(page, "New task").click();
  await sees(page.getByRole("dialog"), "This home has no worker yet");
  await page.getByLabel("Title").fill("Write the docs");
  await button(page, "Publish").click();
  await sees(page.getByRole("status"), /nothing can take it.*drover init --agent/);
});

scenario("Cancel counts what it strands, and offers to stop a worker that has started since", async (fleet, open) => {
  fleet.run("pause");
  fleet.run("start");
  const task = fleet.add("First", "--", "sleep", "600");
  const second = fleet.add("Second", "--after", task, "--", "true");
  const third = fleet.add("Third", "--after", second, "--", "true");
  const page = await open(`tasks/${task}`);
  const dialog = page.getByRole("dialog");
  await button(page, "Cancel…").click();
  await sees(dialog, "2 tasks cannot start without it: #2, #3");
  await dialog.getByLabel("Also cancel").check();
  fleet.add("Unseen", "--after", third, "--", "true");
  await button(dialog, "Cancel the task").click();
  await sees(dialog, "More tasks would be cancelled than were listed");
  await sees(dialog, "3 tasks cannot start without it");
  await dialog.getByLabel("Also cancel").uncheck();
  fleet.run("resume");
  await sees(dialog, "Its state is now running");
  await button(dialog, "Cancel the task").click();
  await sees(dialog, /has changed since you saw it/);
  await button(dialog, "Stop its worker and cancel").click();
  await fleet.untilState(task, "cancelled");

  await visit(page, "");
  await button(card(page, `blocked ${second}`), "Dropping that prerequisite").click();
  assert.doesNotMatch(await page.innerText("main"), /drover /);
  await button(dialog, "Go on without them").click();
  await fleet.untilState(third, "done");
});

scenario(
  "a profile's pause and its hold each have a control, and only its name buys more budget",
  async (fleet, open) => {
    fleet.worker("spender", "drover usage --cost 1.2; await never", "budget.day.usd = 1");
    fleet.run("start");
    const task = fleet.add("Spend", "--profile", "spender");
    const page = await open("fleet");
    const row = region(page, "Profiles").getByRole("row", { name: /^spender/ });
    await sees(row, /has spent \$1.20, past its budget/);
    await button(page, "Pause the fleet").click();
    await button(page, "Pause spender").click();
    await sees(row, /^Paused$/);
    assert.doesNotMatch(await row.innerText(), /next try/);
    await button(page, "Resume the fleet").click();
    await until("the fleet goes on", () => !fleet.json("status").paused);
    await sees(row, /^Held$/);
    assert.equal(fleet.json("show", task).runs.length, 1);

    await button(row, "Resume spender").click();
    await button(page, "Give it another day's budget").click();
    await sees(region(page, "Health"), /has spent \$2.40 today; since it was resumed, \$1.20/);
    await sees(row, /^\$2.40$/);
  },
);

scenario("advice is in the page's words, and a block by hand blames no run", async (fleet, open) => {
  fleet.worker("shaky", `echo an old failure; test -e ${fleet.root}/mended`, 'backoff = "10m"');
  fleet.run("start");
  const task = fleet.add("Shaky", "--profile", "shaky");
  await until("it backs off", () => fleet.json("show", task).retry_at);
  fleet.run("block", task, "not this week");
  const page = await open("");
  await sees(card(page, "blocked 1"), "Not this week");
  assert.doesNotMatch(await card(page, "blocked 1").innerText(), /an old failure|Retry/);
  await visit(page, `tasks/${task}`);
  fleet.write("mended", "");
  await button(region(page, "Why"), "Unblock task 1").click();
  assert.doesNotMatch(await region(page, "Why").innerText(), /drover/);
  await button(page.getByRole("dialog"), "Unblock").click();
  await fleet.untilState(task, "done");
});
