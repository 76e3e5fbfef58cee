// A real agent against the scripted model. FLEET_URL serves a fleet in which it works on task 1.

import assert from "node:assert/strict";

import { button, region, scenarios, sees } from "./fleet.js";

const scenario = scenarios();

scenario(
  "its transcript is live, with its tool calls folded and its cost, and it can be steered",
  async (fleet, open) => {
    fleet.url = process.env.FLEET_URL ?? "";
    const page = await open("tasks/1");
    const transcript = region(page, "Transcript");
    const call = transcript.locator("details", { hasText: "echo first-coat" });
    const output = call.getByText("first-coat", { exact: true });
    await sees(transcript, "sleep 985");
    await sees(transcript, /\$0\.\d+ · .* tokens so far/);
    assert.equal(await output.isVisible(), false);
    await call.locator("summary").click();
    await output.waitFor();
    await page.getByLabel("Tell the agent something now").fill("Make it teal");
    await button(page, "Steer").click();
    await sees(region(page, "Result"), "Painted it teal");
    await sees(transcript, "kanban_complete");
  },
);
