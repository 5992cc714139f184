// Which views a report has.
import { isWhole, type RecordingData, type Report } from "./data";
import type { Content } from "./dom";
import { currentTelling } from "./incidents";
import { nodeOrigin, type Origin, traceOrigin } from "./origin";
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
  /** Of the view that the address names. */
  origin: () => Origin;
  /** By their names in an address. The first is the one that the tab opens. */
  views: Map<string, () => Content>;
}

function tab<Data>(
  title: string,
  data: Data | undefined,
  origin: (data: Data) => Origin,
  views: Record<string, (data: Data) => Content>,
  cautions: string[] = [],
): Tab[] {
  if (!data) return [];
  const entries = Object.entries(views).map(
    ([name, view]) => [name, () => [warnings(cautions), view(data)]] as const,
  );
  return [{ title, origin: () => origin(data), views: new Map(entries) }];
}

function recordingOrigin(recording: RecordingData): Origin {
  return { source: currentTelling(recording).near.source, argument: recording.argument };
}

export function tabsOf(report: Report): Tab[] {
  const { node, recording, growth: changes } = report;
  const whole = node && isWhole(node) ? node : undefined;
  const verdict = node && recording?.story.snapshots.includes(node.argument) ? "Snapshot" : "Verdict";
  const gaps = node?.source.complete
    ? []
    : [`part of the node is unread, so lists and sums may fall short; ${verdict} says why`];
  return [
    tab("Timeline", recording, recordingOrigin, { timeline: (data) => timeline(data, node) }),
    changes ? tab("Growth", node, nodeOrigin, { growth: (data) => growth(changes, data) }) : [],
    tab(verdict, node, nodeOrigin, { verdict: overview }),
    tab("Retained", node, nodeOrigin, { retained }, gaps),
    tab("Processes", node, nodeOrigin, { processes, groups, process }, gaps),
    tab("Tables", whole, nodeOrigin, { tables, table }, gaps),
    tab("Binaries", whole, nodeOrigin, { binaries, binary }, gaps),
    tab("Carriers", whole, nodeOrigin, { carriers }, gaps),
    tab("Stores", whole, nodeOrigin, { stores }, gaps),
    tab("Trace", report.trace, traceOrigin, { trace, stack }),
  ].flat();
}
