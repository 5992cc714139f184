// A recording: its story, and the sizes over time.
import { amended, parameter } from "../address";
import type { Excerpt, NodeData, ProcessTrack, RecordingData, Track } from "../data";
import { type Content, el } from "../dom";
import { atom, count, date, duration, functionName, largest, place, plural, size } from "../format";
import { namedTableAddress, processAddress, withPidLinks } from "../links";
import {
  choices,
  code,
  columns,
  figures,
  heading,
  type Hue,
  link,
  masthead,
  note,
  pile,
  pruned,
  quiet,
  section,
  warnings,
} from "../parts/blocks";
import { chart, type ChartPlan } from "../parts/chart";
import { findingCards, gradesTitle } from "../parts/findings";
import { bars, type Column, list, minor, numbers, sizes, texts } from "../parts/list";

const MOST_MARKS = 12;
const LEAST_DRAWN = 0.01; // of the largest; a smaller line would lie on the axis
const DAY_MS = 86_400_000;

function clock(ms: number): string {
  return date(ms / 1000).slice(11, 19);
}

/** A time with no more of it than tells the moments of this recording apart. */
function timeWriter(spanMs: number): ChartPlan["writeTime"] {
  return (seconds, isTick) => {
    const tenths = `.${Math.floor((Math.round(seconds * 1000) % 1000) / 100)}`;
    const day = spanMs > DAY_MS ? date(seconds).slice(5, 11) : "";
    return day + clock(seconds * 1000) + (isTick && tenths === ".0" ? "" : tenths);
  };
}

type Span = [fromMs: number, toMs: number];

function wholeSpan(data: RecordingData): Span {
  const [first = 0, last = 0] = [data.rss_times[0], data.rss_times.at(-1)];
  return [
    first,
    Math.max(
      last,
      first + 1000,
      largest(data.events.rows, (event) => event.time_ms),
    ),
  ];
}

/** The story's rise with some time around it, if it would be lost in the whole. */
function riseSpan(data: RecordingData): Span | undefined {
  const { onset, peak } = data.story;
  if (!onset || !peak) return undefined;
  const [first, last] = wholeSpan(data);
  const margin = Math.max(peak.time_ms - onset.time_ms, 5000);
  return margin * 10 < last - first
    ? [Math.max(onset.time_ms - margin, first), Math.min(peak.time_ms + margin, last)]
    : undefined;
}

function spanChoices(data: RecordingData): Content {
  const isWhole = parameter("span") === "all";
  const options = [
    { text: "The rise", href: amended({ span: null }), isChosen: !isWhole },
    { text: "All", href: amended({ span: "all" }), isChosen: isWhole },
  ];
  return riseSpan(data) && choices("Span of time", options);
}

function plot(data: RecordingData, label: string, times: number[], series: ChartPlan["series"]): HTMLElement {
  const [first, last] = (parameter("span") === "all" ? undefined : riseSpan(data)) ?? wholeSpan(data);
  const events = data.events.rows
    .filter(({ kind }) => kind === "trigger" || kind === "end")
    .slice(-MOST_MARKS);
  return chart({
    label,
    times: times.map((ms) => ms / 1000),
    span: [first / 1000, last / 1000],
    writeTime: timeWriter(last - first),
    series,
    marks: events.map((event) => ({ time: event.time_ms / 1000, text: event.kind })),
  });
}

function trackChart<Row extends Track>(
  data: RecordingData,
  label: string,
  tracks: Excerpt<Row>,
  name: (row: Row) => string,
): Content {
  const leastBytes = largest(tracks.rows, (row) => row.peak_bytes) * LEAST_DRAWN;
  const series = tracks.rows.flatMap((row) =>
    row.values && row.peak_bytes >= leastBytes ? { name: name(row), values: row.values } : [],
  );
  return series.length > 0 && plot(data, label, data.sample_times, series);
}

function trackColumns<Row extends Track>(hue: Hue): Column<Row>[] {
  return [
    bars("Peak", (row) => row.peak_bytes, hue),
    minor(
      numbers(
        "At",
        (row) => row.peak_ms,
        (ms) => clock(ms ?? 0),
      ),
    ),
    minor(sizes("First seen with", (row) => row.first_bytes)),
  ];
}

