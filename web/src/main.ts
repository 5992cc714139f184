// Reads the data, and shows the view that the address names.
import { address, currentView, parameter } from "./address";
import type { Report } from "./data";
import { el, fill, printable } from "./dom";
import { subjectOf } from "./origin";
import { drawCharts } from "./parts/chart";
import { enterPlace, leavePlace, restoreFocus, trackPlace } from "./place";
import { tabsOf } from "./routes";
import { footer, header, originLine } from "./shell";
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
  const origin = el("span", "origin");
  let shownSubject: string | undefined;

  async function show(): Promise<void> {
    const tab = currentTab();
    if (!tab) return;
    if (!tab.views.has(currentView())) history.replaceState(null, "", tab.link.hash);
    const subject = [currentView(), ...SUBJECTS.map(parameter)].join(" ");
    const [isFirst, isSame] = [shownSubject === undefined, subject === shownSubject];
    const scrolled = isSame ? scrollY : 0;
    const choiceLabel = isSame && document.activeElement?.closest("main nav")?.getAttribute("aria-label");
    leavePlace();
    const known = enterPlace();
    shownSubject = subject;
    for (const { link } of tabs) link.setAttribute("aria-current", link === tab.link ? "page" : "false");
    fill(origin, originLine(tab.origin()));
    fill(main, tab.views.get(currentView())?.());
    const heading = main.querySelector("h1");
    document.title = printable(`${heading?.textContent ?? ""} · ${subjectOf(tab.origin())} · beamheap`);
    await drawCharts(main);
    const isRestored = known !== undefined && restoreFocus(known);
    scrollTo(0, known?.scrolled ?? scrolled);
    if (isFirst || isRestored) return;
    // What had the focus is gone, and a keyboard would have to begin again at the top.
    const choice = choiceLabel
      ? main.querySelector<HTMLElement>(`[aria-label="${choiceLabel}"] [aria-current]`)
      : null;
    const graph = isSame && !known && !choice && main.querySelector<HTMLElement>(".cell");
    if (graph) graph.focus();
    else (choice ?? heading)?.focus({ preventScroll: true });
  }

  trackPlace();
  addEventListener("hashchange", () => void show());
  addEventListener("keydown", (event) => {
    if (event.target instanceof HTMLInputElement || event.metaKey || (event.ctrlKey && !event.altKey)) return;
    const step = { "[": tabs.length - 1, "]": 1 }[event.key];
    const search = event.key === "/" ? main.querySelector("input") : null;
    if (step) tabs[(tabs.findIndex((tab) => tab === currentTab()) + step) % tabs.length]?.link.click();
    if (search) event.preventDefault();
    search?.focus();
  });
  const links = tabs.map((tab) => tab.link);
  fill(document.body, header(report, origin, links), main, footer(report));
  void show();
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
