// Where the token goes: to drover's own port, from every tab, and nowhere else.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";

import { scenarios, sees } from "./fleet.js";

const scenario = scenarios();

scenario("a server on another port learns nothing from the browser", async (fleet, open) => {
  fleet.add("Private", "--hold", "--", "true");
  const page = await open("");
  await sees(page, "Private");
  const token = new URL(fleet.url).searchParams.get("token") ?? "";
  assert.equal(page.url(), `${new URL(fleet.url).origin}/#/`);

  /** @type {import("node:http").IncomingHttpHeaders[]} */
  const heard = [];
  const neighbour = createServer((request, response) => {
    heard.push(request.headers);
    response.writeHead(200, { "Content-Type": "text/html" }).end("A dev server");
  }).listen(0, "127.0.0.1");
  try {
    await once(neighbour, "listening");
    const { port } = /** @type {import("node:net").AddressInfo} */ (neighbour.address());
    await page.evaluate((url) => void (location.href = url), `http://127.0.0.1:${port}/`);
    await sees(page, "A dev server");
    assert.deepEqual(await page.evaluate(() => [document.cookie, document.referrer, localStorage.length]), ["", "", 0]);
    assert.deepEqual(await page.context().cookies(), []);
    assert(heard.length > 0 && !JSON.stringify(heard).includes(token));
  } finally {
    neighbour.close().closeAllConnections();
  }
});

scenario("a reload and a second tab stay signed in, with events, logs and downloads", async (fleet, open) => {
  const script = "echo working; mkdir a b; echo one > a/out; echo two > b/out";
  fleet.worker("maker", `${script}; drover submit Made --artifact a/out --artifact b/out`);
  fleet.run("start");
  await fleet.untilState(fleet.add("Make", "--profile", "maker"), "done");
  const first = await open("tasks/1");
  await sees(first, "working");
  await first.reload();
  const second = await first.context().newPage();
  await second.goto(first.url());
  for (const [nth, page] of [first, second].entries()) {
    await page.bringToFront();
    await sees(page, "working");
    const artifact = page.locator(".artifact").nth(nth);
    const [download] = await Promise.all([page.waitForEvent("download"), artifact.click()]);
    assert.equal(download.suggestedFilename(), "out");
    assert.equal(readFileSync(await download.path(), "utf8"), ["one\n", "two\n"][nth]);
    fleet.run("comment", "1", `line\u2028break and news ${nth}`);
    await sees(page, `news ${nth}`);
    assert.equal(await page.getByText("Connection lost").count(), 0);
  }
});

scenario("a locked tab carries on once another signs in, and a wrong link signs nobody out", async (fleet, open) => {
  fleet.add("Private", "--hold", "--", "true");
  const locked = await open("");
  await sees(locked, "Private");
  await locked.evaluate(() => localStorage.clear());
  await locked.reload();
  await sees(locked, "needs its token");
  const other = await locked.context().newPage();
  await other.goto(fleet.url);
  await sees(locked, "Private");
  assert.equal((await other.goto(`${fleet.url}x`))?.status(), 401);
  await sees(other, "Open the whole address");
  await locked.reload();
  await sees(locked, "Private");
});
