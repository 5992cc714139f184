// ETS tables.
import type { NodeData, Table } from "../data";
import { type Content, el } from "../dom";
import { atom } from "../format";
import { processLink, tableAddress } from "../links";
import { heading, link, quiet, section } from "../parts/blocks";
import { bars, type Column, list, numbers, sizes, texts } from "../parts/list";

type Row = Table & { index: number };

function ownerName(table: Table): string {
  return `${table.owner_name === null ? "" : `${atom(table.owner_name)} `}${table.owner ?? "?"}`;
}

export function tableOwner(node: NodeData, table: Table): Content {
  return table.owner === null ? "?" : processLink(node, table.owner, ownerName(table));
}

function numbered(node: NodeData): Row[] {
  return node.tables.map((table, index) => ({ ...table, index }));
}

function commonColumns(): Column<Row>[] {
  return [
    texts(
      "Table",
      (row) => atom(row.name),
      (row) => [
        link(tableAddress(row.index), atom(row.name)),
        row.certainty === "inferred" && quiet(" (estimate)"),
      ],
    ),
    bars("Memory", (row) => row.memory_bytes, "ets"),
    sizes("Binaries", (row) => row.binary_bytes),
    numbers("Rows", (row) => row.row_count),
    texts("Type", (row) => row.type),
  ];
}

export function tablesOf(node: NodeData, pid: string): Content {
  const rows = numbered(node).filter((table) => table.owner === pid);
  return (
    rows.length > 0 &&
    section("Tables that it owns", list({ name: "tables", rows, firstRows: 12 }, commonColumns()))
  );
}

export function tables(node: NodeData): Content {
  const table = list(
    { name: "tables", rows: numbered(node), count: node.counts.tables, firstRows: 50, isSearchable: true },
    [...commonColumns(), texts("Owner", ownerName, (row) => tableOwner(node, row))],
  );
  const binaries = node.crash
    ? "A crash dump has neither rows nor their binaries."
    : "It leaves out the off-heap binaries in the rows.";
  return [heading("Tables", `Memory is what ets:info says. ${binaries}`), el("div", "card", table)];
}
