// Results are reviewed, sent back, approved and landed from the page.

import assert from "node:assert/strict";

import { button, region, scenarios, sees, until, visit } from "./fleet.js";

const scenario = scenarios();

scenario(
  "a morning's reviews are done with the keyboard, and comments on lines reach the author",
  async (fleet, open) => {
    fleet.author(`land = 'squash'\nverify = '''printf '\\033[32mall 3 pass\\033[0m\\n' '''`);
    fleet.run("start");
    const first = fleet.change(
      "Spell seven",
      "echo working; sed -i 's/^7$/sevn/' numbers; echo x > kept",
      "sed -i s/sevn/seven/ numbers",
    );
    const second = fleet.change("Add a file", "echo new > file");
    for (const task of [first, second]) await fleet.untilState(task, "review");
    const page = await open("");
    /** @param {string[]} keys */
    const press = async (...keys) => {
      for (const key of keys) await page.keyboard.press(key);
    };
    await sees(page, "2 things need you");
    await press("4");
    await sees(region(page, "numbers"), "sevn");
    await sees(region(page, "Check").locator(".term-green"), "all 3 pass");
    assert.doesNotMatch(await region(page, "Check").innerText(), /working/);
    await press("j", "j", ...Array(5).fill("ArrowDown"), "c");
    await page.keyboard.type("a typo, as in: sevn");
    await press("Escape", "]");
    await sees(region(page, "file"), "new");
    await press("[");
    await sees(region(page, "Your comments"), "numbers, line 7");
    await sees(region(page, "numbers"), "sevn");
    await press("s", "Control+Enter");

    await sees(region(page, "file"), "new");
    await until(
      "the first is back",
      () => fleet.json("show", first).runs.length === 2 && fleet.json("show", first).state === "review",
    );
    assert.match(fleet.sh("cat brief-3"), /numbers, line 7:\s+> sevn\s+a typo, as in: sevn/);
    assert.equal(fleet.json("show", first).comments[0].review, true);
    await sees(page, "2 of 2 reviews");
    await press("a", "Enter");
    await sees(region(page, "Verdicts"), "See the review notes");
    await sees(region(page, "kept"), "x");
    await page.getByText("Since the last round").click();
    await sees(region(page, "numbers").locator(".removed"), "sevn");
    assert.equal(await region(page, "kept").count(), 0);
    await press("a", "Enter");
    await sees(page, "No result waits for your review");
    for (const task of [first, second]) await fleet.untilState(task, "done");
    assert.equal(fleet.sh("git -C repo show main:numbers | sed -n 7p; git -C repo show main:file"), "seven\nnew");
  },
);

scenario("Approve is for the commit that is shown, and a newer one is not swapped in", async (fleet, open) => {
  fleet.author();
  fleet.run("start");
  const task = fleet.change("Change", "echo harmless > file", "echo unseen > file");
  await fleet.untilState(task, "review");
  const page = await open(`review/${task}`);
  await sees(region(page, "file"), "harmless");
  fleet.run("reject", task, "Again");
  await sees(page, "A newer result has come in");
  await fleet.untilState(task, "review");
  await sees(region(page, "file"), "harmless");
  await button(page, "Approve…").click();
  await sees(page.getByRole("dialog"), "A newer result has come in");
  assert.equal(await button(page, "Approve anyway").count(), 0);
  await button(page, "Approve").click();
  await page.getByRole("dialog").locator(".refusal").waitFor();
  assert.equal(fleet.json("show", task).state, "review");
  await page.getByRole("dialog").getByRole("button", { name: "Show it" }).click();
  await sees(region(page, "file"), "unseen");
  await button(page, "Approve…").click();
  await button(page, "Approve").click();
  await fleet.untilState(task, "done");
});

