// What the page fetches and builds depends on the screen, and not on the size of the board or of a log.

import assert from "node:assert/strict";

import { button, region, scenarios, sees, until, visit } from "./fleet.js";
import { settled } from "./sample.js";

const scenario = scenarios();

/**
 * Notes the size of each answer from the API, and when it was asked for.
 * @param {import("playwright-core").Page} page
 */
function traffic(page) {
  return page.evaluate(() =>
    /** @type {PerformanceResourceTiming[]} */ (performance.getEntriesByType("resource"))
      .filter(({ name }) => name.includes("/api/") && !name.endsWith("/stream"))
      .map(({ name, decodedBodySize, startTime }) => ({ name, size: decodedBodySize, at: startTime })),
  );
}

scenario("100,000 tasks make small pages from few requests", async (fleet, open) => {
  fleet.worker("idle", "true");
  /** @type {(length: number, row: (number: number) => object) => void} */
  const publish = (length, row) => {
    fleet.write("tasks.jsonl", Array.from({ length }, (_, index) => JSON.stringify(row(index + 1))).join("\n"));
    fleet.add("--from", "tasks.jsonl");
  };
  publish(100_000, (number) => ({ title: `Letter ${number}.`, profile: "idle", hold: number % 50 === 0 }));
  const page = await open("board");
  await page.evaluate(() => performance.setResourceTimingBufferSize(10_000));

  const views = [
    ["", "Letter 50050."],
    ["fleet", "98,000"],
    ["board?state=ready", "Letter 99999."],
    ["board?search=Letter+77777.", "Letter 77777."],
    ["tasks/5", "Letter 5."],
    ["board", "See all 98,000"],
  ];
  for (const [path, text] of views) {
    await page.evaluate(() => performance.clearResourceTimings());
    await visit(page, path);
    await sees(page, text);
    await settled(page);
    const answers = await traffic(page);
    assert((await page.locator("*").count()) < 1500, `${path} has too many elements`);
    assert(new Set(answers.map(({ name }) => name)).size <= 25, `${path} reads too many paths`);
    assert(Math.max(...answers.map(({ size }) => size)) < 256 * 1024, `${path} reads too much`);
  }

  assert.match(await page.title(), /^\(2000\)/);

  await page.evaluate(() => performance.clearResourceTimings());
  publish(3000, (number) => ({ title: `Burst ${number}.`, profile: "idle" }));
  await sees(page, "Burst 3000.");
  const reads = (await traffic(page)).filter(({ name }) => name.includes("state=ready"));
  const seconds = ((reads.at(-1)?.at ?? 0) - reads[0].at) / 1000;
  assert(reads.length <= seconds + 2, `3,000 events caused ${reads.length} reads of one column in ${seconds}s`);

  await page.getByRole("link", { name: "See all 101,000" }).click();
  await page.getByRole("link", { name: "Older" }).click();
  await sees(page, "Burst 2950.");
  assert.equal(await page.locator("tbody tr").count(), 50);
});

scenario("a 64 MiB log is read a piece at a time, with nothing lost between pieces", async (fleet, open) => {
  // Each line has 1 KiB, mostly in characters of three bytes, so that pieces end inside them.
  const lines = 65_535;
  const script = `awk 'BEGIN { while (n++ < 339) s = s "€"; for (i = 1; i <= ${lines}; i++) printf "%06d%s\\n", i, s }'`;
  fleet.worker("loud", `echo first; await go; ${script}; echo the very last line`);
  fleet.run("start");
  const task = fleet.add("Loud", "--profile", "loud");
  const page = await open(`tasks/${task}`);
  await page.evaluate(() => performance.setResourceTimingBufferSize(10_000));
  const log = page.locator("pre.log");
  const held = async () => (await log.locator(".piece").allTextContents()).join("");
  /** The numbers of the whole lines that are shown, which must be consecutive and intact. */
  const numbers = async () => {
    const whole = (await held()).split("\n").slice(1, -2);
    whole.forEach((line, index) =>
      assert.equal(line, String(parseInt(whole[0]) + index).padStart(6, "0") + "€".repeat(339)),
    );
    assert(whole.length <= 320, "too much is held");
    return whole.map((line) => parseInt(line));
  };
  await sees(log, "first");
  fleet.write("go", "");
  await sees(log, "the very last line");
  await sees(region(page, "Log"), "of 64 MiB");

  for (let step = 0; step < 6; step++) {
    const [first] = await numbers();
    await button(log, "Show earlier output").click();
    await until("earlier lines are there", async () => (await numbers())[0] < first);
  }
  await button(page, "Start").click();
  await until("the start is there", async () => (await held()).startsWith("first\n000001"));
  await button(log, "Show later output").click();
  await until("later lines are there", async () => (await numbers()).includes(100));
  await button(page, "End").click();
  await sees(log, "the very last line");
  const pieces = (await traffic(page)).filter(({ name }) => name.includes("/screen"));
  assert(Math.max(...pieces.map(({ size }) => size)) < 80 * 1024);
});

scenario("a log whose middle was cut says so", async (fleet, open) => {
  fleet.write("home/drover.toml", 'logs.max_run_size = "64KiB"');
  fleet.run("start");
  const task = fleet.add("Count", "--", "seq", "100000");
  await fleet.untilState(task, "done");
  const page = await open(`tasks/${task}`);
  await button(region(page, "Result"), "Show more").waitFor();
  await sees(page.locator("pre.log"), /output was cut here[^]*100000/);
  await button(page, "Start").click();
  await button(page, "Show later output").click();
  const whole = /^1\n2\n3\n[^]*output was cut here[^]*100000\n$/;
  await until("both ends are there", async () => whole.test(await page.locator("pre.log").innerText()));
});
