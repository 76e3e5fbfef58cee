// What a sandbox has refused.

import { region, scenarios, sees, visit } from "./fleet.js";

const scenario = scenarios();

scenario("a refused host is on its task's page and on the fleet's, with how to allow it", async (fleet, open) => {
  fleet.worker("boxed", "curl -s http://no.invalid/; true", "sandbox = true");
  fleet.run("start");
  const page = await open(`tasks/${fleet.add("Fetch", "--profile", "boxed")}`);
  for (const text of ["no.invalid", "profiles/boxed.toml"]) await sees(region(page, "Refused by its sandbox"), text);
  await visit(page, "fleet");
  await region(page, "Refused by a sandbox")
    .getByRole("row", { name: /no.invalid boxed #1/ })
    .waitFor();
});
