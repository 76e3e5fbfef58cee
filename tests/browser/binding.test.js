// An action goes to what the person saw or nowhere, and what they typed is never lost.

import assert from "node:assert/strict";

import { button, card, freeze, region, scenarios, sees, until, visit } from "./fleet.js";

const scenario = scenarios();

scenario("a newcomer does not slide under the pointer, and the outcome says which way it went", async (fleet, open) => {
  const charge = `drover once charge -- sh -c 'kill -9 $$'; echo again; drover once charge -- touch ${fleet.root}/twice-$DROVER_TASK`;
  fleet.worker("charger", `await go-$DROVER_TASK; echo "in run $DROVER_RUN"; ${charge}`, "concurrency = 2");
  fleet.run("start");
  const [late, pointed] = [fleet.add("Late", "--profile", "charger"), fleet.add("Pointed", "--profile", "charger")];
  fleet.write(`go-${pointed}`, "");
  const page = await open("");
  await sees(card(page, `blocked ${pointed}`), "in run 2");
  await button(page, "It did not happen").hover();
  fleet.write(`go-${late}`, "");
  await sees(card(page, `blocked ${late}`), "in run 1");
  await page.mouse.down();
  await page.mouse.up();
  await sees(page.getByRole("status"), /Task 2 goes on. You said that charge did not happen/);
  await sees(card(page, "Settled"), "Pointed");
  // An impatient second click finds the room of the card that was settled.
  await page.mouse.down();
  await page.mouse.up();
  await until("the effect is settled", () => fleet.json("show", pointed).runs.length > 1);
  assert.equal(fleet.json("show", late).effects[0].state, "in_doubt");
});

scenario("a button that takes the place of the one pointed at gets no click", async (fleet, open) => {
  fleet.run("start");
  const page = await open("");
  await sees(page, "The fleet is healthy");
  await visit(page, "fleet");
  await button(page, "Pause shell").hover();
  fleet.run("pause", "shell");
  await button(page, "Resume shell").waitFor();
  await page.mouse.down();
  await page.mouse.up();
  await sees(page.getByRole("status"), "nothing was done");
  assert.equal(fleet.json("profiles")[0].paused, true);
});

scenario("the server refuses an action on a task that has changed unseen", async (fleet, open) => {
  const task = fleet.add("Held", "--hold", "--", "true");
  const page = await open("");
  await page.getByRole("textbox").fill("go on");
  const thaw = await freeze(page);
  fleet.run("unblock", task);
  fleet.run("block", task, "wait for the audit");
  await button(page, "Unblock").click();
  await sees(page.getByRole("alert"), /has changed since you saw it/);
  thaw();
  await sees(card(page, "blocked 1"), "Wait for the audit");
  assert.equal(await card(page, "blocked 1").getByRole("textbox").inputValue(), "");
  assert.equal(await card(page, "Unsent text").getByRole("textbox").inputValue(), "go on");
  await button(page, "Discard").click();
  await card(page, "Unsent text").waitFor({ state: "detached" });
  assert.equal(fleet.json("show", task).state, "blocked");
});

scenario("two runs of a task each have their own question, and every result is shown", async (fleet, open) => {
  const task = fleet.add("Twice", "--runs", "2", "--own", "--needs", "any");
  for (const name of ["ann", "bob"]) {
    fleet.run("agent", "enroll", name, "--capability", "any");
    fleet.run("--as", name, "claim");
    fleet.run("--as", name, "ask", "--no-wait", `What shall ${name} do?`);
  }
  const page = await open("");
  await sees(card(page, "question 2"), "What shall bob do?");
  await sees(card(page, "question 1"), "What shall ann do?");
  await card(page, "question 1").getByRole("textbox").fill("the first half");
  await button(card(page, "question 1"), "Answer").click();
  await sees(page, "has its answer");
  const answers = fleet.json("show", task).questions.map((/** @type {{answer: string}} */ it) => it.answer);
  assert.deepEqual(answers, ["the first half", null]);

  // Somebody else answers first.
  await card(page, "question 2").getByRole("textbox").fill("mine");
  fleet.run("answer", "2", "theirs");
  await button(card(page, "Unsent text"), "Answer").click();
  await sees(page.getByRole("alert"), /Question 2 is answered.*a comment on task 1 reaches/);
  for (const name of ["ann", "bob"]) fleet.run("--as", name, "submit", `Done by ${name}`);
  for (const name of ["ann", "bob"]) await sees(card(page, "review 1"), `Done by ${name}`);
  await sees(page.getByRole("alert"), "Question 2 is answered");
  assert.equal(await page.getByRole("textbox").inputValue(), "mine");
});

