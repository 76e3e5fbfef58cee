// The fleet: who works, on what, at what cost, and what is in their way.

import { denialsPanel } from "./denials.js";
import { healthBanner } from "./health.js";
import { hostsPanel } from "./hosts.js";
import { locksPanel } from "./locks.js";
import { schedulesPanel } from "./schedules.js";
import { servicesPanel } from "./services.js";
import { spendingPanel } from "./spending.js";
import { timelinePanel } from "./timeline.js";
import { membersPanel, profilesPanel } from "./workers.js";

export function fleet() {
  return [
    healthBanner(),
    hostsPanel(),
    profilesPanel(),
    servicesPanel(),
    timelinePanel(),
    spendingPanel(),
    schedulesPanel(),
    membersPanel(),
    locksPanel(),
    denialsPanel(),
  ];
}
