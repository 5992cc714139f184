// Which views a report has.
import { isWhole, type Report } from "./data";
import type { Content } from "./dom";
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
): Tab[] {
  if (!data) return [];
  return [{ title, views: new Map(Object.entries(views).map(([name, view]) => [name, () => view(data)])) }];
}

export function tabsOf(report: Report): Tab[] {
  const { node } = report;
  const whole = node && isWhole(node) ? node : undefined;
  return [
    tab("Timeline", report.recording, { timeline: (data) => timeline(data, node) }),
    tab("Growth", report.growth, { growth: (data) => growth(data, node) }),
    tab(report.recording ? "Snapshot" : "Verdict", node, { verdict: overview }),
    tab("Retained", node, { retained }),
    tab("Processes", node, { processes, groups, process }),
    tab("Tables", whole, { tables, table }),
    tab("Binaries", whole, { binaries, binary }),
    tab("Carriers", whole, { carriers }),
    tab("Stores", whole, { stores }),
    tab("Trace", report.trace, { trace, stack }),
  ].flat();
}
