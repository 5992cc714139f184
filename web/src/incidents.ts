// Which incident of a recording the address names, and which part of the data tells of it.
import { parameter } from "./address";
import type { Incident, NodeData, RecordingData, Timeline } from "./data";

export interface Telling {
  /** Such as "2", or "2.5" for one of its repeats. Null if nothing happened. */
  id: string | null;
  row: Incident | undefined;
  /** The samples around it. */
  near: Timeline;
  /** Those of its whole run, which the file has for only one incident. */
  run: Timeline | undefined;
}

export function rowId(id: string | null): string | undefined {
  return id?.split(".")[0];
}

export function currentTelling(recording: RecordingData): Telling {
  const wanted = parameter("incident");
  const id = Object.hasOwn(recording.views, wanted) ? wanted : recording.incident;
  return {
    id,
    row: recording.incidents.find((row) => row.id === rowId(id)),
    near: recording.views[id ?? ""] ?? recording,
    run: id === recording.incident ? recording : undefined,
  };
}

/**
 * The report's node, if a pid in the incident means the same process there. In another run it does not, and in a
 * container every run may have the same pid of the system. Nor is one incident's snapshot what another's held.
 */
export function nodeOf(telling: Telling, node: NodeData | undefined): NodeData | undefined {
  const { run, row } = telling;
  if (!run || !node) return undefined;
  if (run.story.snapshots.includes(node.argument)) return node;
  const { os_pid, node: name, taken_at: takenAt } = node.source;
  if (os_pid !== run.source.os_pid || name !== run.source.node || takenAt === null) return undefined;
  const mayRunOn = !run.has_ended && (row?.run ?? run.story.run_count) === run.story.run_count;
  const [first = 0, last = 0] = [run.rss_times[0], run.rss_times.at(-1)];
  return (takenAt + 1) * 1000 > first && (takenAt * 1000 <= last || mayRunOn) ? node : undefined;
}
