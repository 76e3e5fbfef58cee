// A daily budget across midnight. FAKETIME_LIBRARY is libfaketime, which sets the clock of this fleet alone.

import assert from "node:assert/strict";
import { join } from "node:path";

import { region, scenarios, sees } from "./fleet.js";

const scenario = scenarios();
const DAY = 86_400;

scenario("the hold ends at midnight, UTC, and the day's spending becomes an earlier day's", async (fleet, open) => {
  const midnight = (Math.floor(Date.now() / 1000 / DAY) + 2) * DAY;
  /** @param {number} seconds */
  const beforeMidnight = (seconds) =>
    fleet.sh(`echo +${midnight - seconds - Math.floor(Date.now() / 1000)} > draft; mv draft offset`);
  beforeMidnight(3600);
  const switches = ["FAKETIME_NO_CACHE", "FAKETIME_DONT_FAKE_MONOTONIC", "FAKETIME_DISABLE_SHM", "NO_FAKE_STAT"];
  Object.assign(fleet.env, Object.fromEntries(switches.map((name) => [name, "1"])), {
    LD_PRELOAD: process.env.FAKETIME_LIBRARY,
    FAKETIME_TIMESTAMP_FILE: join(fleet.root, "offset"),
  });
  fleet.worker(
    "spender",
    "drover usage --cost $(test $DROVER_RUN = 1 && echo 1.2 || echo 0.3)",
    `budget.day.usd = 1\npass_env = ${JSON.stringify([...switches, "LD_PRELOAD", "FAKETIME_TIMESTAMP_FILE"])}`,
  );
  fleet.run("start");
  const task = fleet.add("Spend", "--profile", "spender");
  const page = await open("fleet", { timezoneId: "Asia/Tokyo" });
  await sees(region(page, "Profiles"), /past its budget.*next try in 5\dm/);
  await sees(region(page, "Spending"), /The next starts in 5\dm, at .* 09:00:00/);

  // A daemon would take the change for a step of the clock, and wait out the rest of the hour.
  fleet.run("stop");
  beforeMidnight(5);
  fleet.run("start");
  await sees(page, "The fleet is healthy");
  await region(page, "Spending").getByRole("row", { name: "spender $1.00 $0.30 $1.20" }).waitFor();
  assert.equal((await fleet.untilState(task, "done")).runs.length, 2);
});
