// A view has all that there is, or says what it left out.

import assert from "node:assert/strict";

import { button, card, region, scenarios, sees, until, visit } from "./fleet.js";

const scenario = scenarios();

scenario("a failure is drawn among any number of runs, and no bar covers another", async (fleet, open) => {
  fleet.worker("a-long-name-that-ends-in-one", "await end; exit 1", "attempts = 1");
  fleet.run("start");
  const long = fleet.add("Long", "--profile", "a-long-name-that-ends-in-one");
  const early = fleet.add("Early", "--attempts", "1", "--", "false");
  await fleet.untilState(early, "blocked");
  fleet.write("lines", "x\n".repeat(520));
  fleet.add("--each", "lines", "--", "true", "{}");
  await until("the short ones are done", () => fleet.json("status").tasks.done === 520);
  fleet.write("end", "");
  await fleet.untilState(long, "blocked");

  const page = await open("fleet");
  const timeline = region(page, "Timeline");
  await sees(timeline, "Only 500 runs are drawn. Every failure is among them.");
  await sees(timeline.locator(".name"), "a-long-name-that-ends-in-one");
  assert.equal(await timeline.locator(".bar.bad").count(), 2);
  const boxes = await timeline
    .locator(".bar")
    .evaluateAll((bars) => bars.map((bar) => bar.getBoundingClientRect().toJSON()));
  const overlaps = boxes.filter((a, nth) =>
    boxes.slice(nth + 1).some((b) => a.top === b.top && a.left < b.right - 1 && b.left < a.right - 1),
  );
  assert.deepEqual(overlaps, []);
  await page.getByLabel("Only failures").check();
  await until("only they are drawn", async () => (await timeline.locator(".bar").count()) === 2);
  await timeline.getByLabel("Profile").selectOption("shell");
  await until("only one is drawn", async () => (await timeline.locator(".bar").count()) === 1);
  await page.getByRole("group", { name: "Failures" }).getByText("Early").click();
  await page.waitForURL(/tasks\/2\?run=\d/);
});

