// A trace: flame graphs of what was allocated, what stayed, and what was there at the peak.
import { address, amended, parameter } from "../address";
import type { TraceData, TraceEvent, TraceList } from "../data";
import { type Content, el } from "../dom";
import { actorOf, itemsOf, numberOf, siteOf, STACK_GOES_ON, stackOf, textOf, whereIs } from "../events";
import { change, count, duration, plural, size, sum } from "../format";
import {
  choices,
  code,
  figures,
  heading,
  type Hue,
  legend,
  link,
  masthead,
  note,
  quiet,
  section,
  warnings,
} from "../parts/blocks";
import { chart } from "../parts/chart";
import { type Branch, icicle, parseRoute } from "../parts/icicle";
import { bars, type Column, list, numbers, sizes, texts } from "../parts/list";
import { zoomNote } from "../parts/zoom";

const LEVELS = 40;
const DEEPEST = 200;
const TYPE_HUES: Hue[] = ["binary", "heap", "ets", "native"];

const GRAPHS = [
  { key: "leaks", title: "Still allocated", sizeKey: "live_bytes" },
  { key: "sites", title: "Large allocations", sizeKey: "total_bytes" },
  { key: "peaks", title: "At the peak", sizeKey: "live_bytes" },
] as const;
type Graph = (typeof GRAPHS)[number];

function bytesOf(event: TraceEvent, graph: Graph): number {
  return Math.max(numberOf(event, graph.sizeKey) ?? 0, 0);
}

/** A frame gets the colour of what is allocated under it, if that is all of one type. */
function flames(events: TraceList, graph: Graph, isInverted: boolean): Branch {
  const root: Branch = { name: graph.title.toLowerCase(), bytes: 0, hue: "vm", parts: [] };
  for (const event of events.rows) {
    const bytes = bytesOf(event, graph);
    const hue = TYPE_HUES.find((type) => type === event.type) ?? "store";
    const stack = stackOf(event);
    if (stack.length > DEEPEST) stack.splice(DEEPEST, Infinity, STACK_GOES_ON);
    let branch = root;
    root.bytes += bytes;
    for (const call of isInverted ? stack : stack.reverse()) {
      let part = branch.parts.find(({ name, aside }) => name === call.name && aside === whereIs(call));
      if (!part)
        branch.parts.push((part = { name: call.name, aside: whereIs(call), bytes: 0, hue, parts: [] }));
      part.bytes += bytes;
      if (part.hue !== hue) part.hue = "vm";
      branch.parts.sort((a, b) => b.bytes - a.bytes);
      branch = part;
    }
  }
  const missing = events.bytes - root.bytes;
  if (events.count > events.rows.length && missing > 0) {
    root.parts.push({
      name: `${plural(events.count - events.rows.length, "smaller stack")}, left out`,
      bytes: missing,
      hue: "rest",
      parts: [],
    });
    root.bytes += missing;
  }
  return root;
}

/** Sorts by the site, and lets a search find any frame. */
function stackText(event: TraceEvent): string {
  return [siteOf(event), ...stackOf(event)].map((call) => call && `${call.name} ${whereIs(call)}`).join(" ");
}

function siteColumns(events: TraceList, key: string): Column<TraceEvent>[] {
  const where = (event: TraceEvent) =>
    link(address("stack", { graph: key, n: events.rows.indexOf(event) }), code(siteOf(event)?.name ?? "?"));
  return [
    texts("Where", stackText, (event) => [where(event), " ", quiet(siteOf(event)?.place)]),
    texts("Library", (event) => textOf(event, "library")),
    texts("Type", (event) => textOf(event, "type")),
    texts("By", actorOf),
  ];
}

function stacks(events: TraceList, graph: Graph): HTMLElement {
  const of = (key: string) => (event: TraceEvent) => numberOf(event, key);
  const isSampled = graph.key !== "sites";
  const rate = (bytes: number | null) => `${change(bytes)}/s`;
  return list({ name: "stacks", ...events, firstRows: 10 }, [
    bars("Size", of(graph.sizeKey), "binary"),
    ...siteColumns(events, graph.key),
    isSampled
      ? numbers("Error", of("error_bytes"), (bytes) => `± ${size(bytes)}`)
      : sizes("Largest", of("largest_bytes")),
    graph.key === "leaks" && numbers("Growth", of("growth_bytes_per_second"), rate),
    numbers(isSampled ? "Blocks" : "Count", of(isSampled ? "block_count" : "count")),
  ]);
}

