// Each thing that an operator can do reaches the board.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

import { button, region, scenarios, sees, until, visit } from "./fleet.js";

const scenario = scenarios();

scenario("everything that needs the operator is settled from the overview", async (fleet, open) => {
  fleet.worker("asker", `grep -q '^The answer, from' || drover ask --no-wait 'Which region?'`);
  fleet.worker("chooser", `grep -q 'use blue' || { echo 'Blue or green?' >&2; exit 78; }`);
  fleet.run("start");
  const asks = fleet.add("Ask", "--profile", "asker");
  const chooses = fleet.add("Choose", "--profile", "chooser");
  const fails = fleet.add("Fail", "--", "sh", "-c", "test -e mended || { echo the disk is full; exit 3; }");
  const reviewed = fleet.add("Review", "--own", "--", "echo", "Here is the draft");
  fleet.run("comment", reviewed, "--review", "Name the version");
  fleet.run("agent", "enroll", "lead");
  fleet.run("--as", "lead", "send", "operator", "The schema changes at noon");

  const page = await open("");
  await sees(page, "5 things need you");
  assert.match(await page.title(), /^\(5\)/);
  /** @param {string} name */
  const item = (name) => page.getByRole("article", { name });

  await item("question 1").getByLabel("Your answer").fill("eu-west");
  await button(item("question 1"), "Answer").click();
  await item(`blocked ${chooses}`).getByRole("textbox").fill("use blue");
  await button(item(`blocked ${chooses}`), "Unblock").click();
  await sees(item(`blocked ${fails}`), "exit code 3");
  await sees(item(`blocked ${fails}`).getByLabel("The end of the log"), "the disk is full");
  fleet.write("mended", "");
  await button(item(`blocked ${fails}`), "Retry").click();
  await sees(item(`review ${reviewed}`), "Here is the draft");
  await page.getByLabel("What was done about it").fill("It is 2.4");
  await button(page, "Resolve").click();
  await button(page, "Accept and close").click();
  await button(page, "Acknowledge").click();

  await sees(page, "Nothing needs you");
  assert.equal((await fleet.untilState(asks, "done")).questions[0].answer, "eu-west");
  assert.equal((await fleet.untilState(reviewed, "done")).comments[0].resolution.text, "It is 2.4");
  for (const task of [chooses, fails]) assert.equal((await fleet.untilState(task, "done")).runs.length, 2);
});

scenario("a running task is reclaimed, reassigned and cancelled from its page", async (fleet, open) => {
  for (const name of ["first", "second"]) fleet.worker(name, `echo "this is ${name}"; await never`);
  fleet.run("start");
  const task = fleet.add("Long", "--profile", "first");
  const later = fleet.add("Later", "--after", task, "--", "true");
  const page = await open(`tasks/${task}`);
  const dialog = page.getByRole("dialog");
  await sees(region(page, "Dependencies"), `#${later} waiting`);

  await button(page, "Reclaim…").click();
  await button(dialog, "Reclaim").click();
  await sees(region(page, "Runs"), "Run 2");
  await sees(region(page, "Runs"), "Working");
  await button(page, "Reassign…").click();
  await dialog.getByLabel("Profile").selectOption("second");
  await button(dialog, "Reassign").click();
  await sees(region(page, "Log"), "this is second");
  await button(page, "Cancel…").click();
  await dialog.getByLabel("Also cancel").check();
  await button(dialog, "Cancel the task").click();

  await fleet.untilState(later, "cancelled");
  const { runs } = await fleet.untilState(task, "cancelled");
  assert.deepEqual(
    runs.map((/** @type {{reason: string}} */ run) => run.reason),
    ["reclaim", "reassign", "cancel"],
  );
  await sees(region(page, "Dependencies"), `#${later} cancelled`);
});

