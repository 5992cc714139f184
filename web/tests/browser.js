// Opens a report in a headless browser, as someone would who was sent the file.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { pathToFileURL } from "node:url";
import axe from "axe-core";
import { chromium, firefox } from "playwright-core";

/** @typedef {import("playwright-core").Page} Page */
/** @typedef {import("playwright-core").BrowserContext} Browser */

export const WIDE = { width: 1360, height: 860 };
export const NARROW = { width: 390, height: 800 };

// The first two are pages of the browser's own, which would take longer to load than ours. The rest use the network.
const UNWANTED = "WebUIOmniboxPopup,WebUIOmniboxAimPopup,MediaRouter,OptimizationHints,Translate";

/** @param {string} program */
function find(program) {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const found = folders.map((folder) => join(folder, program)).find((path) => existsSync(path));
  assert(found, `${program} is not on the PATH`);
  return found;
}

/** @type {Record<string, () => Promise<Browser>>} */
const LAUNCHERS = {
  chromium: () =>
    chromium.launchPersistentContext("", {
      executablePath: find("chromium"),
      args: ["--disable-gpu", `--disable-features=${UNWANTED}`],
      viewport: WIDE,
      hasTouch: true,
    }),
  firefox: async () => {
    const browser = await firefox.launch({
      // This channel drives an unpatched Firefox, through WebDriver BiDi. It never gets a persistent context to start.
      channel: "moz-firefox",
      executablePath: find("firefox-esr"),
      // Without these it would ask Mozilla's servers for settings.
      env: { ...process.env, MOZ_REMOTE_SETTINGS_DEVTOOLS: "1" },
      firefoxUserPrefs: { "network.dns.disabled": true, "dom.ipc.processPrelaunch.enabled": false },
    });
    return browser.newContext({ viewport: WIDE });
  },
};

/**
 * @param {string} name
 * @param {(browser: Browser) => Promise<void>} use
 */
export async function withBrowser(name, use) {
  const launch = LAUNCHERS[name];
  assert(launch, `no browser is named ${name}`);
  const browser = await launch();
  try {
    await use(browser);
  } finally {
    await (browser.browser() ?? browser).close();
  }
}

/**
 * Any request, dialog, console message or exception is a failure.
 * @param {Browser} browser
 * @param {string} file
 * @param {(page: Page) => Promise<void>} use
 */
export async function withReport(browser, file, use) {
  const url = pathToFileURL(file).href;
  /** @type {string[]} */
  const faults = [];
  const page = await browser.newPage();
  page.on("request", (request) => request.url().split("#")[0] === url || faults.push(request.url()));
  page.on("console", (message) => faults.push(message.text()));
  page.on("pageerror", (error) => faults.push(error.stack ?? error.message));
  page.on("dialog", (dialog) => faults.push(`dialog: ${dialog.message()}`));
  try {
    await page.goto(url);
    await use(page);
  } finally {
    await page.close();
    assert.deepEqual(faults, []);
  }
}

/**
 * Does something that changes the address, and waits until the new view and its charts are drawn.
 * @param {Page} page
 * @param {() => Promise<unknown>} act
 */
export async function follow(page, act) {
  const before = await page.$("h1");
  await act();
  await page.waitForFunction((old) => !old?.isConnected && !document.querySelector(".chart:empty"), before);
}

/**
 * @param {Page} page
 * @param {string} address
 */
export async function go(page, address) {
  if (new URL(page.url()).hash !== address)
    await follow(page, () => page.evaluate((hash) => (location.hash = hash), address));
}

/**
 * Fails on anything that axe-core finds in the current view.
 * @param {Page} page
 */
export async function checkAccess(page) {
  if (!(await page.evaluate(() => "axe" in window))) await page.evaluate(axe.source);
  /** @type {import("axe-core").AxeResults} */
  const { violations, passes } = await page.evaluate("axe.run({ resultTypes: ['violations'] })");
  const found = violations.map(
    ({ id, nodes }) => `${id}: ${nodes[0]?.html ?? ""} ${nodes[0]?.failureSummary ?? ""}`,
  );
  assert.deepEqual(found, [], page.url());
  assert(passes.length > 10, "axe-core checked next to nothing");
}

/** @param {Page} page */
export async function shownText(page) {
  return (await page.locator("main").innerText()).replace(/\s+/g, " ");
}

/**
 * Calls `visit` in one of each kind of view that links lead to, and returns their names.
 * @param {Page} page
 * @param {() => Promise<void>} visit
 */
export async function eachView(page, visit) {
  /** @type {Map<string, string>} */
  const views = new Map();
  const collect = async () => {
    for (const hash of await page.$$eval("a", (links) => links.map((link) => link.hash))) {
      const name = hash.slice(2).split("?")[0] ?? "";
      if (!views.has(name)) views.set(name, hash);
    }
  };
  await collect();
  for (const hash of views.values()) {
    await go(page, hash);
    await visit();
    await collect();
  }
  return [...views.keys()];
}