function processes(data: RecordingData, node: NodeData | undefined): HTMLElement {
  const name = (row: ProcessTrack) => (row.name === null ? row.pid : `${atom(row.name)} ${row.pid}`);
  const isSaved = (row: ProcessTrack) => node?.processes.some(({ pid }) => pid === row.pid);
  const stack = (row: ProcessTrack) =>
    row.stack.slice(0, 3).map((frame) => el("div", "", code(functionName(frame)), " ", quiet(place(frame))));
  return section(
    "Heaps of processes",
    trackChart(data, "The largest processes over time", data.processes, name),
    list({ name: "recorded processes", ...data.processes, firstRows: 6, isSearchable: false }, [
      texts("Process", name, (row) => (isSaved(row) ? link(processAddress(row.pid), name(row)) : name(row))),
      ...trackColumns<ProcessTrack>("heap"),
      minor(numbers("Most messages", (row) => row.message_count)),
      texts("Stack at its peak", (row) => row.stack.map(functionName).join(" "), stack),
    ]),
    note("Only the largest and the growing are recorded, so a line has gaps where its process was neither."),
  );
}

function tables(data: RecordingData, node: NodeData | undefined): HTMLElement {
  const name = (row: Track) => atom(row.name);
  const show = (row: Track) =>
    row.name !== null && node?.tables.length ? link(namedTableAddress(node, row.name), name(row)) : name(row);
  return section(
    "Tables",
    trackChart(data, "The largest tables over time", data.tables, name),
    list({ name: "recorded tables", ...data.tables, firstRows: 4, isSearchable: false }, [
      texts("Table", name, show),
      ...trackColumns("ets"),
    ]),
  );
}

function allocators(data: RecordingData): HTMLElement {
  const name = (row: Track) => row.name ?? "?";
  return section(
    "Carriers by allocator",
    trackChart(data, "Allocators over time", data.allocators, name),
    list({ name: "recorded allocators", ...data.allocators, firstRows: 4, isSearchable: false }, [
      texts("Allocator", name),
      ...trackColumns("vm"),
    ]),
  );
}

export function timeline(data: RecordingData, snapshot: NodeData | undefined): Content {
  // In another run of the node, the same pids are other processes.
  const node = snapshot?.source.os_pid === data.source.os_pid ? snapshot : undefined;
  const linked = node ? withPidLinks : (text: string) => text;
  const [first = 0, last = 0] = [data.rss_times[0], data.rss_times.at(-1)];
  const events = list(
    { name: "events", ...data.events, kept: "the last", firstRows: 6, isSearchable: false },
    [
      numbers(
        "Time",
        (row) => row.time_ms,
        (ms) => date((ms ?? 0) / 1000).slice(5, 19),
      ),
      texts(
        "What happened",
        (row) => row.summary,
        (row) => linked(row.summary ?? ""),
      ),
    ],
  );
  const thinned = `it has ${count(data.rss_times.length)} of ${count(data.story.sample_count)} samples: those where the size changed, and others at even steps`;
  return [
    masthead(
      heading(
        gradesTitle(data.findings) ??
          (data.story.onset ? "No one process or table grew enough to be blamed" : "No problems found"),
        `Recorded from ${date(first / 1000)}`,
        data.story.run_count > 1 && `, in one of the folder's ${plural(data.story.run_count, "run")}`,
        ".",
      ),
      figures(
        ["Recorded", duration(last - first)],
        ["At first", size(data.rss_values[0] ?? null)],
        ["Peak", size(largest(data.rss_values, (bytes) => bytes) || null)],
        ["Limit", size(data.limit_bytes)],
      ),
    ),
    warnings(data.warnings),
    columns(
      pile(
        section(
          "What happened",
          el(
            "ul",
            "story",
            data.story.summary.map((line) => el("li", "", linked(line))),
          ),
        ),
        findingCards(data.findings, node),
      ),
      pile(
        section(
          "Resident size",
          spanChoices(data),
          plot(data, "Resident size over time", data.rss_times, [
            { name: "resident", values: data.rss_values },
          ]),
          note("Times are UTC. Drag to zoom, and double-click to zoom out."),
          data.story.sample_count > data.rss_times.length && pruned(thinned),
        ),
        data.events.count > 0 && section("Events", events),
      ),
    ),
    processes(data, node),
    columns(tables(data, node), allocators(data)),
  ];
}
