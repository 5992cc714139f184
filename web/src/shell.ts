// What surrounds every view: which node this is, the tabs, the theme and the keys.
import type { Report } from "./data";
import { type Content, el } from "./dom";
import { factsOf, type Origin, subjectOf } from "./origin";
import { toggleTheme } from "./theme";

const PRIVACY = { exposed: "Contains data", hidden: "Data hidden", redacted: "Redacted" };

export function originLine(origin: Origin): Content {
  return [el("strong", "", subjectOf(origin)), el("span", "quiet facts", factsOf(origin).join(" · "))];
}

/** `origin` is where each view puts its `originLine`. */
export function header(report: Report, origin: HTMLElement, tabs: HTMLElement[]): HTMLElement {
  const theme = el("button", {
    type: "button",
    class: "theme",
    title: "Light or dark",
    "aria-label": "Switch between light and dark",
  });
  theme.onclick = toggleTheme;
  return el(
    "header",
    "",
    el(
      "div",
      "identity",
      el("span", "brand", "beamheap"),
      origin,
      el("span", `privacy ${report.privacy}`, PRIVACY[report.privacy]),
      theme,
    ),
    el("nav", { class: "tabs", "aria-label": "Views" }, tabs),
  );
}

export function footer(report: Report): HTMLElement {
  const key = (name: string) => el("kbd", "", name);
  return el(
    "footer",
    "quiet",
    el("span", "", `Made by beamheap ${report.version}. A figure that the source cannot give is shown as ?.`),
    el(
      "span",
      "keys",
      key("["),
      " ",
      key("]"),
      " views · ",
      key("/"),
      " search · in a graph, arrows, ",
      key("Enter"),
      " and ",
      key("Esc"),
    ),
  );
}
