// What a test can ask of a report. Each check is given the open page and the facts that it needs.
import assert from "node:assert/strict";
import { checkAccess, eachView, follow, go, NARROW, shownText, WIDE } from "./browser.js";

/** @typedef {import("playwright-core").Page} Page */

/**
 * From the first view, links with these names lead to one that shows all of these patterns.
 * @param {Page} page
 * @param {{clicks: string[], shows: string[]}[]} journeys
 */
async function journeys(page, journeys) {
  for (const { clicks, shows } of journeys) {
    assert(clicks.length <= 3, "that is more than three clicks");
    await go(page, "#/");
    for (const name of clicks)
      await follow(page, () =>
        page
          .getByRole("link", { name: new RegExp(name) })
          .first()
          .click(),
      );
    const text = await shownText(page);
    for (const pattern of shows) assert.match(text, new RegExp(pattern));
  }
}

/**
 * The first view has these findings, in this order.
 * @param {Page} page
 * @param {[grade: string, cause: string | null, remedy: string][]} expected
 */
async function grades(page, expected) {
  await go(page, "#/");
  const shown = await page.$$eval(".finding", (cards) =>
    cards.map((card) =>
      [".badge", ".tags code", ".remedy strong"].map(
        (part) => card.querySelector(part)?.textContent.trim() ?? null,
      ),
    ),
  );
  assert.deepEqual(shown, expected);
}

/**
 * The report has exactly these views. Each shows no stray value, and fits a telephone. Those in `audited` also pass
 * axe-core, wide and light as well as narrow and dark.
 * @param {Page} page
 * @param {{names: string[], audited: string[]}} facts
 */
async function views(page, { names, audited }) {
  const found = await eachView(page, async () => {
    const isAudited = audited.includes(/#\/(\w+)/.exec(page.url())?.[1] ?? "");
    assert.doesNotMatch(
      await shownText(page),
      /\bNaN\b|\bnull\b|\[object|\bundefined [A-Z]?i?B\b/,
      page.url(),
    );
    if (isAudited) await checkAccess(page);
    await page.setViewportSize(NARROW);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), NARROW.width, page.url());
    if (isAudited) {
      await page.dispatchEvent(".theme", "click");
      await checkAccess(page);
      await page.dispatchEvent(".theme", "click");
    }
    await page.setViewportSize(WIDE);
  });
  assert.deepEqual(found.sort(), names.sort());
}

/**
 * The icicle at each address has this total, and is drawn to scale. Its first level of parts adds up to it, but
 * for what is too narrow to draw, and no cell lies outside the one above it.
 * @param {Page} page
 * @param {Record<string, number>} totals
 */
async function sums(page, totals) {
  for (const [address, total] of Object.entries(totals)) {
    await go(page, address);
    const cells = await page.$$eval(".cell", (elements) =>
      elements.map(({ style, dataset }) => ({
        bytes: Number(dataset.bytes),
        level: Number(style.getPropertyValue("--level")),
        left: parseFloat(style.left),
        right: parseFloat(style.left) + parseFloat(style.width),
      })),
    );
    const parts = cells.filter(({ level }) => level === 1).reduce((sum, cell) => sum + cell.bytes, 0);
    assert.equal(cells[0]?.bytes, total, address);
    assert(parts <= total && parts > total * 0.995, `${address}: parts of ${parts}`);
    for (const { bytes, level, left, right } of cells.slice(1)) {
      assert(Math.abs(right - left - (100 * bytes) / total) < 0.001, address);
      assert(
        cells.some(
          (above) => above.level === level - 1 && above.left < left + 0.001 && above.right > right - 0.001,
        ),
      );
    }
  }
}

/**
 * Without a mouse: to the icicle, into `zoomed` and back; then to the processes, to sort them and to find `sought`.
 * @param {Page} page
 * @param {{zoomed: string, sought: string, mostMessages: string}} facts
 */
async function keyboard(page, { zoomed, sought, mostMessages }) {
  const press = (/** @type {string} */ key) => follow(page, () => page.keyboard.press(key));
  const top = () => page.locator(".cell .name").first().innerText();
  const names = () => page.locator("tbody td:first-child").allInnerTexts();
  await go(page, "#/verdict");
  await press("]");
  for (const key of ["Tab", "Tab", "Tab", "ArrowDown", "ArrowRight", "ArrowLeft", "ArrowDown", "ArrowDown"])
    await page.keyboard.press(key);
  await press("Enter");
  assert.equal(await top(), zoomed);
  await press("Escape");
  assert.notEqual(await top(), zoomed);
  await follow(page, () => page.goBack());
  assert.equal(await top(), zoomed);

  await press("]");
  assert.notEqual((await names())[0], mostMessages);
  await page.getByRole("button", { name: "Messages" }).press("Enter");
  assert.equal((await names())[0], mostMessages);
  await page.keyboard.type(`/${sought}`);
  assert.deepEqual(await names(), [sought]);
  await follow(page, () => page.getByRole("link", { name: sought }).press("Enter"));
  assert.equal(await page.locator("h1").innerText(), sought);
  await follow(page, () => page.goBack());
  await page.reload();
  assert.deepEqual(await names(), [sought]);
  assert.equal(await page.locator("th[aria-sort=descending]").innerText(), "Messages");
}

