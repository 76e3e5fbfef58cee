// A program's output is shown as a terminal showed it, and stays where its reader is.

import assert from "node:assert/strict";

import { button, card, region, scenarios, sees, until, visit } from "./fleet.js";

const scenario = scenarios();

/** @param {import("playwright-core").Locator} part */
const isInView = (part) => part.evaluate((box) => box.getBoundingClientRect().top < innerHeight - 40);

scenario("colours are shown, a progress bar is one line, and no piece of a code appears", async (fleet, open) => {
  fleet.worker(
    "builder",
    String.raw`printf '\033[31merror\033[0m first\nOK\033(B\033[m built\n'
    for n in $(seq 600); do printf '\r%s/600 %0200d' $n 0; done; printf '\r\033[Kfetched\nwait |\b/\bok\nINFO \033['
    await rest; printf '1mworker\033[0m\n'; await end; printf '\033[33mgave up\033[0m\n' >&2; exit 78`,
  );
  fleet.run("start");
  const task = fleet.add("Build", "--profile", "builder");
  const page = await open(`tasks/${task}`);
  const log = page.locator("pre.log");
  const start = "error first\nOK built\nfetched\nwait ok\nINFO ";
  await until("the start is there", async () => (await log.allTextContents())[0] === start);
  fleet.write("rest", "");
  await until("the split code is whole", async () => (await log.textContent()) === `${start}worker\n`);
  assert.equal(await log.locator(".term-bold").textContent(), "worker\n");
  assert.equal(
    await log.getByText("error", { exact: true }).evaluate((word) => getComputedStyle(word).color),
    "rgb(185, 45, 45)",
  );

  fleet.write("end", "");
  assert.equal((await fleet.untilState(task, "blocked")).blocked_reason, "gave up");
  await sees(region(page, "Why"), /gave up/i);
  assert.doesNotMatch(await page.innerText("main"), /\[\d+m|\(B/);
});

scenario("a long result leaves the log in view, and an earlier run's log comes into it", async (fleet, open) => {
  fleet.worker("counter", "echo run-$DROVER_RUN; test $DROVER_RUN = 2 && seq 500", "backoff = 0");
  fleet.run("start");
  const task = fleet.add("Count", "--profile", "counter");
  await fleet.untilState(task, "done");
  const page = await open(`tasks/${task}`);
  await sees(page.locator("pre.log"), "500");
  assert(await isInView(page.locator("pre.log")));
  await page.setViewportSize({ width: 375, height: 600 });
  await page.getByRole("link", { name: "Run 1", exact: true }).click();
  await sees(page.locator("pre.log"), "run-1");
  await until("it is in view", () =>
    page.locator("pre.log").evaluate((box) => Math.abs(box.getBoundingClientRect().top - 300) < 300),
  );
  await visit(page, `tasks/${task}?run=77`);
  await sees(page, "This task has no run 77");
});

scenario("a reader who has scrolled up keeps the run, and is told its true state", async (fleet, open) => {
  fleet.worker(
    "loud",
    "test $DROVER_RUN = 2 && echo second && await never; seq 300; await more; seq 400000; exit 1",
    "backoff = 0",
  );
  fleet.run("start");
  const page = await open(`tasks/${fleet.add("Loud", "--profile", "loud")}`);
  const [panel, log] = [region(page, "Log"), page.locator("pre.log")];
  await sees(log, /300/);
  await log.evaluate(
    (box) => new Promise((resolve) => (box.addEventListener("scroll", resolve), box.scrollTo(0, 100))),
  );
  fleet.write("more", "");
  await sees(panel, "Go to run 2, the latest");
  await sees(panel, "of 2.6 MiB");
  await panel.getByText("Live", { exact: true }).waitFor({ state: "detached" });
  assert.equal(await log.evaluate((box) => box.scrollTop), 100);
  await button(log, "Show later output").waitFor();
  await page.getByText("Go to run 2, the latest").click();
  await sees(log, "second");
});

scenario("an effect in doubt shows the log of the run that began it", async (fleet, open) => {
  const die = `test $DROVER_RUN = 1 && { drover once charge -- sh -c 'kill -9 $$'; exit 1; }`;
  fleet.worker("charger", `echo "this is run $DROVER_RUN"; ${die}; drover once charge -- true`, "backoff = 0");
  fleet.run("start");
  const task = fleet.add("Charge", "--profile", "charger");
  assert.equal((await fleet.untilState(task, "blocked")).runs.length, 2);
  await sees(card(await open(""), `blocked ${task}`), "this is run 1");
});
