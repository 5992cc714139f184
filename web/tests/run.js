// usage: node run.js < PLAN
//
// The plan is JSON: for each report's file, the checks of checks.js by name, with their facts.
import assert from "node:assert/strict";
import { json } from "node:stream/consumers";
import { withBrowser, withReport } from "./browser.js";
import { CHECKS } from "./checks.js";

const plan = /** @type {Record<string, Record<string, never>>} */ (await json(process.stdin));

await withBrowser(async (browser) => {
  for (const [file, checks] of Object.entries(plan))
    await withReport(browser, file, async (page) => {
      for (const [name, facts] of Object.entries(checks)) {
        const check = CHECKS[name];
        assert(check, `no check is named ${name}`);
        await check(page, facts);
      }
    });
});
