// What surrounds every view: which node this is, the tabs, the theme and the keys.
import type { Report, Source } from "./data";
import { el } from "./dom";
import { numberOf, textOf } from "./events";
import { date, duration } from "./format";
import { toggleTheme } from "./theme";

const KINDS: Record<string, string> = { live: "running node", dump: "crash dump" };

function sourceOf({ node, recording, trace }: Report): Source {
  const start = trace?.events.start;
  return (
    recording?.source ??
    node?.source ?? {
      kind: "trace",
      node: textOf(start, "node"),
      os_pid: numberOf(start, "os_pid"),
      otp_release: numberOf(start, "otp_release"),
      taken_at: numberOf(start, "started_at"),
      pause_ms: 0,
      parked_ms: 0,
    }
  );
}

export function subjectOf(report: Report): string {
  const { node, os_pid } = sourceOf(report);
  const file = (report.node ?? report.trace)?.argument.split("/").pop();
  return node && node !== "nonode@nohost" ? node : os_pid ? `pid ${os_pid}` : (file ?? "");
}

export function header(report: Report, tabs: HTMLElement[]): HTMLElement {
  const { kind, otp_release, taken_at, pause_ms, parked_ms } = sourceOf(report);
  const facts = [
    otp_release && `OTP ${otp_release}`,
    `${report.node?.is_redacted && !report.recording ? "redacted " : ""}${KINDS[kind] ?? kind}`,
    report.node?.crash?.date ?? (taken_at && date(taken_at)),
    pause_ms && `paused for ${duration(pause_ms)} at most`,
    parked_ms && `dirty schedulers held for ${duration(parked_ms)} at most`,
  ];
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
      el("strong", "", subjectOf(report)),
      el("span", "quiet facts", facts.filter(Boolean).join(" · ")),
      el(
        "span",
        report.shows_data ? "privacy exposed" : "privacy",
        report.shows_data ? "Contains data" : "Data hidden",
      ),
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
      "minor",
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
