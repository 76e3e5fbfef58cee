// A fleet with something of everything in it, for the tests of layout and for screenshots.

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
