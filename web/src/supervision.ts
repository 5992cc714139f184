// The tree of who started whom: application, supervisor, and like children as one.
import type { WholeNode } from "./data";
import { atom, functionName, plural, sum } from "./format";
import { processAddress } from "./links";
import type { Branch } from "./parts/icicle";
import type { BranchRow } from "./rows";

function nameOf(row: BranchRow): string {
  if (row.master && row.application !== null) return `application ${atom(row.application)}`;
  const kind = row.title ?? functionName(row.origin);
  if (row.count > 1) return `${plural(row.count, "×", "×")} ${kind}`;
  return `${row.name === null ? kind : atom(row.name)} ${row.pid}`;
}

/** What the rows under it leave is its own, or is in rows that the page has no room for. */
function ownParts(row: BranchRow, below: BranchRow[]): Branch[] {
  const left = (of: (row: BranchRow) => number | null) => (of(row) ?? 0) - sum(below, (one) => of(one) ?? 0);
  const tables = left((one) => one.table_bytes);
  const binaries = left((one) => one.binary_bytes);
  const processes = left((one) => one.total_bytes) - tables - binaries;
  const count = left((one) => one.process_count);
  return [
    { name: plural(count, "process", "processes"), bytes: processes, hue: "heap", parts: [] },
    {
      name: plural(
        left((one) => one.table_count),
        "table",
      ),
      bytes: tables,
      hue: "ets",
      parts: [],
    },
    { name: "binaries", bytes: binaries, hue: "binary", parts: [] },
  ];
}

/** Null if the page has no such rows. */
export function supervisionBranch({ branches, tree_bytes }: WholeNode): Branch | null {
  if (!branches || tree_bytes === undefined) return null;
  // Each row comes before those under it, so going backwards finds its parts ready.
  const under = new Map<number | null, [BranchRow, Branch][]>();
  for (const row of [...branches].reverse()) {
    const below = under.get(row.id) ?? [];
    const own = ownParts(
      row,
      below.map(([inner]) => inner),
    );
    const branch: Branch = {
      name: nameOf(row),
      aside: plural(row.process_count, "process", "processes"),
      bytes: row.total_bytes,
      hue: "heap",
      parts: [...below.map(([, part]) => part), ...own].filter((part) => part.bytes > 0),
      more: { text: row.count > 1 ? "Open the largest" : "Open the process", href: processAddress(row.pid) },
    };
    branch.parts.sort((a, b) => b.bytes - a.bytes);
    under.set(row.above, [[row, branch], ...(under.get(row.above) ?? [])]);
  }
  const parts = (under.get(null) ?? []).map(([, part]) => part);
  const rest = tree_bytes - sum(parts, (part) => part.bytes);
  if (rest > 0) parts.push({ name: "smaller ones, left out", bytes: rest, hue: "rest", parts: [] });
  return { name: "processes and their tables", bytes: tree_bytes, hue: "vm", parts };
}
