// A fleet with something of everything in it, for the tests of layout and for screenshots.

import { chmodSync } from "node:fs";
import { join } from "node:path";

import { until } from "./fleet.js";

/**
 * @param {import("./fleet.js").Fleet} fleet
 * @param {number} [pace] Slower runs make a timeline worth a picture.
 */
export async function populate(fleet, pace = 1) {
  const pause = `sleep $(((DROVER_TASK * 37 % 7 + 3) * ${pace}))e-1`;
  fleet.worker(
    "coder",
    `case $(cat) in
      *"legacy sessions"*) drover ask --no-wait 'The sessions table still has 1,204 rows from last week. Drop it now, or keep it read-only for one more release?' ;;
      *"rate limiter"*) printf 'Reading src/limits.rs\\nWriting the token bucket\\nRunning cargo test\\ntest bucket::refills ... ok\\ntest bucket::bursts ... ok\\n'
        drover usage --tokens 182000 --cost 1.84; drover heartbeat 'Bucket written; running the integration tests'; await end ;;
      *"flaky upload"*) drover heartbeat 'Reproduced in 3 of 200 runs; bisecting'; await end ;;
      *) ${pause}; ${pause}; drover usage --tokens 64000 --cost 0.61; echo Done ;;
    esac`,
    'description = "Writes and mends code"\nconcurrency = 2',
  );
  fleet.worker(
    "writer",
    `${pause}; ${pause}; echo '# 2.4' > notes.md; drover usage --tokens 21000 --cost 0.12
     drover submit 'Drafted from 31 merged changes. Two are breaking, and are listed first.' --artifact notes.md`,
    'description = "Documentation and release notes"',
  );
  fleet.worker(
    "deployer",
    `printf 'Pushing image app:2.4.0-rc1\\nApplying 3 migrations\\nerror: relation "invoices" is locked by pid 4471\\n'; ${pause}; exit 1`,
    'description = "Ships to staging"\nattempts = 2\nbackoff = "1s"',
  );
  fleet.worker("tester", `${pause}; echo '212 passed'`, 'description = "Runs the test suites"\nconcurrency = 3');

  const tasks = [
    { name: "design", title: "Design per-tenant quotas", profile: "coder", labels: ["api"] },
    { name: "baseline", title: "Measure today's request rates", profile: "tester" },
    { title: "Remove legacy sessions", profile: "coder", labels: ["cleanup"] },
    { title: "Deploy 2.4.0-rc1 to staging", profile: "deployer", labels: ["release"] },
    { name: "notes", title: "Draft the release notes for 2.4", profile: "writer", own: true, labels: ["release"] },
    {
      name: "limiter",
      title: "Add a rate limiter to the public API",
      body: "Use a token bucket for each tenant, with the quotas from the design.\nAnswer 429 with a Retry-After header.",
      profile: "coder",
      after: ["design", "baseline"],
      labels: ["api"],
    },
    { title: "Mend the flaky upload test", profile: "coder", after: ["design"] },
    { name: "load", title: "Load-test the limiter", profile: "tester", after: ["limiter"] },
    { name: "docs", title: "Document the quotas", profile: "writer", after: ["limiter"], labels: ["api", "docs"] },
    { title: "Announce 2.4", profile: "writer", after: ["load", "docs", "notes"], labels: ["release"] },
    { title: "Upgrade the PostgreSQL driver", profile: "coder", priority: -1, after: ["design"] },
    ...["billing", "search", "uploads", "accounts", "webhooks", "exports", "audit", "email", "admin", "reports"].map(
      (suite) => ({ title: `Run the ${suite} suite`, profile: "tester" }),
    ),
  ];
  fleet.write("plan.json", JSON.stringify(tasks));
  fleet.run("start");
  fleet.add("--from", "plan.json");
  fleet.run("comment", "6", "Keep the limits in settings, so that support can raise one without a deploy.");
  fleet.run("schedule", "add", "backup", "Back up the database", "--cron", "0 3 * * *", "--", "true");
  fleet.run("schedule", "add", "links", "Check the site's links", "--every", "6h", "--", "true");
  for (const name of ["backup", "links", "backup", "backup"]) {
    await fleet.untilState(fleet.run("schedule", "trigger", name), "done");
  }
  await until("the sample has settled", () => {
    const { tasks, runs } = fleet.json("status");
    const noted = runs.filter((/** @type {{note: string | null}} */ run) => run.note).length;
    return noted === 2 && tasks.running === 3 && tasks.blocked === 1 && tasks.review === 1 && tasks.ready === 1;
  });
  await addDelivery(fleet);
  await addAgent(fleet);
  await fleet.untilState(fleet.add("Preview server", "--restart", "always", "--", "sleep", "3600"), "running");
}

