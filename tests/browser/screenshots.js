// Photographs each view of the sample fleet: `node tests/browser/screenshots.js FOLDER`.

import { join } from "node:path";

import { Fleet, launch, visit } from "./fleet.js";
import { VIEWS, populate, settled } from "./sample.js";

/** @type {Record<string, import("playwright-core").BrowserContextOptions>} */
const SCREENS = {
  light: { colorScheme: "light" },
  dark: { colorScheme: "dark" },
  phone: { viewport: { width: 375, height: 700 }, isMobile: true, hasTouch: true },
};

const folder = process.argv[2] ?? "target/screenshots";
const [fleet, browser] = [new Fleet(), await launch()];
try {
  await populate(fleet, 4);
  for (const [screen, options] of Object.entries(SCREENS)) {
    const page = await fleet.open(browser, "", options);
    for (const [view, path] of Object.entries(VIEWS)) {
      await visit(page, path);
      await settled(page);
      await page.screenshot({ path: join(folder, `${view}-${screen}.png`), fullPage: true });
    }
    await page.keyboard.press("n");
    await page.screenshot({ path: join(folder, `new-task-${screen}.png`) });
    await page.close();
  }
  fleet.faults.forEach((fault) => console.error(fault));
} finally {
  await browser.close();
  await fleet.remove();
}