scenario("what a task waits for comes first, and arrows go round boxes", async (fleet, open) => {
  const names = Array.from({ length: 100 }, (_, nth) => `p${nth + 1}`);
  const rows = names.map((name) => ({ name, title: name, command: "true", hold: name === "p86" }));
  const chain = [[], ["a"], ["b"], ["c", "a"]].map((after, nth) => ({
    name: "abcd"[nth],
    title: "abcd"[nth],
    command: "true",
    after,
  }));
  const timed = { title: "Timed", command: "true", after: ["p1"], at: "+1h" };
  fleet.write(
    "plan.json",
    JSON.stringify([...rows, { title: "Last", command: "true", after: names }, ...chain, timed]),
  );
  fleet.run("start");
  fleet.add("--from", "plan.json");
  await until("the rest are done", () => fleet.json("status").tasks.done === 103);
  const page = await open("board");
  await sees(page.locator("#card-101"), /^After #86$/);
  await sees(page.locator("#card-106"), /^Starts in/);
  await visit(page, "tasks/101");
  await sees(region(page, "Dependencies"), "Only the nearest 60");
  assert.equal(await page.locator(".node", { hasText: "#86 blocked" }).evaluate((box) => box.style.top), "0px");

  await visit(page, "tasks/105");
  await sees(region(page, "Dependencies"), "#103 done");
  const crossed = await page.locator(".graph").evaluate((graph) => {
    const boxes = [...graph.querySelectorAll("a")].map(
      (box) => new DOMRect(box.offsetLeft + 2, box.offsetTop, box.offsetWidth - 4, box.offsetHeight),
    );
    const points = [...graph.querySelectorAll("path")].flatMap((path) =>
      Array.from({ length: path.getTotalLength() }, (_, length) => path.getPointAtLength(length)),
    );
    return points.filter(({ x, y }) =>
      boxes.some((box) => x > box.left && x < box.right && y > box.top && y < box.bottom),
    ).length;
  });
  assert.equal(crossed, 0);
});

scenario("locks have their repositories and their waiters, and every member is listed", async (fleet, open) => {
  fleet.sh("git init -q one; git init -q two");
  fleet.write("home/profiles/shell.toml", "concurrency = 8");
  fleet.run("start");
  for (const repository of ["one", "one", "one", "two"])
    fleet.add("--file", `${repository}/a.txt`, "--", "sleep", "600");
  fleet.run("--as", "visitor", "open", "Look around", "--file", "notes.txt");
  fleet.run("agent", "enroll", "lead");
  fleet.run("pause", "lead");
  const page = await open("fleet");
  await sees(region(page, "Locked files").getByRole("row", { name: /\/one/ }), "#2, #3");
  await sees(region(page, "Locked files"), /in .*\/two/);
  await sees(region(page, "Members"), "Not enrolled");
  await button(page, "Resume lead").click();
  await button(page, "Pause lead").waitFor();
  await page.getByRole("link", { name: "Log of visitor" }).click();
  await sees(region(page, "Log"), "Look around");
});

scenario("spending has members, deleted profiles, small amounts and a total", async (fleet, open) => {
  fleet.worker("gone", "drover usage --cost 0.00003");
  fleet.run("start");
  await fleet.untilState(fleet.add("Spend", "--profile", "gone"), "done");
  fleet.sh("rm home/profiles/gone.toml");
  fleet.run("agent", "enroll", "lead");
  fleet.add("Pulled", "--profile", "lead");
  fleet.run("--as", "lead", "claim");
  fleet.run("--as", "lead", "usage", "--cost", "2.5", "--tokens", "900");
  const spending = region(await open("fleet"), "Spending");
  for (const name of [/gone a deleted profile \$0.00003$/, /lead a member \$2.50 900 tokens/, /Total \$2.50/]) {
    await spending.getByRole("row", { name }).waitFor();
  }
  await sees(spending, "Days are in UTC");
});

scenario("a schedule's mark leads to the step that failed, and is put in words", async (fleet, open) => {
  fleet.write(
    "steps.json",
    JSON.stringify([
      { name: "a", command: "true" },
      { command: "false", after: ["a"], attempts: 1 },
    ]),
  );
  fleet.run("start");
  fleet.run("schedule", "add", "nightly", "--every", "1h", "--from", "steps.json");
  fleet.run("schedule", "trigger", "nightly");
  const page = await open("fleet");
  await sees(region(page, "Schedules"), "last: blocked");
  await page.getByRole("link", { name: /^Blocked, / }).click();
  await page.waitForURL(/tasks\/2$/);
});

scenario("a worker's log is searched and paged, and a line leads to its own run", async (fleet, open) => {
  fleet.worker(
    "hanger",
    "test $DROVER_RUN = 2 || { drover heartbeat 'stuck on the Überweisung'; exit 1; }; for n in $(seq 210); do drover heartbeat step-$n; done",
    "backoff = 0",
  );
  fleet.run("start");
  await fleet.untilState(fleet.add("Hang", "--profile", "hanger"), "done");
  const page = await open("daemon");
  await page.getByRole("navigation", { name: "Workers' logs" }).getByText("hanger").click();
  await sees(region(page, "Log"), "step-210");
  assert.match(await page.locator(".log-line time").first().innerText(), /^\d\d \w+ \d\d:\d\d:\d\d$/);
  await page.getByRole("link", { name: "Earlier" }).click();
  await sees(region(page, "Log"), "stuck on");
  await page.getByRole("link", { name: "Newest" }).click();
  await page.getByLabel("Search the whole log").fill("überweisung stuck");
  await until("one line is left", async () => (await page.locator(".log-line").count()) === 1);
  await page.getByRole("link", { name: "#1 run 1" }).click();
  await page.waitForURL(/tasks\/1\?run=1$/);
});

scenario("a request that fails is an error, and not old rows or an empty inbox", async (fleet, open) => {
  fleet.run("start");
  fleet.add("Later", "--at", "+1h", "--", "true");
  const page = await open("board?state=waiting");
  await sees(page, "Later");
  const json = { error: { code: "board_busy", message: "the board is busy", remedies: [] } };
  await page.route(/\/(locks|tasks\?)/, (route) => route.fulfill({ status: 503, json }));
  await page.getByLabel("State").selectOption("done");
  await sees(page, "The board is busy");
  assert.doesNotMatch(await page.innerText("main"), /Later/);
  await visit(page, "fleet");
  await sees(region(page, "Locked files"), "The board is busy");
  await visit(page, "");
  await sees(page, "Nothing needs you");
  await fleet.stopServing();
  await sees(page, "What needs you is not known");
  await sees(page, "if it prints another address, open that");
});

scenario("filters clear, Next starts at the top, and Back returns to the place", async (fleet, open) => {
  fleet.write("lines", "x\n".repeat(25));
  fleet.add("--each", "lines", "--hold", "--", "true", "{}");
  fleet.run("agent", "enroll", "lead");
  fleet.run("--as", "lead", "send", "operator", "Hello");
  const page = await open("board?archived=false&search=%2321");
  await page.locator("#card-21").waitFor();
  assert.equal(await page.getByLabel("With archived").isChecked(), false);
  await page.getByLabel("Search tasks").fill("nothing at all");
  await sees(page, "No task matches");
  await page.getByText("Clear filters").click();
  await page.locator("#card-25").waitFor();
  assert.equal(await page.getByLabel("Search tasks").inputValue(), "");

  await visit(page, "");
  await card(page, "blocked 10").waitFor();
  await page.getByRole("link", { name: "Next" }).click();
  await until(
    "the next page is whole",
    async () => (await page.getByRole("textbox").count()) === 10 && (await card(page, "blocked 20").count()),
  );
  assert.equal(await page.evaluate(() => scrollY), 0);
  await card(page, "blocked 19").getByRole("link").scrollIntoViewIfNeeded();
  const place = await page.evaluate(() => scrollY);
  await card(page, "blocked 19").getByRole("link").click();
  await region(page, "Why").waitFor();
  await page.goBack();
  await until("it is back in place", async () => place > 0 && (await page.evaluate(() => scrollY)) === place);
  await visit(page, "?page=3");
  await card(page, "message 1").locator("time").waitFor();
});