scenario("a task is published, edited, discussed, blocked, completed, copied and archived", async (fleet, open) => {
  fleet.worker("writer", "true");
  const page = await open("board");
  const dialog = page.getByRole("dialog");
  await sees(page, "The board is empty");
  await button(page, "New task").click();
  await dialog.getByLabel("Title").fill("Write it");
  await dialog.getByLabel("Body").fill("In plain words");
  await dialog.getByLabel("Profile").selectOption("writer");
  await dialog.getByLabel("Labels").fill("docs, urgent");
  await dialog.getByText("More options").click();
  await dialog.getByLabel("After").fill("99");
  await button(dialog, "Publish").click();
  await sees(dialog.getByRole("alert"), /no task 99/);
  await dialog.getByLabel("After").fill("");
  await button(dialog, "Publish").click();
  await region(page, "Ready").getByText("Write it").click();

  await button(page, "Edit…").click();
  await dialog.getByLabel("Priority").fill("7");
  fleet.run("edit", "1", "--title", "Renamed meanwhile");
  await button(dialog, "Save anyway").click();
  // The page behind a dialog takes no typing.
  await dialog.waitFor({ state: "hidden" });
  await region(page, "Thread").getByRole("textbox").fill("Mind the tone");
  await button(page, "Comment").click();
  await page.getByRole("link", { name: "As the worker reads it" }).click();
  await sees(region(page, "Brief"), "Mind the tone");
  await button(page, "Block…").click();
  await dialog.getByLabel("Reason").fill("not this week");
  await button(dialog, "Block").click();
  await sees(region(page, "Why"), /not this week/i);
  await button(page, "Complete…").click();
  await dialog.getByLabel("Summary").fill("Written elsewhere");
  await button(dialog, "Complete").click();
  await button(page, "Run again").click();
  await sees(page.getByRole("status"), "Task 2");
  await button(page, "Archive").click();
  await sees(page.getByRole("status"), "is archived");

  const { title, body, profile, labels, priority, summary, archived } = fleet.json("show", "1");
  assert.deepEqual(
    [title, body, profile, labels, priority, summary, archived],
    ["Renamed meanwhile", "In plain words", "writer", ["docs", "urgent"], 7, "Written elsewhere", true],
  );
  assert.equal(fleet.json("show", "2").body, "In plain words");
});

scenario("an effect in doubt is settled, and a retired owner's task is adopted", async (fleet, open) => {
  fleet.worker("charger", `drover once charge -- sh -c 'kill -9 $$'; drover once charge -- true`);
  fleet.run("start");
  const doubtful = fleet.add("Charge", "--profile", "charger");
  fleet.run("agent", "enroll", "lead");
  const orphan = fleet.run("--as", "lead", "add", "Orphan", "--own", "--", "true");
  await fleet.untilState(orphan, "review");
  fleet.run("agent", "retire", "lead");

  const page = await open("");
  await button(page, "It happened").click();
  assert.equal((await fleet.untilState(doubtful, "done")).effects[0].state, "happened");
  await button(page, "Adopt").click();
  await button(page, "Accept and close").click();
  assert.equal((await fleet.untilState(orphan, "done")).owner, "operator");
});

scenario("an answer to an agent's task is a proposal, and a backoff can be cut short", async (fleet, open) => {
  fleet.worker("asker", "drover ask 'apt or pip?'");
  fleet.worker("shaky", `test -e ${fleet.root}/mended`, 'backoff = "10m"');
  fleet.run("start");
  fleet.run("agent", "enroll", "lead");
  const theirs = fleet.run("--as", "lead", "add", "Install", "--own", "--profile", "asker");
  const shaky = fleet.add("Shaky", "--profile", "shaky");
  const page = await open(`tasks/${theirs}`);
  await page.getByLabel("Your answer").fill("apt");
  await button(page, "Propose").click();
  await sees(page, "proposed to lead");
  assert.equal(fleet.json("show", theirs).questions[0].proposal, "apt");

  await visit(page, `tasks/${shaky}`);
  await button(page, "Retry").waitFor();
  fleet.write("mended", "");
  await button(page, "Retry").click();
  await fleet.untilState(shaky, "done");
});

scenario("the fleet, a profile and a schedule are paused and resumed", async (fleet, open) => {
  fleet.run("start");
  fleet.run("schedule", "add", "backup", "--every", "1h", "--", "test", "-e", "mounted");
  const page = await open("fleet");
  await button(page, "Pause the fleet").click();
  await sees(page, "The fleet is paused");
  assert.equal(fleet.json("status").paused, true);
  await button(page, "Resume the fleet").click();
  await button(page, "Pause shell").click();
  await until("shell is paused", () => fleet.json("profiles")[0].paused);
  await button(page, "Resume shell").click();

  await button(page, "Run now: backup").click();
  await region(page, "Schedules")
    .getByRole("link", { name: /^Blocked/ })
    .waitFor();
  fleet.run("cancel", "1");
  fleet.write("mounted", "");
  await button(page, "Run now: backup").click();
  for (const name of [/^Cancelled/, /^Done/]) await region(page, "Schedules").getByRole("link", { name }).waitFor();
  for (const name of [/: failed/, /: submitted/]) await region(page, "Timeline").getByRole("link", { name }).waitFor();
  await button(page, "Pause: backup").click();
  await until("backup is paused", () => fleet.json("schedule", "list")[0].state === "paused");
  await button(page, "Resume: backup").click();
  await until("backup is active", () => fleet.json("schedule", "list")[0].state === "active");

  await page.getByRole("link", { name: "Log of shell" }).click();
  await sees(region(page, "Log"), "exit code 1");
});

