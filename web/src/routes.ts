// Which views a report has.
import { isWhole, type Report } from "./data";
import type { Content } from "./dom";
import { warnings } from "./parts/blocks";
import { binaries, binary } from "./views/binaries";
import { carriers } from "./views/carriers";
import { growth } from "./views/growth";
import { overview } from "./views/overview";
import { process } from "./views/process";
import { groups, processes } from "./views/processes";
import { retained } from "./views/retained";
import { stores } from "./views/stores";
import { table } from "./views/table";
import { tables } from "./views/tables";
import { timeline } from "./views/timeline";
import { stack, trace } from "./views/trace";

export interface Tab {
  title: string;
  /** By their names in an address. The first is the one that the tab opens. */
  views: Map<string, () => Content>;
}

function tab<Data>(
  title: string,
  data: Data | undefined,
  views: Record<string, (data: Data) => Content>,
  cautions: string[] = [],
): Tab[] {
  if (!data) return [];
  const entries = Object.entries(views).map(
    ([name, view]) => [name, () => [warnings(cautions), view(data)]] as const,
  );
  return [{ title, views: new Map(entries) }];
}

export function tabsOf(report: Report): Tab[] {
  const { node } = report;
  const whole = node && isWhole(node) ? node : undefined;
  const verdict = report.recording ? "Snapshot" : "Verdict";
  const gaps = node?.source.complete
    ? []
    : [`part of the node is unread, so lists and sums may fall short; ${verdict} says why`];
  return [
    tab("Timeline", report.recording, { timeline: (data) => timeline(data, node) }),
    tab("Growth", report.growth, { growth: (data) => growth(data, node) }),
    tab(verdict, node, { verdict: overview }),
    tab("Retained", node, { retained }, gaps),
    tab("Processes", node, { processes, groups, process }, gaps),
    tab("Tables", whole, { tables, table }, gaps),
    tab("Binaries", whole, { binaries, binary }, gaps),
    tab("Carriers", whole, { carriers }, gaps),
    tab("Stores", whole, { stores }, gaps),
    tab("Trace", report.trace, { trace, stack }),
  ].flat();
}