scenario("after a lost reply, the same button is a new act once its task has blocked again", async (fleet, open) => {
  fleet.run("start");
  const task = fleet.add("Fail", "--attempts", "1", "--", "false");
  const page = await open("");
  /** @param {string} path */
  const loseReply = (path) => page.route(path, (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await loseReply("**/retry");
  await button(page, "Retry").click();
  await until("it has failed again", () => fleet.json("show", task).runs.length === 2);
  await fleet.untilState(task, "blocked");
  await visit(page, `tasks/${task}`);
  await sees(region(page, "Runs"), "Run 2");
  await button(page, "Retry").click();
  await until("it is tried a third time", () => fleet.json("show", task).runs.length === 3);

  await visit(page, "fleet");
  await loseReply("**/pause");
  await button(page, "Pause the fleet").click();
  await sees(page, "The fleet is paused");
  fleet.run("resume");
  await sees(page, "The fleet is healthy");
  await button(page, "Pause the fleet").click();
  await until("it is paused again", () => fleet.json("status").paused);
});

scenario("a reply to a held task is a comment, and three presses make one copy", async (fleet, open) => {
  const task = fleet.add("Held", "--hold", "--", "true");
  const page = await open(`tasks/${task}`);
  await button(page, "Unblock").waitFor();
  await page.keyboard.press("r");
  await page.keyboard.type("do not run this yet");
  await page.keyboard.press("Control+Enter");
  await sees(page, "stays blocked");
  const { state, comments } = fleet.json("show", task);
  assert.deepEqual([state, comments[0].text], ["blocked", "do not run this yet"]);

  fleet.run("cancel", task);
  await button(page, "Run again").focus();
  await page.keyboard.press("Enter");
  await page.keyboard.press("Enter");
  await sees(page, "Open the copy, #2");
  await page.keyboard.press("Enter");
  await visit(page, "board?view=list");
  await page.getByLabel("Select task 2").waitFor();
  assert.equal(fleet.json("list").length, 2);
});

scenario("Run now warns of a slot at work, and says what it did", async (fleet, open) => {
  fleet.run("start");
  for (const overlap of ["replace", "queue", "skip"]) {
    fleet.run("schedule", "add", overlap, "--every", "1h", "--overlap", overlap, "--needs", "nobody", "--", "true");
    fleet.run("schedule", "trigger", overlap);
  }
  const page = await open("fleet");
  for (const [name, submit, outcome] of [
    ["replace", "Replace it", /It cancelled 1 task: task 1/],
    ["queue", "Queue it", /once the earlier tasks have ended/],
    ["skip", "Run it beside", /skip has published task \d/],
  ]) {
    await button(page, `Run now: ${name}`).click();
    await sees(page.getByRole("dialog"), "An earlier slot is still at work");
    await button(page, String(submit)).click();
    await sees(page.getByRole("status"), outcome);
    await page.keyboard.press("Escape");
  }
});

scenario("a draft outlasts Esc, Back and a reload, and a start time is the browser's", async (fleet, open) => {
  const page = await open("", { timezoneId: "Asia/Tokyo" });
  await visit(page, "board");
  await button(page, "New task").click();
  await page.getByLabel(/^Command/).fill("echo hi");
  await page.getByText("More options").click();
  await page.getByLabel("Start at").fill("2040-01-02T09:00");
  await page.keyboard.press("Escape");
  await button(page, "New task").click();
  await page.goBack();
  await page.getByRole("dialog").waitFor({ state: "detached" });
  await page.reload();
  await button(page, "New task").click();
  await button(page, "Publish").click();
  await sees(page, "Task 1 is published");
  const { command, not_before } = fleet.json("show", "1");
  assert.deepEqual([command[2], not_before], ["echo hi", "2040-01-02T00:00:00.000Z"]);
  await button(page, "New task").click();
  assert.equal(await page.getByLabel(/^Command/).inputValue(), "");
});

scenario("an answer keeps its text and the focus while the worker restarts", async (fleet, open) => {
  fleet.worker("asker", "await ask-$DROVER_RUN; drover ask 'Which region?'");
  fleet.write("ask-1", "");
  fleet.run("start");
  const task = fleet.add("Ask", "--profile", "asker");
  const page = await open("");
  await page.getByLabel("Your answer").click();
  await page.keyboard.type("eu");
  fleet.run("reclaim", task);
  await card(page, "Unsent text").waitFor();
  await page.keyboard.type("-north");
  fleet.write("ask-2", "");
  await card(page, "question 2").waitFor();
  await page.keyboard.type("-1");
  await page.keyboard.press("Control+Enter");
  assert.equal((await fleet.untilState(task, "done")).questions[1].answer, "eu-north-1");
});

scenario("keys that were meant for a field that has gone are no shortcuts", async (fleet, open) => {
  const task = fleet.add("Held", "--hold", "--", "true");
  fleet.run("comment", task, "--review", "Check it");
  const page = await open(`tasks/${task}`);
  await page.getByLabel("What was done about it").click();
  fleet.run("resolve", "1", "Checked");
  await page.getByLabel("What was done about it").waitFor({ state: "detached" });
  await page.keyboard.type("n2");
  await sees(page, "you were typing in has gone");
  assert(page.url().endsWith(`#/tasks/${task}`));
  await page.keyboard.press("Escape");
  await page.keyboard.press("2");
  await page.getByLabel("Search tasks").waitFor();
});

scenario("a finger does not press a button that has just arrived", async (fleet, open) => {
  fleet.run("start");
  const page = await open("", { viewport: { width: 375, height: 700 }, isMobile: true, hasTouch: true });
  await sees(page, "Nothing needs you");
  // The tap has to come within a person's reaction time of the button, which only the page itself can promise.
  const tapped = page.evaluate(
    () =>
      new Promise((resolve) =>
        new MutationObserver((_, observer) => {
          const arrival = document.querySelector("button[name=go]");
          if (!arrival) return;
          observer.disconnect();
          resolve(arrival.dispatchEvent(new MouseEvent("click", { bubbles: true, cancelable: true, detail: 1 })));
        }).observe(document.body, { childList: true, subtree: true }),
      ),
  );
  await sees(page, "Nothing needs you");
  const task = fleet.add("Held", "--hold", "--", "true");
  assert.equal(await tapped, false);
  await sees(page, "nothing was done");
  assert.equal(fleet.json("show", task).state, "blocked");
  await page.keyboard.press("Escape");
  await until("a later tap counts", async () => {
    await button(page, "Unblock")
      .tap({ timeout: 1000 })
      .catch(() => {});
    return fleet.json("show", task).state !== "blocked";
  });
});

scenario("a note on a blocked task outlasts an edit of the task", async (fleet, open) => {
  const task = fleet.add("Stuck", "--", "true");
  fleet.run("block", task, "No key");
  const page = await open("");
  await page.getByLabel("A note for the next run").fill("The key is in the vault");
  fleet.run("edit", task, "--title", "Renamed");
  await sees(page, "Renamed");
  await button(page, "Unblock").click();
  await fleet.untilState(task, "ready");
  assert.match(fleet.run("show", task), /The key is in the vault/);
});
