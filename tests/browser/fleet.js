// A real daemon and `drover web` in a temporary home, and a page of Chromium that looks at them.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

/** @import { Browser, BrowserContextOptions, Page } from "playwright-core" */

const BUILD = fileURLToPath(new URL("../../target/", import.meta.url));
export const BINARY = process.env.DROVER_BIN ?? join(BUILD, "debug/drover");
/** A database in which each test in turn has its board. With none, boards are SQLite files. */
const BOARD = process.env.DROVER_BOARD || undefined;
/** How long a condition may take. It is reached only by a test that fails. */
const TIMEOUT = Number(process.env.DROVER_PATIENCE_MS ?? 60_000);

/** @type {typeof import("playwright-core")} */
const { chromium } = createRequire(join(BUILD, "browser/"))("playwright-core");

export function launch() {
  const candidates = (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, "chromium"));
  return chromium.launch({ executablePath: candidates.find(existsSync), args: ["--disable-gpu", "--disable-quic"] });
}

/**
 * @param {string} what
 * @param {() => unknown} condition
 */
export async function until(what, condition) {
  for (const deadline = Date.now() + TIMEOUT; !(await condition()); await sleep(50)) {
    assert(Date.now() < deadline, `gave up waiting until ${what}`);
  }
}

export class Fleet {
  root = mkdtempSync(join(tmpdir(), "drover-browser-"));
  /** @type {Record<string, string | undefined>} */
  env = {
    PATH: "/usr/local/bin:/usr/bin:/bin",
    HOME: this.root,
    DROVER_HOME: join(this.root, "home"),
    DROVER_BOARD: BOARD,
    TZ: "UTC",
  };
  /** @type {import("node:child_process").ChildProcess | undefined} */
  #server;
  /** As printed, with the token. */
  url = "";
  /** Uncaught errors and breaches of the content security policy, in any page. @type {string[]} */
  faults = [];

  /** @param {string[]} words */
  run(...words) {
    const options = { cwd: this.root, env: this.env, maxBuffer: 2 ** 28 };
    return execFileSync(BINARY, words, { ...options, encoding: "utf8", stdio: "pipe" }).trim();
  }

  /** @param {string[]} words */
  json(...words) {
    return JSON.parse(this.run("--json", ...words));
  }

  /** @param {string[]} words */
  add(...words) {
    return this.run("add", ...words);
  }

  /** @param {string} script */
  sh(script) {
    return execFileSync("sh", ["-ec", script], {
      cwd: this.root,
      env: this.env,
      encoding: "utf8",
      stdio: "pipe",
    }).trim();
  }

  /**
   * A repository, and the profile `author`, whose results the operator reviews. Its worker keeps its brief as
   * `brief-RUN`, and runs `$WORK`, or in a later round `$AGAIN`.
   */
  author(settings = "") {
    this.sh(`git config --global user.name Test; git config --global user.email test@example.com
    git init -qb main repo; cd repo; seq 1 40 > numbers; seq 100 160 > old-name; git add .; git commit -qm First`);
    const brief = `${this.root}/brief-$DROVER_RUN`;
    this.worker(
      "author",
      `cat > ${brief}; if grep -q 'was sent back' ${brief}; then eval "$AGAIN"; else eval "$WORK"; fi`,
      `dir = '${this.root}/repo'\nworkspace = 'worktree'\nbase = 'main'\nreview = 'operator'\nconcurrency = 4\n${settings}`,
    );
  }

  /**
   * @param {string} title
   * @param {string} work
   */
  change(title, work, again = "true") {
    return this.add(title, "--profile", "author", "--env", `WORK=${work}`, "--env", `AGAIN=${again}`);
  }

  /**
   * @param {string} path
   * @param {string} content
   */
  write(path, content) {
    mkdirSync(join(this.root, path, ".."), { recursive: true, mode: 0o700 });
    writeFileSync(join(this.root, path), content);
  }

  /**
   * A profile whose worker is a script. In it, `await NAME` waits until the test writes that file.
   * @param {string} name
   * @param {string} script
   */
  worker(name, script, settings = "") {
    const preamble = `await() { until [ -e "${this.root}/$1" ]; do sleep 0.05; done; }`;
    this.write(`home/profiles/${name}.toml`, `command = '''\n${preamble}\n${script}\n'''\n${settings}\n`);
  }

