// Checks that all can be reached in a narrow window, by keyboard and by touch.
import assert from "node:assert/strict";
import { go, NARROW, WIDE } from "./browser.js";

/** @typedef {import("playwright-core").Page} Page */
/** @typedef {import("playwright-core").Locator} Locator */

/**
 * Playwright's tap does nothing in Firefox.
 * @param {Page} page
 */
function canTouch(page) {
  return page.context().browser()?.browserType().name() !== "firefox";
}

/** @param {Locator} part */
async function textOf(part) {
  return (await part.innerText()).replace(/\s+/g, " ").trim();
}

/** @param {Locator} chart */
async function legendOf(chart) {
  const cells = await chart.locator(".u-legend :is(th, td)").allInnerTexts();
  return cells.join(" ").replace(/\s+/g, " ").trim();
}

/**
 * At each address a telephone has every cell that a wide window has, and can scroll to the columns with these titles.
 * @param {Page} page
 * @param {Record<string, string[]>} titles
 */
async function narrow(page, titles) {
  const cells = () =>
    page.$$eval("td, th", (all) => all.filter((cell) => cell.textContent && cell.checkVisibility()).length);
  for (const [address, sought] of Object.entries(titles)) {
    await go(page, address);
    const count = await cells();
    await page.setViewportSize(NARROW);
    assert.equal(await cells(), count, address);
    for (const name of sought) {
      const title = page.locator("th button", { hasText: new RegExp(`^${name}$`) }).first();
      await title.scrollIntoViewIfNeeded();
      const box = await title.boundingBox();
      assert(box && box.x >= 0 && box.x + box.width <= NARROW.width, `${address}: ${name}`);
    }
    assert(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), address);
    await page.setViewportSize(WIDE);
  }
}

/**
 * The legend of each chart has this pattern once the keyboard is in it, which is at the peak of its first series.
 * @param {Page} page
 * @param {[address: string, label: string, pattern: string][]} expected
 */
async function peaks(page, expected) {
  for (const [address, label, pattern] of expected) {
    await go(page, address);
    const chart = page.getByRole("group", { name: label });
    await chart.press("Shift+Tab");
    await page.keyboard.press("Tab");
    assert.match(await legendOf(chart), new RegExp(pattern), address);
  }
}

/**
 * Keys and a finger both give these legends of a chart: of its first and second samples, and of its last.
 * @param {Page} page
 * @param {{address: string, label: string, legends: [string, string, string]}} facts
 */
async function samples(page, { address, label, legends: [first, second, last] }) {
  await go(page, address);
  const chart = page.getByRole("group", { name: label });
  const legend = () => legendOf(chart);
  for (const [key, text] of Object.entries({ Home: first, ArrowRight: second, End: last })) {
    await chart.press(key);
    assert.equal(await legend(), text, key);
  }
  await chart.press("+");
  await chart.press("Home");
  assert.notEqual(await legend(), first);
  await chart.press("Escape");
  await chart.blur();
  if (!canTouch(page)) return;
  const plot = chart.locator(".u-over");
  const width = (await plot.boundingBox())?.width ?? 0;
  await plot.tap({ position: { x: 2, y: 60 } });
  assert.equal(await legend(), first);
  await plot.tap({ position: { x: width - 2, y: 60 } });
  assert.equal(await legend(), last);
}

/**
 * Keys and a finger both give the figures of an allocator's largest carriers, which have these patterns.
 * @param {Page} page
 * @param {{allocator: string, patterns: [string, string]}} facts
 */
async function tiles(page, { allocator, patterns: [first, second] }) {
  await go(page, "#/carriers");
  const map = page.getByRole("group", { name: ` of ${allocator},` });
  const readout = map.locator("+ [role=status]");
  await map.focus();
  assert.match(await textOf(readout), new RegExp(first));
  await map.press("ArrowRight");
  assert.match(await textOf(readout), new RegExp(second));
  await map.blur();
  assert.equal(await textOf(readout), "");
  if (!canTouch(page)) return;
  await map.locator(".tile").nth(1).tap();
  assert.match(await textOf(readout), new RegExp(second));
}

/** @type {Record<string, (page: Page, facts: never) => Promise<void>>} */
export const REACH_CHECKS = { narrow, peaks, samples, tiles };
