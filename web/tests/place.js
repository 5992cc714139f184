// Checks that the page keeps its reader's place.
import assert from "node:assert/strict";
import { follow, go } from "./browser.js";

/** @typedef {import("playwright-core").Page} Page */

/**
 * The back button returns to a list as it was left: unfolded as far, and scrolled as far.
 * @param {Page} page
 * @param {string} address
 */
async function returning(page, address) {
  const rows = page.locator("tbody tr");
  await go(page, address);
  const first = await rows.count();
  await page.getByRole("button", { name: "Show more" }).click();
  const unfolded = await rows.count();
  assert(unfolded > first);
  const last = rows.last().locator("a").first();
  await last.scrollIntoViewIfNeeded();
  const scrolled = await page.evaluate(() => scrollY);
  assert(scrolled > 0);
  await follow(page, () => last.click());
  assert.equal(await page.evaluate(() => scrollY), 0);
  await follow(page, () => page.goBack());
  assert.deepEqual([await rows.count(), await page.evaluate(() => scrollY)], [unfolded, scrolled]);
}

/** @param {Page} page */
function placeOf(page) {
  return page.evaluate(() => ({
    scrolled: scrollY,
    focused: [...document.querySelectorAll("*")].findIndex((element) => element === document.activeElement),
    background: getComputedStyle(document.body).backgroundColor,
  }));
}

/**
 * The times of the first and the last sample that the last chart has in view.
 * @param {Page} page
 */
async function lastChartSpan(page) {
  const chart = page.locator(".chart").last();
  const times = [];
  for (const key of ["Home", "End"]) {
    await chart.press(key);
    times.push(await chart.locator(".u-value").first().innerText());
  }
  return times;
}

/**
 * In the timeline at `address`: drags over the first chart, switches the theme, and goes to the last link named `link`.
 * All of that is as it was after a reload, and after following the link and going back, where Tab goes on from it.
 * @param {Page} page
 * @param {{address: string, link: string}} facts
 */
async function place(page, { address, link }) {
  await go(page, address);
  const [whole, { background }] = [await lastChartSpan(page), await placeOf(page)];
  const plot = page.locator(".u-over").first();
  await plot.scrollIntoViewIfNeeded();
  const box = await plot.boundingBox();
  assert(box);
  await page.mouse.move(box.x + box.width * 0.3, box.y + 50);
  await page.mouse.down();
  await page.mouse.move(box.x + box.width * 0.7, box.y + 50, { steps: 3 });
  await page.mouse.up();
  await page.mouse.move(0, 0);
  const zoomed = await lastChartSpan(page);
  assert.notDeepEqual(zoomed, whole);
  await page.getByRole("button", { name: "Switch between light and dark" }).press("Enter");

  const target = page.getByRole("link", { name: link }).last();
  await target.focus();
  await page.keyboard.press("Tab");
  const next = (await placeOf(page)).focused;
  await target.focus();
  // Giving the link its focus back would not scroll to just here.
  await page.evaluate(() => {
    scrollBy(0, -37);
  });
  const left = await placeOf(page);
  assert(left.scrolled > 0 && left.background !== background && left.focused !== next);

  await page.reload();
  await page.locator(".chart canvas").last().waitFor();
  assert.deepEqual(await placeOf(page), left, "after a reload");
  await follow(page, () => page.keyboard.press("Enter"));
  assert.equal((await placeOf(page)).scrolled, 0);
  await follow(page, () => page.evaluate("history.back()"));
  assert.deepEqual(await placeOf(page), left, "after going back");
  await page.keyboard.press("Tab");
  assert.equal((await placeOf(page)).focused, next);
  assert.deepEqual(await lastChartSpan(page), zoomed);
  await page.getByRole("button", { name: "Zoom out" }).click();
  assert.deepEqual(await lastChartSpan(page), whole);
}

/** @type {Record<string, (page: Page, facts: never) => Promise<void>>} */
export const PLACE_CHECKS = { returning, place };