  /**
   * @param {string} task
   * @param {string} state
   */
  async untilState(task, state) {
    await until(`task ${task} is ${state}`, () => this.json("show", task).state === state);
    return this.json("show", task);
  }

  /**
   * Starts `drover web`, on the port that it had before if it had one.
   * @param {string[]} more
   */
  async serve(...more) {
    const listen = this.url ? new URL(this.url).host : "127.0.0.1:0";
    const options = { cwd: this.root, env: this.env };
    const server = spawn(BINARY, ["web", "--listen", listen, ...more], {
      ...options,
      stdio: ["ignore", "pipe", "ignore"],
    });
    this.#server = server;
    for await (const line of createInterface(server.stdout)) return void (this.url = line);
    assert.fail("drover web printed no address");
  }

  async stopServing() {
    if (this.#server?.kill("SIGKILL")) await once(this.#server, "exit");
  }

  /**
   * @param {Browser} browser
   * @param {string} path
   * @param {BrowserContextOptions} [options]
   */
  async open(browser, path, options) {
    if (!this.url) await this.serve();
    const context = await browser.newContext({ viewport: { width: 1280, height: 800 }, locale: "en-GB", ...options });
    context.setDefaultTimeout(TIMEOUT);
    const page = await context.newPage();
    page.on("pageerror", (error) => this.faults.push(error.stack ?? error.message));
    page.on("console", (line) => line.text().includes("Content Security Policy") && this.faults.push(line.text()));
    await page.goto(`${this.url}#/${path}`);
    return page;
  }

  async remove() {
    await this.stopServing();
    // Workers outlive a daemon, so one is needed to stop them.
    if (this.json("status").runs.length > 0 && !this.json("status").daemon.running) this.run("start");
    if (this.json("status").daemon.running) this.run("stop", "--kill");
    rmSync(this.root, { recursive: true, force: true });
  }
}

/** @type {Promise<Browser> | undefined} */
let shared;

/**
 * Declares the tests of a file, which share one browser. Each has a fleet of its own.
 * @typedef {(path: string, options?: BrowserContextOptions) => Promise<Page>} Open
 * @returns {(name: string, body: (fleet: Fleet, open: Open) => Promise<void>) => void}
 */
export function scenarios() {
  after(async () => (await shared)?.close());
  return (name, body) =>
    void test(name, async (context) => {
      const [browser, fleet] = [await (shared ??= launch()), new Fleet()];
      try {
        await body(fleet, (path, options) => fleet.open(browser, path, options));
        assert.deepEqual(fleet.faults, []);
      } catch (error) {
        const page = browser.contexts()[0]?.pages()[0];
        context.diagnostic(`${fleet.faults}\nthe page said: ${(await page?.innerText("body"))?.slice(0, 2000)}`);
        throw error;
      } finally {
        await Promise.all(browser.contexts().map((open) => open.close()));
        await fleet.remove();
        if (BOARD)
          execFileSync(process.env.PSQL ?? "psql", ["-Xqc", "DROP SCHEMA drover CASCADE", BOARD], { stdio: "pipe" });
      }
    });
}

/**
 * @param {Page | import("playwright-core").Locator} within
 * @param {string} name
 */
export const button = (within, name) => within.getByRole("button", { name, exact: true });

/**
 * @param {Page} page
 * @param {string} name
 */
export const region = (page, name) => page.getByRole("region", { name, exact: true });

/**
 * Waits until some text is there.
 * @param {Page | import("playwright-core").Locator} within
 * @param {string | RegExp} text
 */
export const sees = (within, text) => within.getByText(text).first().waitFor();

/**
 * @param {Page} page
 * @param {string} path
 */
export const visit = (page, path) => page.evaluate((path) => void (location.hash = `#/${path}`), path);

/**
 * @param {Page} page
 * @param {string} name
 */
export const card = (page, name) => page.getByRole("article", { name, exact: true });

/**
 * Keeps the page from learning of any change until the result is called, as a slow connection would.
 * @param {Page} page
 */
export async function freeze(page) {
  let thaw = () => {};
  const thawed = new Promise((resolve) => (thaw = () => resolve(null)));
  await page.route("**/api/**", async (route) => {
    if (route.request().method() === "GET") await thawed;
    await route.continue().catch(() => {});
  });
  return thaw;
}
