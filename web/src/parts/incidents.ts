// The chooser of a recording's incidents, and the repeats of one.
import { address } from "../address";
import type { Incident, RecordingData } from "../data";
import { type Content, el } from "../dom";
import { capital, count, moment, plural, shellWord } from "../format";
import { rowId, type Telling } from "../incidents";
import { command, note, pruned, quiet, section } from "./blocks";
import { list, numbers, sizes, texts } from "./list";

export function reportCommand(recording: RecordingData, id: string): HTMLElement {
  return command(`beamheap report ${shellWord(recording.argument)} --incident ${id} -o incident.html`);
}

function choice(recording: RecordingData, row: Incident, shownId: string | null): HTMLElement {
  const id = rowId(recording.incident) === row.id ? recording.incident : row.id;
  const hasView = id !== null && Object.hasOwn(recording.views, id);
  const facts = [
    moment(row.death ? row.end_ms : row.time_ms),
    recording.story.run_count > 1 && `run ${row.run}`,
    row.snapshot_count ? plural(row.snapshot_count, "snapshot") : "no snapshot",
  ];
  const content = [
    el("span", "badge", `${row.id} ${row.kind}`),
    el("span", "what", capital(row.summary), !hasView && [" ", command(row.command)]),
    quiet(facts.filter(Boolean).join(" · ")),
  ];
  const attributes = {
    href: address("timeline", { incident: id === recording.incident ? null : id }),
    "aria-current": rowId(shownId) === row.id ? "true" : "",
  };
  return el(
    "li",
    row.death ? "problem" : "",
    hasView ? el("a", attributes, content) : el("div", "", content),
  );
}

/** Those that the file only lists are folded away, with the command that tells of each. */
export function incidentChooser(recording: RecordingData, { id }: Telling): Content {
  const { incidents, incident_count: total } = recording;
  const told = new Set(Object.keys(recording.views).map(rowId));
  const [main, rest] = [true, false].map((isTold) =>
    incidents.filter((row) => told.has(row.id) === isTold).map((row) => choice(recording, row, id)),
  );
  return (
    total > 1 &&
    section(
      `${plural(total, "incident")}, the worst first`,
      el("nav", { "aria-label": "Incidents" }, el("ol", "incidents", main)),
      !!rest?.length &&
        el(
          "details",
          "",
          el("summary", "", plural(rest.length, "lesser incident")),
          el("ol", "incidents", rest),
        ),
      total > incidents.length && pruned(`it lists ${count(incidents.length)} of ${count(total)} incidents`),
    )
  );
}

export function repeats(recording: RecordingData, { row }: Telling): Content {
  if (!row || row.count < 2) return null;
  const plan = { name: "repeats", rows: row.repeats, firstRows: 6, isSearchable: false };
  return section(
    `It happened ${plural(row.count, "time")}`,
    list(plan, [
      texts("Incident", (repeat) => repeat.id),
      numbers("Began", (repeat) => repeat.time_ms, moment),
      sizes("Rise", (repeat) => repeat.rise_bytes),
      numbers("Snapshots", (repeat) => repeat.snapshot_count),
      texts("Process", (repeat) => repeat.pid),
    ]),
    note(
      row.count > row.repeats.length && `These are the latest ${count(row.repeats.length)}. `,
      "For a page of any one: ",
      reportCommand(recording, row.repeats.at(-1)?.id ?? row.id),
    ),
  );
}