scenario("filters narrow the board and travel in its link, and an artifact downloads", async (fleet, open) => {
  fleet.worker("maker", "echo 42 > 'the answer.txt'; drover submit Made --artifact 'the answer.txt'");
  fleet.run("start");
  const made = fleet.add("Red apples & pears", "--profile", "maker", "--label", "fruit");
  fleet.add("Red bricks", "--hold", "--", "true");
  fleet.run("cancel", fleet.add("Green apples & pears", "--hold", "--", "true"));
  await fleet.untilState(made, "done");
  const page = await open("board");
  /** @type {(on: typeof page, ...titles: string[]) => Promise<void>} */
  const shows = (on, ...titles) =>
    until(`it shows ${titles}`, async () => String(await on.locator(".card h3").allTextContents()) === String(titles));

  await shows(page, "Red bricks", "Red apples & pears");
  await page.getByLabel("Search tasks").fill("apples & p");
  await shows(page, "Red apples & pears", "Green apples & pears");
  await page.getByLabel("Profile").selectOption("maker");
  await shows(page, "Red apples & pears");
  const shared = await open(new URL(page.url()).hash.slice(2));
  await shows(shared, "Red apples & pears");
  assert.equal(await shared.getByLabel("Search tasks").inputValue(), "apples & p");
  await page.getByLabel("Label").fill("stone");
  await sees(page, "No task matches");

  await visit(page, `tasks/${made}`);
  const [download] = await Promise.all([page.waitForEvent("download"), page.getByText("the answer.txt").click()]);
  assert.equal(readFileSync(await download.path(), "utf8"), "42\n");
  await visit(page, "tasks/99");
  await sees(page, /There is no task 99/);
});

scenario("a note typed before Retry reaches the next run", async (fleet, open) => {
  fleet.worker("fetcher", "grep -q 'use the mirror'", "attempts = 1");
  fleet.run("start");
  const task = fleet.add("Fetch", "--profile", "fetcher");
  const page = await open("");
  await page.getByLabel("A note for the next run").fill("use the mirror");
  await button(page, "Retry").click();
  assert.equal((await fleet.untilState(task, "done")).runs.length, 2);
});

scenario("the second half of a double click does not settle the next item", async (fleet, open) => {
  fleet.run("start");
  await fleet.untilState(fleet.add("Review", "--own", "--", "true"), "review");
  fleet.add("Held", "--hold", "--", "true");
  const page = await open("");
  /** @type {string[]} */
  const writes = [];
  page.on("request", (request) => request.method() === "POST" && writes.push(new URL(request.url()).pathname));
  for (const label of ["Accept and close", "Unblock"]) {
    await button(page, label).hover();
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });
  }
  await button(page, "Pause the fleet").click();
  await sees(page, "The fleet is paused");
  assert.deepEqual(writes, ["/api/v1/pause"]);
});

scenario("the refusal of a long form is brought into sight", async (fleet, open) => {
  const page = await open("", { viewport: { width: 375, height: 500 } });
  await button(page, "New task").click();
  await page.getByText("More options").click();
  await page.getByLabel("Title").press("Control+Enter");
  const dialog = page.getByRole("dialog");
  const [refusal, frame] = [await dialog.getByRole("alert").boundingBox(), await dialog.boundingBox()];
  assert(refusal && frame && refusal.y + refusal.height <= frame.y + frame.height + 1);
  assert.deepEqual(fleet.json("list"), []);
});

scenario("the tab's title says that the daemon is down", async (fleet, open) => {
  const page = await open("");
  await until("the title warns", async () => (await page.title()) === "Daemon down · Overview · drover");
  fleet.run("start");
  await until("the warning is gone", async () => (await page.title()) === "Overview · drover");
});