/**
 * The page follows the system from light to dark, and its button overrides that.
 * @param {Page} page
 */
async function themes(page) {
  const becomes = (/** @type {boolean} */ isDark) =>
    page.waitForFunction(
      (wanted) => Number(/\d+/.exec(getComputedStyle(document.body).backgroundColor)?.[0]) < 128 === wanted,
      isDark,
    );
  await becomes(false);
  await page.emulateMedia({ colorScheme: "dark" });
  await becomes(true);
  await page.getByRole("button", { name: "Switch between light and dark" }).press("Enter");
  await becomes(false);
}

/**
 * Whatever the node's names are, no view has markup that they could have made, or a control character. Nor would
 * the page let any run.
 * @param {Page} page
 */
async function inert(page) {
  await eachView(page, async () => {
    assert.equal(
      await page.locator("img, svg, iframe, body script, a:not([href^='#/'])").count(),
      0,
      page.url(),
    );
    assert.doesNotMatch(
      `${(await page.locator("body").textContent()) ?? ""} ${await page.title()}`,
      /\p{Bidi_Control}|[^\P{Cc}\n]/u,
    );
  });
  const policy = await page.locator("meta[http-equiv=Content-Security-Policy]").getAttribute("content");
  assert.match(policy ?? "", /^default-src 'none'; script-src 'sha256-[^']+'; style-src 'sha256-[^']+';/);
}

/**
 * @param {Page} page
 * @param {string} text
 */
async function says(page, text) {
  assert.match(await page.locator("body").innerText(), new RegExp(text));
}

/**
 * At each address, the header and the window's title name this node, and the header has this pattern.
 * @param {Page} page
 * @param {Record<string, [subject: string, pattern: string]>} expected
 */
async function origins(page, expected) {
  for (const [address, [subject, pattern]] of Object.entries(expected)) {
    await go(page, address);
    assert.equal(await page.locator("header strong").innerText(), subject, address);
    assert.match(await page.locator("header .facts").innerText(), new RegExp(pattern), address);
    assert((await page.title()).includes(` · ${subject} · `), address);
  }
}

/**
 * Each link at these addresses, or at any that those lead to, opens a view that has what it names.
 * @param {Page} page
 * @param {string[]} addresses
 */
async function links(page, addresses) {
  await go(page, "#/");
  const dead = await page.evaluate(async (first) => {
    const found = new Set(first);
    const faults = [];
    for (const address of found) {
      if (location.hash !== address)
        await new Promise((resolve) => {
          addEventListener("hashchange", resolve, { once: true });
          location.hash = address;
        });
      if (location.hash !== address || document.title.includes("not in this report")) faults.push(address);
      // Zooms lead on and on, and stay in one view.
      for (const { hash } of document.querySelectorAll("a"))
        if (!/[?&](at|path)=/.test(hash)) found.add(hash);
    }
    return faults;
  }, addresses);
  assert.deepEqual(dead, []);
}

/**
 * In the list of processes, each search finds just these.
 * @param {Page} page
 * @param {Record<string, string[]>} expected
 */
async function searches(page, expected) {
  await go(page, "#/processes");
  for (const [search, names] of Object.entries(expected)) {
    await page.locator("input").fill(search);
    assert.deepEqual(await page.locator("tbody td:first-child").allInnerTexts(), names, search);
  }
}

/**
 * Prints the milliseconds from the start of loading until the first view is painted, and those that the slowest
 * view takes after that.
 * @param {Page} page
 */
async function timing(page) {
  const painted = () =>
    page.evaluate(async () => {
      await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
      return performance.now();
    });
  await page.locator("h1").waitFor();
  const opening = await painted();
  let slowest = 0;
  for (const hash of await page.$$eval(".tabs a", (links) =>
    links.map((link) => link.getAttribute("href") ?? ""),
  )) {
    const before = await painted();
    await go(page, hash);
    slowest = Math.max(slowest, (await painted()) - before);
  }
  console.log(JSON.stringify({ opening, slowest }));
}

/** @type {Record<string, (page: Page, facts: never) => Promise<void>>} */
export const CHECKS = {
  journeys,
  grades,
  views,
  sums,
  keyboard,
  origins,
  links,
  searches,
  themes,
  inert,
  says,
  timing,
};
