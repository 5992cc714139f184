// usage: node run.js chromium|firefox < PLAN
//
// The plan is JSON: for each report's file, the checks by name, with their facts.
import assert from "node:assert/strict";
import { json } from "node:stream/consumers";
import { withBrowser, withReport } from "./browser.js";
import { CHECKS } from "./checks.js";
import { PLACE_CHECKS } from "./place.js";
import { REACH_CHECKS } from "./reach.js";

const plan = /** @type {Record<string, Record<string, never>>} */ (await json(process.stdin));

await withBrowser(process.argv[2] ?? "", async (browser) => {
  for (const [file, checks] of Object.entries(plan))
    await withReport(browser, file, async (page) => {
      for (const [name, facts] of Object.entries(checks)) {
        const check = CHECKS[name] ?? PLACE_CHECKS[name] ?? REACH_CHECKS[name];
        assert(check, `no check is named ${name}`);
        await check(page, facts);
      }
    });
});
