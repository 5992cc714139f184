// What the rows of one table are made of.
import { parameter } from "../address";
import type { NodeData, TableDetail } from "../data";
import { type Content, el } from "../dom";
import { atom, count, shellWord, size } from "../format";
import { code, columns, command, figures, heading, note, pile, section, warnings } from "../parts/blocks";
import { bars, list, numbers, texts } from "../parts/list";
import { holdersSection, pathIcicle, shapesSection } from "../parts/paths";
import { tableBranch } from "../tree";
import { binariesOf } from "./binaries";
import { tableOwner } from "./tables";

function contents(detail: TableDetail): Content {
  const shape = texts<{ shape: string }>(
    "Shape",
    (row) => row.shape,
    (row) => code(row.shape),
  );
  const rows = list({ name: "kinds of row", ...detail.row_shapes, firstRows: 12 }, [
    bars("Memory", (row) => row.memory_bytes, "ets"),
    numbers("Rows", (row) => row.count),
    shape,
  ]);
  const largest = list({ name: "large rows", ...detail.largest_rows }, [
    bars("Memory", (row) => row.memory_bytes, "ets"),
    texts(
      "Key",
      (row) => row.key,
      (row) => code(row.key),
    ),
    shape,
  ]);
  const repeats = list({ name: "repeats", ...detail.repeats }, [
    bars("Repeated", (row) => row.repeated_bytes, "spare"),
    numbers("Copies", (row) => row.count),
    texts(
      "Path",
      (row) => row.path,
      (row) => code(row.path),
    ),
    shape,
  ]);
  return [
    holdersSection(detail, "ets"),
    detail.repeats.count > 0 && section("What repeats from row to row, estimated from a sample", repeats),
    columns(pile(section("Rows", rows), shapesSection(detail, "ets")), section("Largest rows", largest)),
  ];
}

export function table(node: NodeData): Content {
  const index = Number(parameter("n"));
  const row = node.tables[index];
  if (!row) return heading("That table is not in this report");
  const kind = [row.protection, row.compressed && "compressed", row.type ?? "table"]
    .filter(Boolean)
    .join(" ");
  const next = command(`beamheap ets ${shellWord(node.argument)} ${shellWord(row.id ?? row.name ?? "")}`);
  const branch = tableBranch(row, index);
  return [
    heading(atom(row.name), `A ${kind}, owned by `, tableOwner(node, row)),
    figures(
      ["Memory", size(row.memory_bytes)],
      ["Binaries", size(row.binary_bytes)],
      ["Rows", count(row.row_count)],
    ),
    warnings(
      row.certainty === "inferred"
        ? ["it changed while it was read, so only its size and its number of rows are exact"]
        : [],
    ),
    row.compressed &&
      row.detail &&
      note(
        "Its rows are compressed. Holders, shapes and repeats have their sizes once decompressed, which may exceed the table's.",
      ),
    branch.parts.length > 0 && el("div", "card", pathIcicle(branch)),
    row.detail
      ? contents(row.detail)
      : node.crash
        ? note("A crash dump has no rows. A running node, a snapshot or a core has them.")
        : row.row_count !== 0 &&
          note("Its rows were left out to keep the file small. To look into them: ", next),
    node.tables.filter((other) => other.name === row.name).length === 1 &&
      binariesOf(node, (owner) => owner.table !== null && owner.table === row.name),
  ];
}
