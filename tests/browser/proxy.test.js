// The page behind a proxy that speaks TLS, under a name of its own.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { request } from "node:http";
import { createServer } from "node:https";
import { join } from "node:path";

import { button, scenarios, sees } from "./fleet.js";

const scenario = scenarios();

scenario("reads, writes and the stream of events all pass", async (fleet, open) => {
  fleet.sh("openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=fleet.localhost -keyout key.pem -out cert.pem");
  await fleet.serve("--allow-host", "fleet.localhost");
  const inner = new URL(fleet.url);
  const [key, cert] = ["key.pem", "cert.pem"].map((name) => readFileSync(join(fleet.root, name)));
  const proxy = createServer({ key, cert }, (asked, answer) => {
    const { method, headers, url: path } = asked;
    const passed = request({ host: inner.hostname, port: inner.port, method, headers, path }, (reply) =>
      reply.pipe(answer.writeHead(reply.statusCode ?? 502, reply.headers)),
    );
    answer.on("close", () => passed.destroy());
    asked.pipe(passed.on("error", () => answer.destroy()));
  }).listen(0, "127.0.0.1");
  try {
    await once(proxy, "listening");
    const { port } = /** @type {import("node:net").AddressInfo} */ (proxy.address());
    fleet.url = `https://fleet.localhost:${port}/${inner.search}`;
    const page = await open("", { ignoreHTTPSErrors: true });
    await sees(page, "Nothing needs you");
    const streamed = page.waitForRequest(/events\/stream/);
    await page.reload();
    assert.equal((await (await streamed).response())?.status(), 200);
    const task = fleet.add("Held", "--hold", "--", "true");
    await button(page, "Unblock").click();
    await fleet.untilState(task, "ready");
    assert.equal(await page.getByText("Connection lost").count(), 0);
  } finally {
    proxy.close().closeAllConnections();
  }
});