function graphs(data: TraceData): Content {
  const available = GRAPHS.filter(({ key }) => data[key].count > 0);
  const graph = available.find(({ key }) => key === parameter("graph")) ?? available[0];
  if (!graph) return note("Nothing was allocated that met the trace's conditions.");
  const isInverted = parameter("order") === "inverted";
  const root = flames(data[graph.key], graph, isInverted);
  const flame = icicle({
    root,
    focus: parseRoute(parameter("at")),
    addressOf: (route) => amended({ at: route.join(".") }),
    levels: LEVELS,
    isCompact: true,
  });
  const kinds = available.map(({ key, title }) => ({
    text: title,
    href: amended({ graph: key, at: null }),
    isChosen: key === graph.key,
  }));
  const orders = [
    { text: "Callers first", href: amended({ order: null, at: null }), isChosen: !isInverted },
    { text: "Innermost first", href: amended({ order: "inverted", at: null }), isChosen: isInverted },
  ];
  return [
    el("div", "toolbar", choices("Graph", kinds), choices("Order", orders)),
    section(
      "Flame graph",
      flame,
      legend([
        ...TYPE_HUES.map((hue): [Hue, string] => [hue, hue]),
        ["store", "other"],
        ["vm", "several types"],
      ]),
      graph.key !== "sites" && note("These sizes are estimates from a sample of the blocks."),
    ),
    section("By stack", stacks(data[graph.key], graph)),
  ];
}

function traceWarnings({ events: { end } }: TraceData): string[] {
  if (!end) return ["the trace is cut off before its summary"];
  const dropped = sum(["dropped_count", "dropped_sample_count"], (key) => numberOf(end, key) ?? 0);
  const said = itemsOf(end, "warnings").filter((warning) => typeof warning === "string");
  return dropped
    ? [`${count(dropped)} events or samples were dropped, so the sums are lower bounds`, ...said]
    : said;
}

export function trace(data: TraceData): Content {
  const { start, sampled, end } = data.events;
  const least = numberOf(start, "min_size_bytes");
  const types = itemsOf(start, "types").filter((type) => typeof type === "string");
  const scope = [
    least !== null && `allocations of ${size(least)} or more`,
    start.leaks === true && "what stays allocated",
  ];
  const estimate = (key: string, error: string) => [
    size(numberOf(sampled, key)),
    quiet(` ± ${size(numberOf(sampled, error))}`),
  ];
  const failures = list({ name: "failures", ...data.failures, kept: "the first" }, [
    numbers("Asked for", (event) => (typeof event.size_bytes === "number" ? event.size_bytes : null), size),
    numbers("After", (event) => numberOf(event, "time_ms"), duration),
    ...siteColumns(data.failures, "failures"),
  ]);
  const { step_ms, bytes } = data.steps;
  const overTime = chart({
    label: "Bytes in large allocations, over time",
    times: [...bytes, 0].map((_, step) => (step * step_ms) / 1000),
    writeTime: (seconds) => `${Number(seconds.toFixed(2))} s`,
    series: [{ name: `Allocated in ${duration(step_ms)}`, values: [...bytes, 0] }],
    isBars: true,
  });
  return [
    masthead(
      heading(
        "Trace",
        `Of ${scope.filter(Boolean).join(", and ")}`,
        types.length > 0 && `: ${types.join(", ")}`,
        ".",
      ),
      figures(
        ["Duration", duration(numberOf(end, "time_ms"))],
        least !== null && [plural(data.allocation_count, "large allocation"), size(data.sites.bytes)],
        sampled !== undefined && ["Still allocated", estimate("live_bytes", "error_bytes")],
        sampled !== undefined && ["Peak", estimate("peak_bytes", "peak_error_bytes")],
      ),
    ),
    warnings(traceWarnings(data)),
    data.failures.count > 0 && section("Allocations that failed", failures),
    graphs(data),
    data.allocation_count > 0 && section("Large allocations over time", overTime, zoomNote()),
  ];
}

export function stack(data: TraceData): Content {
  const key = [...GRAPHS.map((graph) => graph.key), "failures" as const].find(
    (name) => name === parameter("graph"),
  );
  const event = key && data[key].rows[Number(parameter("n"))];
  if (!event) return heading("That stack is not in this report");
  const bytes = event.live_bytes ?? event.total_bytes ?? event.size_bytes;
  const library = textOf(event, "library");
  const frames = stackOf(event).map((call) => el("li", "", code(call.name), " ", quiet(whereIs(call))));
  return [
    heading(code(siteOf(event)?.name ?? "?"), whereIs(siteOf(event))),
    figures(
      [
        GRAPHS.find((graph) => graph.key === key)?.title ?? "Failed to allocate",
        size(typeof bytes === "number" ? bytes : null),
      ],
      ["Type", textOf(event, "block_type") ?? textOf(event, "type") ?? "?"],
      library !== null && ["Library", library],
      ["Allocator", textOf(event, "allocator") ?? "?"],
      [key === "sites" ? "The largest by" : "By", actorOf(event)],
    ),
    section("Stack, innermost first", el("ol", "frames", frames)),
  ];
}
