// The tree of retained memory: node, group, process, frame or field, and on down each path.
import type { Detail, Group, Holder, NodeData, Process, Table } from "./data";
import { isWhole } from "./data";
import { atom, functionName, plural, sum } from "./format";
import { groupAddress, groupName, processAddress, processName, tableAddress } from "./links";
import type { Hue } from "./parts/blocks";
import type { Branch } from "./parts/icicle";

function leaf(name: string, bytes: number, hue: Hue, aside?: string): Branch {
  return { name, bytes, hue, parts: [], aside };
}

/** Largest first, with one more part for whatever they leave of `bytes`. */
function withRest(parts: Branch[], bytes: number, name: string, hue: Hue = "rest"): Branch[] {
  const rest = leaf(name, bytes - sum(parts, (part) => part.bytes), hue);
  return [...[...parts].sort((a, b) => b.bytes - a.bytes), rest].filter((part) => part.bytes > 0);
}

function holderHue(holder: Holder, usual: Hue): Hue {
  return holder.shape === "binary" ? "binary" : holder.path.startsWith("mailbox[") ? "mailbox" : usual;
}

/**
 * The paths of a detail, or none if they come to more than `bytes`. That is so for a compressed table, and for an
 * owner that grew before its second look.
 */
function pathBranches(detail: Detail, bytes: number, hue: Hue): Branch[] {
  const { rows, count } = detail.holders;
  const inner = new Map<number | null, number[]>();
  rows.forEach((row, index) => inner.get(row.above)?.push(index) ?? inner.set(row.above, [index]));

  function below(above: number | null, whole: number, prefixes: string[]): Branch[] {
    const parts = (inner.get(above) ?? []).flatMap((index) => {
      const row = rows[index];
      if (!row) return [];
      const [label, shape] = [row.label ?? row.path, row.shape_label ?? row.shape];
      // The entries of a queue or a tree are named from the container, and not from the terms that it is made of.
      const prefix = prefixes.find((outer) => label.startsWith(outer) && label !== outer) ?? "";
      const steps = below(index, row.retained_bytes, [label, ...prefixes]);
      const isCut = count > rows.length && steps.length > 0;
      return {
        name: label.slice(prefix.length),
        fullName: label,
        path: row.path,
        origin: row.ends_in_slot && row.origin,
        aside: shape && (row.count > 1 ? `${plural(row.count, "×", "×")} ${shape}` : shape),
        bytes: row.retained_bytes,
        hue: holderHue(row, hue),
        parts: isCut ? withRest(steps, row.retained_bytes, "its own terms, and paths left out") : steps,
      };
    });
    return sum(parts, (part) => part.bytes) <= whole ? parts : [];
  }
  return below(null, bytes, []);
}

export function processBranch(process: Process): Branch {
  const { detail } = process;
  const dataBytes = Math.min(process.term_bytes, process.least_bytes) + process.used_binary_bytes;
  const paths = detail ? pathBranches(detail, dataBytes, "heap") : [];
  const isCut = !detail || !paths.length || detail.holders.count > detail.holders.rows.length;
  const unlisted = !paths.length
    ? "data, not broken down"
    : isCut
      ? "paths left out, and shared data"
      : "shared terms and binaries";
  const isKnown = process.live_bytes !== null && process.mailbox_bytes !== null;
  const spareBytes = process.least_bytes + process.used_binary_bytes - dataBytes;
  const others = [
    leaf(isKnown ? "garbage, room and overhead" : "not looked into", spareBytes, isKnown ? "spare" : "rest"),
    leaf(
      isKnown ? "binaries that it no longer uses" : "binaries that it may use",
      process.total_bytes - spareBytes - dataBytes,
      isKnown ? "spare" : "binary",
    ),
  ];
  return {
    name: processName(process),
    aside: process.current && `in ${functionName(process.current)}`,
    bytes: process.total_bytes,
    hue: "heap",
    parts: [...withRest(paths, dataBytes, unlisted), ...others.filter((part) => part.bytes > 0)],
    more: { text: "Open the process", href: processAddress(process.pid) },
  };
}

export function tableBranch(table: Table, index: number): Branch {
  const paths = table.detail ? pathBranches(table.detail, table.total_bytes, "ets") : [];
  return {
    name: atom(table.name),
    aside: plural(table.row_count, "row"),
    bytes: table.total_bytes,
    hue: "ets",
    parts: paths.length ? withRest(paths, table.total_bytes, "overhead and shared binaries", "spare") : [],
    more: { text: "Open the table", href: tableAddress(index) },
  };
}

function groupBranch(group: Group, members: Process[]): Branch {
  const missing = plural(group.count - members.length, "smaller process", "smaller processes");
  return {
    name: groupName(group),
    aside: plural(group.count, "process", "processes"),
    bytes: group.total_bytes,
    hue: "heap",
    parts: withRest(members.map(processBranch), group.total_bytes, `${missing}, left out`),
    more: { text: "List its processes", href: groupAddress(group.id) },
  };
}

function storeBranches(node: NodeData): Branch[] {
  if (!isWhole(node)) return [];
  const { totals, counts } = node;
  const store = (name: string, bytes: number, hue: Hue, parts: Branch[], rest: string): Branch => ({
    ...leaf(name, bytes, hue),
    parts: withRest(parts, bytes, rest),
  });
  const terms = node.persistent_terms.map((row) =>
    leaf(row.key, row.memory_bytes + row.binary_bytes, "store", row.shape),
  );
  const timers = node.timers.map((row) =>
    leaf(row.shape, row.memory_bytes, "store", plural(row.count, "timer")),
  );
  const ports = node.ports.map((row) =>
    leaf(atom(row.driver), row.memory_bytes ?? 0, "store", plural(row.count, "port")),
  );
  const missing = plural(counts.tables - node.tables.length, "smaller table");
  return [
    {
      ...store("ETS tables", totals.tables, "ets", node.tables.map(tableBranch), `${missing}, left out`),
      aside: plural(counts.tables, "table"),
    },
    store("persistent terms", totals.persistent_terms, "store", terms, "terms left out"),
    store("timers", totals.timers, "store", timers, "binaries, and timers left out"),
    store("ports", totals.ports, "store", ports, "binaries in queues"),
    leaf("other binaries", totals.other_binaries, "binary", "of modules, native code or nobody"),
  ];
}

const trees = new WeakMap<NodeData, Branch>();

export function nodeBranch(node: NodeData): Branch {
  const known = trees.get(node);
  if (known) return known;
  const members = new Map(node.groups.map((group): [number, Process[]] => [group.id, []]));
  for (const process of node.processes) members.get(process.group)?.push(process);
  const groups = node.groups.map((group) => groupBranch(group, members.get(group.id) ?? []));
  const bytes = sum(Object.values(node.totals), (total) => total);
  const missing = plural(node.counts.groups - node.groups.length, "smaller group");
  const root = {
    ...leaf("processes and stores", bytes, "vm"),
    parts: withRest([...groups, ...storeBranches(node)], bytes, `${missing}, left out`),
  };
  trees.set(node, root);
  return root;
}
