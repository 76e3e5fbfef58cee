// The page can be used from the keyboard, on a phone and in the dark, whatever text is on the board.

import assert from "node:assert/strict";

import { button, region, scenarios, sees, visit } from "./fleet.js";
import { VIEWS, populate, settled } from "./sample.js";

const scenario = scenarios();
const PHONE = { viewport: { width: 375, height: 700 } };

/** @param {import("playwright-core").Page} page */
async function assertFits(page) {
  await settled(page);
  // A panel clips what sticks out of it, which would hide the fault from the page's own width.
  const wide = await page.evaluate(() =>
    [...document.querySelectorAll("html, .panel, .card, .log, dialog")]
      .filter((box) => box.scrollWidth > box.clientWidth + 1)
      .map((box) => `${box.tagName} ${box.ariaLabel}`),
  );
  assert.deepEqual(wide, [], `too wide at ${page.url()}`);
}

scenario("hostile text stays text, and breaks no layout", async (fleet, open) => {
  const markup = `<img src=x onerror="window.breached=1"><script>window.breached=1</script><a href="javascript:1">`;
  const hostile = markup + "W".repeat(120);
  fleet.write("hostile", hostile);
  fleet.worker(
    "hostile",
    `text=$(cat ${fleet.root}/hostile); printf '\\033[31m%s\\033[0m\\n' "$text"; drover heartbeat "$text"
     case $DROVER_TASK in
       1) drover ask "$text" ;;
       2) drover block "$text" ;;
       3) echo > '<img src=x>.html'; drover submit "$text" --artifact '<img src=x>.html' ;;
     esac`,
    `concurrency = 3\ndescription = '''${hostile}'''`,
  );
  fleet.run("start");
  for (let task = 0; task < 3; task++) {
    fleet.add(hostile, "--body", hostile, "--label", "<img/src=x>", "--profile", "hostile", "--own");
  }
  fleet.add(hostile, "--after", "1", "--", "echo", hostile);
  fleet.run("comment", "1", hostile);
  fleet.worker("p".repeat(63), "true");
  fleet.run("schedule", "add", "s".repeat(63), "--every", "1h", "--", "true");
  fleet.run("schedule", "add", "nightly", hostile, "--every", "1h", "--", "true");
  const page = await open("", PHONE);
  await sees(page, "3 things need you");

  const paths = [
    "board",
    "board?state=blocked",
    "fleet",
    "workers/hostile",
    "report",
    "review/3",
    "fleet?replay=true",
    "tasks/3?brief=full",
    "tasks/4",
    "tasks/1",
  ];
  for (const path of ["", `board?schedule=${encodeURIComponent(hostile)}`, ...paths]) {
    await visit(page, path);
    await assertFits(page);
    await sees(page.locator("main"), "<img src=x onerror=");
    assert.equal(await page.locator("main :is(img, script, [onerror], [href^=javascript])").count(), 0, path);
  }
  assert.equal(await page.locator("h1").textContent(), hostile);
  assert.equal(await region(page, "Thread").locator(".prose").last().textContent(), hostile);
  assert((await page.locator("pre.log").textContent())?.startsWith(`${hostile}\n`));
  assert.equal(await page.evaluate(() => "breached" in window), false);
  await page.setViewportSize({ width: 1000, height: 700 });
  await visit(page, "fleet");
  await button(page, `Run now: ${"s".repeat(63)}`).waitFor();
  await assertFits(page);
});

scenario("every view fits a phone and a tablet, and names its controls", async (fleet, open) => {
  await populate(fleet);
  const page = await open("");
  for (const width of [375, 920]) {
    await page.setViewportSize({ width, height: 700 });
    for (const path of Object.values(VIEWS)) {
      await visit(page, path);
      await assertFits(page);
      assert.doesNotMatch(await page.locator("body").ariaSnapshot(), /- (button|link|textbox|searchbox|combobox):?$/m);
    }
    await button(page, "New task").click();
    await page.getByText("More options").click();
    await assertFits(page);
    await button(page, "Back").click();
  }
});

scenario("work is published, found and unblocked with the keyboard alone", async (fleet, open) => {
  fleet.add("First", "--hold", "--", "true");
  fleet.add("Second", "--hold", "--", "true");
  const page = await open("");
  /** @param {string[]} keys */
  const press = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  await page.getByRole("textbox").nth(1).waitFor();
  await press("j", "j", "r");
  await page.keyboard.type("not now: 1, 2, 3?");
  await press("Tab", "Tab", "Enter");
  assert.equal((await fleet.untilState("2", "ready")).comments[0].text, "not now: 1, 2, 3?");
  await page.getByRole("article", { name: "blocked 2" }).waitFor({ state: "detached" });

  await press("n");
  await page.keyboard.type("Third");
  await press("Tab", "Tab");
  await page.keyboard.type("echo hi");
  await press("Enter");
  await sees(page.getByRole("status"), "Task 3");
  assert.deepEqual(fleet.json("show", "3").command, ["/bin/sh", "-c", "echo hi"]);

  await press("2");
  await region(page, "Blocked").getByText("First").waitFor();
  await region(page, "Ready").getByText("Third").waitFor();
  await press("j", "l");
  await page.locator("#card-1:focus").waitFor();
  await press("3", "/");
  await page.keyboard.type("Second");
  // Columns arrive one by one, and each shows its unfiltered answer first, so a count of cards proves nothing.
  await page.waitForFunction(
    () => [...document.querySelectorAll(".card, .loading")].map((shown) => shown.id).join() === "card-2",
  );
  await press("Escape", "j", "Enter");
  await page.getByRole("heading", { name: "Second", level: 1 }).waitFor();

  await press("Tab", "Tab", "Enter");
  await page.getByRole("dialog", { name: "Reassign task 2" }).waitFor();
  await press("Escape");
  assert.equal(await page.locator(":focus").textContent(), "Reassign…");
  await press("?");
  await page.getByRole("dialog", { name: "Keyboard shortcuts" }).waitFor();
});

scenario("the theme follows the system until the reader chooses, and the choice is kept", async (_, open) => {
  const page = await open("", { colorScheme: "dark" });
  const isDark = () => page.evaluate(() => parseInt(getComputedStyle(document.body).backgroundColor.slice(4)) < 128);
  assert.equal(await isDark(), true);
  await button(page, "Switch between light and dark").click();
  assert.equal(await isDark(), false);
  await page.reload();
  assert.equal(await isDark(), false);
});
