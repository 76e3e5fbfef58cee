// Pausing and resuming the fleet, a profile or a member.

import { write } from "./api.js";
import { explanation, openForm } from "./dialog.js";
import { capital } from "./format.js";
import { actionButton, opener } from "./forms.js";
import { readStatus } from "./readings.js";

/** @param {string | null} [profile] The whole fleet, if absent. */
export function pauseButton(profile) {
  const act = async () => {
    await write("/pause", { profile });
    return `${profile ?? "The fleet"} will start no new runs.`;
  };
  const label = `Pause ${profile ?? "the fleet"}`;
  return actionButton(`pause ${profile ?? ""}`, profile ? "Pause" : label, act, { "aria-label": label });
}

/**
 * @param {string | null} [profile] The whole fleet, if absent.
 * @param {import("./dom.js").Props} [props]
 * @param {string} [text]
 */
export function resumeButton(profile, props, text) {
  const status = readStatus().data;
  const act = async () => {
    await write("/resume", { profile });
    const when = profile && status?.paused ? " once the fleet is resumed" : "";
    return `${profile ?? "The fleet"} may start runs again${when}.`;
  };
  const label = text ?? `Resume ${profile ?? "the fleet"}`;
  const shown = profile && !text ? "Resume" : label;
  const held = status?.profiles.find(({ name, held_cause }) => name === profile && held_cause === "budget");
  if (!held) return actionButton(`resume ${profile ?? ""}`, shown, act, { "aria-label": label, ...props });
  const confirm = () =>
    openForm({ title: `Let ${profile} spend more?`, submit: "Give it another day's budget" }, act, () =>
      explanation(`${capital(held.held_reason ?? "")}. Resuming lets it spend that whole budget again today.`),
    );
  return opener(`${shown}…`, confirm, { "aria-label": label, ...props });
}