scenario("20,000 lines make a small page, and binary, renamed and huge files are named", async (fleet, open) => {
  fleet.author();
  fleet.run("start");
  const work = String.raw`seq -f 'line %g' 20000 > a-long; printf '\0\1' > b.png; git mv old-name 'c é "x"'; seq 500000 > d-huge
    rm numbers; ln -s a-long numbers; printf 'safe\342\200\256evil\n' > z-last`;
  const task = fleet.change("Much", work);
  await fleet.untilState(task, "review");
  const page = await open(`review/${task}`);
  await sees(region(page, "a-long"), "line 20");
  assert((await page.locator("*").count()) < 4000);
  await sees(region(page, "b.png"), "Binary");
  await sees(region(page, 'c é "x"'), /from old-name/);
  await sees(region(page, "d-huge"), "Too large to show");
  await sees(region(page, "numbers"), "Now a link");
  await region(page, "Files").getByText("z-last").click();
  await sees(region(page, "z-last"), "safe‹U+202E›evil");
  await region(page, "a-long").locator("> div").last().scrollIntoViewIfNeeded();
  await page.locator(".row", { hasText: "line 20000" }).locator(".numbers").click();
  await page.keyboard.type("too long");
  await sees(region(page, "Your comments"), "a-long, line 20000");
  assert((await page.locator("*").count()) < 8000);
});

scenario(
  "the queue shows what is being checked, and what was sent back with its check's output",
  async (fleet, open) => {
    const check = `while [ -e ${fleet.root}/hold ]; do sleep 0.05; done; if [ -e oil -a -e water ]; then printf '\\033[31mit does not mix\\033[0m\\n'; exit 1; fi`;
    fleet.author(`land = 'squash'\nland_batch = 1\nverify = '''${check}'''`);
    fleet.run("start");
    const tasks = [fleet.change("Oil", "touch oil"), fleet.change("Water", "touch water", "await never")];
    for (const task of tasks) await fleet.untilState(task, "review");
    fleet.write("hold", "");
    for (const task of tasks) fleet.run("approve", task);
    const page = await open("landing");
    const queue = page.getByRole("region", { name: /^main of .*repo$/ });
    await sees(queue.locator(".line", { hasText: "Oil" }), "Being checked");
    await sees(queue.locator(".line", { hasText: "Water" }), "Waiting");
    fleet.sh("rm hold");
    await sees(region(page, "Landed"), "Oil");
    for (const text of ["Water", "Check failed", /^it does not mix$/]) await sees(region(page, "Sent back"), text);
    await visit(page, "landing/log");
    await sees(region(page, "Log"), /:\s+it does not mix$/);
  },
);

scenario("each of several results is shown whole, and has its own comments", async (fleet, open) => {
  fleet.author("capabilities = ['code']");
  fleet.sh("cp home/profiles/author.toml home/profiles/rival.toml");
  fleet.run("start");
  const task = fleet.add(
    "Twice",
    "--runs",
    "2",
    "--needs",
    "code",
    "--env",
    "WORK=echo 1 > first",
    "--env",
    "AGAIN=echo 2 > second",
  );
  const { runs } = await fleet.untilState(task, "review");
  fleet.run(
    "reject",
    task,
    "--run",
    String(runs.find((/** @type {{actor: string}} */ run) => run.actor === "rival").id),
    "More",
  );
  await until(
    "it is reworked",
    () => fleet.json("show", task).runs.length === 3 && fleet.json("show", task).state === "review",
  );
  const page = await open(`review/${task}`);
  await region(page, "second").locator(".numbers").click();
  await page.keyboard.type("only for the rival");
  await sees(region(page, "Your comments"), "only for the rival");
  await region(page, "first").waitFor();
  await page.getByRole("link", { name: "author", exact: true }).click();
  await region(page, "second").waitFor({ state: "detached" });
  assert.equal(await region(page, "Your comments").count(), 0);
});

scenario("a comment that is not sent keeps its task from being approved with others", async (fleet, open) => {
  fleet.author();
  fleet.run("start");
  const task = fleet.add("Risky", "--profile", "author", "--own", "--env", "WORK=echo 1 > first");
  await fleet.untilState(task, "review");
  const page = await open(`review/${task}`);
  await region(page, "first").locator(".numbers").last().click();
  await page.keyboard.type("do not ship");
  await visit(page, "board?state=review");
  await page.getByLabel("Select all on this page").check();
  await button(page, "Approve…").click();
  await page.getByRole("link", { name: `Review #${task}` }).click();
  await sees(region(page, "Your comments"), "do not ship");
  assert.equal(fleet.json("show", task).state, "review");
});
