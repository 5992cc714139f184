// The processes, tables and allocators of a recording: a chart and a list of each.
import type { NodeData, ProcessTrack, Timeline, Track } from "../data";
import { type Content, el } from "../dom";
import { atom, count, functionName, largest, moment, place } from "../format";
import { processLink, tableLink } from "../links";
import { code, columns, type Hue, note, quiet, section } from "./blocks";
import type { ChartPlan } from "./chart";
import { bars, type Column, list, numbers, sizes, texts } from "./list";

const LEAST_DRAWN = 0.01; // of the largest; a smaller line would lie on the axis
const LEAST_BACKLOG = 100; // messages

/** Draws series that have a value for each of the timeline's `sample_times`. */
export type Plotter = (plan: Pick<ChartPlan, "label" | "series" | "writeValue">) => HTMLElement;

/** Whatever grew in the incident is drawn, however small it is. */
function sizeChart<Row extends Track>(
  plot: Plotter,
  label: string,
  rows: Row[],
  name: (row: Row) => string,
): Content {
  const leastBytes = largest(rows, (row) => row.peak_bytes) * LEAST_DRAWN;
  const series = rows.flatMap((row) =>
    row.values && (row.has_grown || row.peak_bytes >= leastBytes)
      ? { name: name(row), values: row.values }
      : [],
  );
  return series.length > 0 && plot({ label, series });
}

function peakColumn<Row extends Track>(hue: Hue): Column<Row> {
  return bars("Peak", (row) => row.peak_bytes, hue);
}

function timeColumns<Row extends Track>(): Column<Row>[] {
  return [numbers("At", (row) => row.peak_ms, moment), sizes("First seen with", (row) => row.first_bytes)];
}

function processName(row: ProcessTrack): string {
  return row.name === null ? row.pid : `${atom(row.name)} ${row.pid}`;
}

function processes(data: Timeline, node: NodeData | undefined, plot: Plotter): HTMLElement {
  const stack = (row: ProcessTrack) =>
    row.stack.slice(0, 3).map((frame) => el("div", "", code(functionName(frame)), " ", quiet(place(frame))));
  return section(
    "Processes",
    sizeChart(plot, "The largest processes over time", data.processes.rows, processName),
    list({ name: "recorded processes", ...data.processes, firstRows: 6, isSearchable: false }, [
      texts("Process", processName, (row) => processLink(node, row.pid, processName(row))),
      peakColumn("heap"),
      sizes("Its heap", (row) => row.heap_bytes),
      sizes("Its binaries", (row) => row.binary_bytes),
      numbers("Most messages", (row) => row.message_count),
      ...timeColumns<ProcessTrack>(),
      texts("Stack at its peak", (row) => row.stack.map(functionName).join(" "), stack),
    ]),
    note(
      "A size is the heap, the binaries that the process refers to, shared or not, and the least that its messages ",
      "can take. Only the largest and the growing are recorded, so a line has gaps where its process was neither.",
    ),
  );
}

/** The samples count messages and cannot weigh them, so the sizes may hide a backlog. */
function mailboxes(data: Timeline, plot: Plotter): Content {
  const series = data.processes.rows.flatMap((row) =>
    row.message_counts && (row.message_count ?? 0) >= LEAST_BACKLOG
      ? { name: processName(row), values: row.message_counts }
      : [],
  );
  return (
    series.length > 0 &&
    section(
      "Their waiting messages",
      plot({ label: "Waiting messages over time", series, writeValue: count }),
    )
  );
}

function tables(data: Timeline, node: NodeData | undefined, plot: Plotter): HTMLElement {
  const name = (row: Track) => atom(row.name);
  return section(
    "Tables",
    sizeChart(plot, "The largest tables over time", data.tables.rows, name),
    list({ name: "recorded tables", ...data.tables, firstRows: 4, isSearchable: false }, [
      texts("Table", name, (row) => tableLink(node, row.name, name(row))),
      peakColumn("ets"),
      ...timeColumns(),
    ]),
  );
}

function allocators(data: Timeline, plot: Plotter): HTMLElement {
  const name = (row: Track) => row.name ?? "?";
  return section(
    "Carriers by allocator",
    sizeChart(plot, "Allocators over time", data.allocators.rows, name),
    list({ name: "recorded allocators", ...data.allocators, firstRows: 4, isSearchable: false }, [
      texts("Allocator", name),
      peakColumn("vm"),
      ...timeColumns(),
    ]),
  );
}

export function tracks(data: Timeline, node: NodeData | undefined, plot: Plotter): Content {
  return [
    processes(data, node, plot),
    mailboxes(data, plot),
    columns(tables(data, node, plot), allocators(data, plot)),
  ];
}
