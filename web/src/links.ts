// The names and addresses of what a node has, for the views that point at each other.
import { address } from "./address";
import type { Group, NodeData, Owner, Process } from "./data";
import type { Content } from "./dom";
import { atom, functionName } from "./format";
import { link } from "./parts/blocks";

export function processName(process: Process): string {
  const name = process.name === null ? process.label : atom(process.name);
  return name === null ? process.pid : `${name} ${process.pid}`;
}

/** Several groups may have one initial call, as requests and WebSockets do, and their titles tell them apart. */
export function groupName(group: Group | undefined): string {
  const origin = functionName(group?.initial_call ?? null);
  return group?.title && !origin.startsWith(group.title) ? `${origin} (${group.title})` : origin;
}

export function processAddress(pid: string, path?: string | null): string {
  return address("process", { pid, path });
}

export function groupAddress(id: number): string {
  return address("processes", { group: id });
}

export function tableAddress(index: number, path?: string | null): string {
  return address("table", { n: index, path });
}

const pids = new WeakMap<NodeData, Set<string>>();

/** Whether its page has anything to show. That of one that may have been left out has a command. */
export function hasProcessPage(node: NodeData, pid: string): boolean {
  const listed = pids.get(node) ?? new Set(node.processes.map((process) => process.pid));
  pids.set(node, listed);
  return listed.has(pid) || (node.counts.processes > listed.size && /^<0\.\d+\.\d+>$/.test(pid));
}

/** Just the text, if the report lacks the process. */
export function processLink(
  node: NodeData | undefined,
  pid: string | null,
  text: Content,
  path?: string | null,
): Content {
  return node && pid !== null && hasProcessPage(node, pid) ? link(processAddress(pid, path), text) : text;
}

/** Nothing, if the report lacks the table. Names need not be unique, and then the list has to do. */
export function namedTableAddress(node: NodeData, name: string, path?: string | null): string | undefined {
  const matches = node.tables.flatMap((table, index) => (atom(table.name) === atom(name) ? [index] : []));
  if (matches[0] === undefined) return undefined;
  return matches.length === 1
    ? tableAddress(matches[0], path)
    : address("tables", { "tables.find": atom(name) });
}

export function tableLink(
  node: NodeData | undefined,
  name: string | null,
  text: Content,
  path?: string | null,
): Content {
  const href = node && name !== null && namedTableAddress(node, name, path);
  return href ? link(href, text) : text;
}

export function ownerLink(node: NodeData | undefined, owner: Owner, path?: string | null): Content {
  return owner.table === null
    ? processLink(node, owner.pid, owner.holder, path)
    : tableLink(node, owner.table, owner.holder, path);
}

/** Text, with a link for each pid in it that the report has. A size stays on one line. */
export function withPidLinks(node: NodeData | undefined, text: string): Content {
  return text
    .replace(/(?<=\d) (?=(?:[KMGT]i)?B\b)/g, "\u00a0")
    .split(/((?<!#Port|#Ref)<0\.\d+\.\d+>)/)
    .map((piece, index) => (index % 2 ? processLink(node, piece, piece) : piece));
}
