// What grew between two sources. Its links lead into the newer one.
import type { Change, GrowthData, Held, NodeData, Quantity } from "../data";
import { type Content, el } from "../dom";
import { change, count, duration, size } from "../format";
import { ownerLink, processLink, tableLink } from "../links";
import { kindOf, olderOrigin, subjectOf, timeOf } from "../origin";
import {
  code,
  columns,
  figures,
  heading,
  masthead,
  note,
  pile,
  quiet,
  section,
  warnings,
} from "../parts/blocks";
import { findingCards } from "../parts/findings";
import { bars, type Column, list, numbers, texts } from "../parts/list";

function changes<Row extends Change>(
  title: string,
  rows: Row[],
  total: number,
  subject: Column<Row>[],
): Content {
  const side = (name: string, value: (row: Row) => Quantity, absence: Change["presence"]): Column<Row> => ({
    ...numbers(name, value),
    show: (row) => (row.presence === absence ? quiet("none") : size(value(row))),
  });
  const growth = bars<Row>("Change", (row) => row.growth_bytes, "native", change);
  const table = list(
    {
      name: title.toLowerCase(),
      rows,
      count: total,
      kept: "the largest changes",
      firstRows: total > 20 ? 10 : 20,
    },
    [
      { ...growth, show: (row, all) => [row.certainty === "inferred" && "~", growth.show(row, all)] },
      side("Before", (row) => row.old_bytes, "new"),
      side("After", (row) => row.new_bytes, "gone"),
      ...subject,
    ],
  );
  return rows.length > 0 && section(title, table);
}

function ownerColumn<Row extends Held & { path?: string }>(node: NodeData | undefined): Column<Row> {
  return texts(
    "Of",
    (row) => row.owner,
    ({ owner, table, pid, path }) => ownerLink(node, { holder: owner, pid, table }, path),
  );
}

function counted<Row>(title: string, sides: (row: Row) => [Quantity, Quantity]): Column<Row> {
  return {
    ...numbers(title, (row) => sides(row)[1]),
    show: (row) => quiet(sides(row).map(count).join(" → ")),
  };
}

function ledger(data: GrowthData): Content {
  const lines = data.ledger.filter((line) => line.growth_bytes !== 0);
  lines.sort((a, b) => Math.abs(b.growth_bytes ?? 0) - Math.abs(a.growth_bytes ?? 0));
  return changes("Ledger lines", lines, lines.length, [
    texts(
      "Line",
      (row) => row.name,
      (row) => code(row.name),
    ),
  ]);
}

function lists(data: GrowthData, node: NodeData | undefined): Content {
  const { counts } = data;
  const processName = (row: GrowthData["processes"][number]) =>
    [row.name, row.pid ?? row.old_pid].filter(Boolean).join(" ");

  return [
    columns(
      changes("Processes", data.processes, counts.processes, [
        texts("Process", processName, (row) => processLink(node, row.pid, processName(row))),
      ]),
      changes("Groups", data.groups, counts.groups, [
        texts(
          "Initial call",
          (row) => row.name,
          (row) => processLink(node, row.pid, row.name),
        ),
        counted("Count", (row) => [row.old_count, row.new_count]),
      ]),
      changes("Tables", data.tables, counts.tables, [
        texts(
          "Table",
          (row) => row.name,
          (row) => (row.presence === "gone" ? row.name : tableLink(node, row.name, row.name)),
        ),
        counted("Rows", (row) => [row.old_row_count, row.new_row_count]),
      ]),
      changes("Stores", data.stores, counts.stores, [
        texts(
          "Name",
          (row) => `${row.name} ${row.kind}`,
          (row) => [code(row.name), " ", quiet(row.kind.replace("_", " "))],
        ),
      ]),
    ),
    changes("Paths", data.paths, counts.paths, [
      texts(
        "Path",
        (row) => row.path,
        (row) => code(row.path),
      ),
      ownerColumn(node),
    ]),
    changes("Shapes", data.shapes, counts.shapes, [
      texts(
        "Shape",
        (row) => row.shape,
        (row) => code(row.shape),
      ),
      ownerColumn(node),
    ]),
  ];
}

export function growth(data: GrowthData, node: NodeData | undefined): Content {
  const grown = data.growth_bytes;
  const title =
    grown === null ? "What changed" : `It ${grown < 0 ? "shrank" : "grew"} by ${size(Math.abs(grown))}`;
  const older = olderOrigin(data);
  const takenAt = timeOf(older);
  return [
    masthead(
      heading(
        title,
        `Since the ${kindOf(older)}, of ${subjectOf(older)}`,
        takenAt !== null && ` at ${takenAt}`,
        data.same_run === true
          ? "."
          : ". Processes are matched by name and group, since this may be another run.",
        (older.source.taken_at === null || node?.source.taken_at === null) &&
          " The sources are in the order given, since the time of one is not known exactly.",
      ),
      figures(
        [`Before${data.basis ? `, ${data.basis}` : ""}`, size(data.old_bytes)],
        ["After", size(data.new_bytes)],
        ["Time between", duration(data.over_ms)],
      ),
    ),
    warnings(data.warnings),
    el(
      "div",
      "verdict",
      pile(
        data.findings.length
          ? findingCards(data.findings, node)
          : section("No findings", "Nothing grew by enough to matter."),
      ),
      ledger(data),
    ),
    lists(data, node),
    note("~ marks an estimate. The other views are of the newer source."),
  ];
}
