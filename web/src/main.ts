// Reads the data, and shows the view that the address names.
import { address, currentView, parameter, visitId } from "./address";
import type { Report } from "./data";
import { el, fill, printable } from "./dom";
import { tabsOf } from "./routes";
import { footer, header, subjectOf } from "./shell";
import { followSystemTheme } from "./theme";

/** The parameters that say what a view is about. While they stay, so do the scroll position and the focus. */
const SUBJECTS = ["pid", "n", "group"];

function start(report: Report): void {
  const tabs = tabsOf(report).map((tab) => ({
    ...tab,
    link: el("a", { href: address([...tab.views.keys()][0] ?? "") }, tab.title),
  }));
  const main = el("main", "");
  const currentTab = () => tabs.find((tab) => tab.views.has(currentView())) ?? tabs[0];
  const scrolls = new Map<number, number>();
  let shown: { subject: string; visit: number } | undefined;

  function show(): void {
    const tab = currentTab();
    if (!tab) return;
    if (!tab.views.has(currentView())) history.replaceState(null, "", tab.link.hash);
    const view = tab.views.get(currentView());
    const subject = [currentView(), ...SUBJECTS.map(parameter)].join(" ");
    const isSame = subject === shown?.subject;
    if (shown) scrolls.set(shown.visit, scrollY);
    const scrolled = scrolls.get(visitId()) ?? (isSame ? scrollY : 0);
    for (const { link } of tabs) link.ariaCurrent = link === tab.link ? "page" : null;
    fill(main, view?.());
    document.title = printable(
      `${main.querySelector("h1")?.textContent ?? ""} · ${subjectOf(report)} · beamheap`,
    );
    scrollTo(0, scrolled);
    // What had the focus is gone, and a keyboard would have to begin again at the top.
    const graph = isSame ? main.querySelector<HTMLElement>(".cell") : null;
    if (shown) (graph ?? main.querySelector("h1"))?.focus({ preventScroll: !graph });
    shown = { subject, visit: visitId() };
  }

  // The browser would scroll before the view that it comes back to is there.
  history.scrollRestoration = "manual";
  addEventListener("hashchange", show);
  addEventListener("keydown", (event) => {
    if (event.target instanceof HTMLInputElement || event.metaKey || (event.ctrlKey && !event.altKey)) return;
    const step = { "[": tabs.length - 1, "]": 1 }[event.key];
    const search = event.key === "/" ? main.querySelector("input") : null;
    if (step) tabs[(tabs.findIndex((tab) => tab === currentTab()) + step) % tabs.length]?.link.click();
    if (search) event.preventDefault();
    search?.focus();
  });
  const links = tabs.map((tab) => tab.link);
  fill(document.body, header(report, links), main, footer(report));
  show();
}

function readReport(): Report | undefined {
  try {
    return JSON.parse(document.getElementById("data")?.textContent ?? "") as Report;
  } catch {
    return undefined;
  }
}

followSystemTheme();
const report = readReport();
if (report) start(report);
else
  fill(
    document.body,
    el("p", "fallback", "This beamheap report is cut off or damaged. Ask for the file again."),
  );
