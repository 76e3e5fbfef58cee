// The page follows the board, keeps out of the reader's way, and says when it cannot see.

import assert from "node:assert/strict";

import { button, region, scenarios, sees, until, visit } from "./fleet.js";

const scenario = scenarios();

scenario("a task's card, heartbeat and log follow its worker", async (fleet, open) => {
  fleet.worker("slow", "echo one; drover heartbeat 'half way'; await second; echo two; await end");
  fleet.run("start");
  const page = await open("board");
  await sees(page, "The board is empty");
  const task = fleet.add("Slow", "--profile", "slow");
  await sees(region(page, "Running"), "half way");
  await visit(page, "fleet");
  for (const text of ["1/1", "Slow", "half way", /lease 1\dm left/]) await sees(region(page, "Profiles"), text);
  await visit(page, `tasks/${task}`);
  await sees(region(page, "Log"), "one");
  fleet.write("second", "");
  await sees(region(page, "Log"), "two");
  assert.equal(await page.locator("pre.log").textContent(), "one\ntwo\n");

  await visit(page, "board");
  await page.locator(".card").focus();
  // The columns are read separately, so a card can leave one before it reaches the next.
  await page.route(/state=done/, async (route) => {
    await region(page, "Running").locator(".card").waitFor({ state: "detached" });
    await route.continue();
  });
  fleet.write("end", "");
  await region(page, "Done").locator(".card:focus").waitFor();
  await page.unrouteAll({ behavior: "ignoreErrors" });
});

scenario("updates leave typing, the caret and the scroll position alone", async (fleet, open) => {
  for (let task = 1; task <= 9; task++) fleet.add(`Held ${task}`, "--hold", "--", "true");
  const page = await open("");
  const note = page.getByRole("article", { name: "blocked 9" }).getByRole("textbox");
  await until("every item is there", async () => (await page.getByRole("textbox").count()) === 9);
  await note.fill("go head");
  await note.evaluate((/** @type {HTMLTextAreaElement} */ field) => field.setSelectionRange(3, 3));
  const before = await note.boundingBox();
  assert((await page.evaluate(() => scrollY)) > 0);

  // The daemon's start takes a banner from above the item, and these would push it off the first page.
  fleet.run("start");
  for (let task = 0; task < 3; task++) fleet.add("To review", "--own", "--", "true");
  await until("the reviews are there", async () => (await button(page, "Accept and close").count()) === 3);
  await page.keyboard.type("a");
  assert.equal(await note.inputValue(), "go ahead");
  const after = await note.boundingBox();
  assert(before && after && Math.abs(after.y - before.y) < 2, `it moved from ${before?.y} to ${after?.y}`);

  await visit(page, "fleet");
  await region(page, "Profiles").waitFor();
  await visit(page, "tasks/9");
  assert.equal(await region(page, "Needs a decision").getByRole("textbox").inputValue(), "go ahead");
});

scenario("a log that grows stays where the reader scrolled it", async (fleet, open) => {
  fleet.worker("counter", "seq 1 300; await more; seq 301 600; await end");
  fleet.run("start");
  const page = await open(`tasks/${fleet.add("Count", "--profile", "counter")}`);
  const log = page.locator("pre.log");
  const atEnd = () => log.evaluate((frame) => frame.scrollHeight - frame.scrollTop - frame.clientHeight < 2);
  await sees(log, /300/);
  assert(await atEnd());
  await log.evaluate((frame) => frame.scrollTo(0, 100));
  fleet.write("more", "");
  await sees(log, /600/);
  assert.equal(await log.evaluate((frame) => frame.scrollTop), 100);
  await button(page, "End").click();
  await until("it follows again", atEnd);
});

scenario("a broken profile, a hold and a dead daemon are the first thing on the page", async (fleet, open) => {
  fleet.run("start");
  const page = await open("");
  await sees(page, "The fleet is healthy");
  fleet.write("home/profiles/broken.toml", "concurency = 2");
  await sees(page, "The fleet has 1 problem");
  await sees(region(page, "Health"), /^profiles\/broken.toml: .*concurency/);
  fleet.worker("limited", "exit 75");
  fleet.add("Too soon", "--profile", "limited");
  await visit(page, "fleet");
  await sees(region(page, "Profiles"), /Rate-limited.*next try in \dm/);
  await sees(page, "The fleet has 2 problems");
  // A daemon that is killed appends no event.
  process.kill(fleet.json("status").daemon.pid, "SIGKILL");
  await sees(page, "The daemon is not running");
  await sees(region(page, "Health"), "drover start");
});

scenario("a lost connection is announced, and what was missed appears once it is back", async (fleet, open) => {
  fleet.run("start");
  fleet.add("Before", "--hold", "--", "true");
  const page = await open("");
  await sees(page, "The fleet is healthy");
  await page.getByRole("textbox").fill("my note");
  await fleet.stopServing();
  await sees(page.getByRole("alert"), "Connection lost");
  await sees(page, "health is unknown");
  await button(page, "Unblock").click();
  await sees(page, "did not answer");

  fleet.add("Meanwhile", "--hold", "--", "true");
  await fleet.serve();
  await sees(page, "Meanwhile");
  await sees(page, "The connection is back");
  await page.getByText("Connection lost").waitFor({ state: "detached" });
  await button(page, "Unblock").first().click();
  assert.equal((await fleet.untilState("1", "done")).comments[0].text, "my note");
});

scenario("a write whose answer was lost happens once when it is repeated", async (fleet, open) => {
  const page = await open(`tasks/${fleet.add("Held", "--hold", "--", "true")}`);
  await page.route("**/comments", (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await region(page, "Thread").getByRole("textbox").fill("only once");
  await button(region(page, "Thread"), "Comment").click();
  await sees(page, "did not answer");
  await button(region(page, "Thread"), "Comment").click();
  await sees(page, "has your comment");
  assert.equal(fleet.json("show", "1").comments.length, 1);
});

scenario("without the token the page says how to get in, and shows nothing", async (fleet, open) => {
  fleet.add("Private", "--hold", "--", "true");
  const page = await open("");
  await sees(page, "Private");
  await page.evaluate(() => localStorage.clear());
  await page.reload();
  await sees(page, "needs its token");
  assert.doesNotMatch(await page.innerText("body"), /Private/);
});
