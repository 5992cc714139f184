// A recording: one incident's story, the way to the others, and the sizes over time.
import { amended, parameter } from "../address";
import type { NodeData, Quantity, RecordingData, Timeline } from "../data";
import { type Content, el } from "../dom";
import { capital, count, date, duration, largest, moment, plural, size } from "../format";
import { currentTelling, nodeOf, type Telling } from "../incidents";
import { withPidLinks } from "../links";
import {
  choices,
  columns,
  figures,
  heading,
  masthead,
  note,
  pile,
  pruned,
  section,
  warnings,
} from "../parts/blocks";
import { chart, type ChartPlan } from "../parts/chart";
import { findingCards, gradesTitle } from "../parts/findings";
import { incidentChooser, repeats, reportCommand } from "../parts/incidents";
import { list, numbers, texts } from "../parts/list";
import { type Plotter, tracks } from "../parts/tracks";
import { zoomNote } from "../parts/zoom";

const MOST_MARKS = 12;
const DAY_MS = 86_400_000;

/** A time with no more of it than tells the moments of this recording apart. */
function timeWriter(spanMs: number): ChartPlan["writeTime"] {
  return (seconds, isTick) => {
    const tenths = `.${Math.floor((Math.round(seconds * 1000) % 1000) / 100)}`;
    const day = spanMs > DAY_MS ? date(seconds).slice(5, 11) : "";
    return day + date(seconds).slice(11, 19) + (isTick && tenths === ".0" ? "" : tenths);
  };
}

type Span = [fromMs: number, toMs: number];

function wholeSpan(data: Timeline): Span {
  const [first = 0, last = 0] = [data.rss_times[0], data.rss_times.at(-1)];
  const lastEvent = largest(data.events.rows, (event) => event.time_ms);
  return [first, Math.max(last, first + 1000, lastEvent)];
}

/** The rise and the death that it led to, with some time around them. */
function incidentSpan({ near, row }: Telling): Span {
  const [first, last] = wholeSpan(near);
  const { onset, peak } = near.story;
  if (!onset || !peak) return [first, last];
  const end = Math.max(peak.time_ms, row?.death && row.count === 1 ? row.end_ms : 0);
  const margin = Math.max(end - onset.time_ms, 5000);
  return [Math.max(onset.time_ms - margin, first), Math.min(end + margin, last)];
}

function spanChoices(telling: Telling, isWide: boolean): Content {
  const [[from, to], [first, last]] = [incidentSpan(telling), wholeSpan(telling.run ?? telling.near)];
  const wider = telling.run ? "The whole run" : "Around it";
  const options = [
    { text: "The incident", href: amended({ span: null, zoom: null }), isChosen: !isWide },
    { text: wider, href: amended({ span: "all", zoom: null }), isChosen: isWide },
  ];
  return (from > first || to < last) && choices("Span of time", options);
}

function plotter(data: Timeline, [first, last]: Span, times: number[]): Plotter {
  const marks = data.events.rows
    .filter(({ kind }) => kind === "trigger" || kind === "end")
    .slice(-MOST_MARKS)
    .map((event) => ({ time: event.time_ms / 1000, text: event.kind }));
  const isInView = (values: Quantity[]) =>
    times.some((ms, at) => ms >= first && ms <= last && values[at] !== null);
  return (plan) =>
    chart({
      ...plan,
      series: plan.series.filter(({ values }, index) => index === 0 || isInView(values)),
      times: times.map((ms) => ms / 1000),
      span: [first / 1000, last / 1000],
      writeTime: timeWriter(last - first),
      marks,
    });
}

function residentSize(data: Timeline, span: Span, spans: Content): HTMLElement {
  const series = [{ name: "resident", values: data.rss_values }];
  const thinned = `it has ${count(data.rss_times.length)} of ${count(data.sample_count)} samples: those where the size changed, and others at even steps`;
  return section(
    "Resident size",
    spans,
    plotter(data, span, data.rss_times)({ label: "Resident size over time", series }),
    zoomNote("Times are UTC. "),
    data.sample_count > data.rss_times.length && pruned(thinned),
  );
}

function events({ events: { rows, count: total } }: Timeline, node: NodeData | undefined): Content {
  const plan = { name: "events", rows: [...rows].reverse(), count: total, kept: "the last" };
  const table = list({ ...plan, firstRows: 6, isSearchable: false }, [
    numbers("Time", (row) => row.time_ms, moment),
    texts(
      "What happened",
      (row) => row.summary,
      (row) => withPidLinks(node, row.summary ?? ""),
    ),
  ]);
  return total > 0 && section("Events, the latest first", table);
}

/** A story of a death begins with it, and that line is then the headline. */
function headline({ id, row, near }: Telling): [title: string, story: string[]] {
  const [first = "", ...rest] = near.story.summary;
  if (row?.death) return [first.replace(/\.$/, ""), rest];
  const calm = id === null ? "No problems found" : `Incident ${id}`;
  return [row ? capital(row.summary) : (gradesTitle(near.findings) ?? calm), near.story.summary];
}

function head(title: string, { row, near, run }: Telling): HTMLElement {
  const { first, last, onset, peak, run_count: runCount } = near.story;
  const verdict = gradesTitle(near.findings) ?? (onset && "No one process or table grew enough to be blamed");
  const peakBytes = peak?.rss_bytes ?? (largest((run ?? near).rss_values, (bytes) => bytes) || null);
  return masthead(
    heading(
      title,
      row && verdict && `${verdict}. `,
      `Recorded from ${date(first.time_ms / 1000)}`,
      runCount > 1 && `, in one of the folder's ${plural(runCount, "run")}`,
      ".",
    ),
    figures(
      ["Recorded", duration(last.time_ms - first.time_ms)],
      [onset ? "Before" : "At first", size((onset ?? first).rss_bytes)],
      ["Peak", size(peakBytes)],
      ["Limit", size(near.limit_bytes)],
    ),
  );
}

export function timeline(recording: RecordingData, snapshot: NodeData | undefined): Content {
  const telling = currentTelling(recording);
  const { id, near, run } = telling;
  const node = nodeOf(telling, snapshot);
  const isWide = parameter("span") === "all";
  const data = isWide ? (run ?? near) : near;
  const span = isWide ? wholeSpan(data) : incidentSpan(telling);
  const [title, story] = headline(telling);
  const lines = story.map((line) => el("li", "", withPidLinks(node, line)));
  return [
    head(title, telling),
    warnings(recording.warnings),
    incidentChooser(recording, telling),
    columns(
      pile(
        section(
          "What happened",
          el("ul", "story", lines),
          !run &&
            id !== null &&
            near.story.snapshots.length > 0 &&
            note("Its snapshots are not in this file. To explore them: ", reportCommand(recording, id)),
        ),
        findingCards(near.findings, node),
      ),
      pile(
        residentSize(data, span, spanChoices(telling, isWide)),
        repeats(recording, telling),
        events(data, node),
      ),
    ),
    tracks(data, node, plotter(data, span, data.sample_times)),
  ];
}