const BUCKET = `use std::time::Instant;

/// Lets a burst through, and then a steady rate.
pub struct Bucket {
    tokens: f64,
    filled_at: Instant,
}

impl Bucket {
    pub fn take(&mut self, rate: f64, most: f64) -> bool {
        let now = Instant::now();
        self.tokens += rate * (now - self.filled_at).as_secs_f64();
        self.filled_at = now;
        let allowed = self.tokens >= 1.0;
        self.tokens -= f64::from(u8::from(allowed));
        allowed
    }
}
`;

/**
 * Task 26 has landed, 27 waits for its second review, and 28 is being checked in the merge queue.
 * @param {import("./fleet.js").Fleet} fleet
 */
async function addDelivery(fleet) {
  const hold = `while [ -e slow -a -e ${fleet.root}/hold ]; do sleep 0.1; done`;
  fleet.write("check", String.raw`${hold}; printf 'running 14 tests\ntest result: \033[32mok\033[0m. 14 passed\n'`);
  fleet.author("land = 'squash'\nverify = 'sh ~/check'");
  fleet.write("bucket.rs", BUCKET);
  const first = fleet.change("Name the quota in errors", "echo quota > errors.txt");
  await fleet.untilState(first, "review");
  fleet.run("approve", first);
  await fleet.untilState(first, "done");
  const work = `cp ${fleet.root}/bucket.rs .; git mv old-name limits.txt; sed -i 's/^7$/seven/' numbers; printf '\\0' > logo.png`;
  const second = fleet.change(
    "Add the token bucket",
    work,
    `sed -i 's/self.filled_at = now;/self.tokens = self.tokens.min(most);\\n        &/' bucket.rs; echo The bucket is capped now.`,
  );
  await fleet.untilState(second, "review");
  fleet.run("reject", second, "An idle tenant saves up without limit. Cap the bucket.");
  const third = fleet.change("Retry uploads on 503", "touch slow");
  await fleet.untilState(third, "review");
  fleet.write("hold", "");
  fleet.run("approve", third);
  await fleet.untilState(second, "review");
}

/**
 * Task 29 has an agent at work.
 * @param {import("./fleet.js").Fleet} fleet
 */
async function addAgent(fleet) {
  /** @type {(type: string, ...content: object[]) => object} */
  const says = (type, ...content) => ({ type, session_id: "s", message: { content } });
  const events = [
    { type: "system", subtype: "init", session_id: "s" },
    says("assistant", { type: "text", text: "I will start by running the failing test." }),
    says("assistant", { type: "tool_use", id: "a", name: "Bash", input: { command: "cargo test webhooks" } }),
    says("user", { type: "tool_result", tool_use_id: "a", content: "test signs_the_body ... FAILED", is_error: true }),
    says("assistant", { type: "tool_use", id: "b", name: "Read", input: { file_path: "src/webhooks.rs" } }),
    says("user", { type: "tool_result", tool_use_id: "b", content: "fn sign(body: &str)" }),
    says("assistant", { type: "text", text: "The body is signed before it is compressed. I will move the signing." }),
  ];
  fleet.write("events", events.map((event) => `${JSON.stringify(event)}\n`).join(""));
  fleet.write(
    "agent",
    `#!/bin/sh\ncat ${fleet.root}/events; drover usage --tokens 48000 --cost 0.37 >&2; exec sleep 3600\n`,
  );
  chmodSync(join(fleet.root, "agent"), 0o755);
  fleet.write(
    "home/profiles/agent.toml",
    `preset = 'claude'\ncommand = ['${fleet.root}/agent']\nsandbox = false\nworkspace = 'scratch'\nbudget.day.usd = 20`,
  );
  const task = fleet.add("Mend the webhook signatures", "--profile", "agent");
  await until("the agent is at work", () => fleet.json("show", task).actions.includes("steer"));
}

export const VIEWS = {
  overview: "",
  board: "board",
  list: "board?state=done",
  fleet: "fleet",
  running: "tasks/6",
  blocked: "tasks/4",
  review: "tasks/5?brief=full",
  worker: "workers/deployer",
  changes: "review/27",
  landing: "landing",
  transcript: "tasks/29",
  report: "report",
  replay: "fleet?replay=true",
  daemon: "daemon",
};

/**
 * Waits until a view has all that it asked for.
 * @param {import("playwright-core").Page} page
 */
export function settled(page) {
  const look = async () => {
    for (let frames = 0; frames < 5; frames++) {
      await new Promise(requestAnimationFrame);
      if (document.querySelector(".loading") || !document.querySelector("main")) return false;
    }
    return true;
  };
  return until("the view is drawn", () => page.evaluate(look));
}
