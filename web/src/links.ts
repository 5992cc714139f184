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

/** Names need not be unique, and then the list has to do. */
export function namedTableAddress(node: NodeData, name: string, path?: string | null): string {
  const matches = node.tables.flatMap((table, index) => (table.name === name ? [index] : []));
  return matches[0] !== undefined && matches.length === 1
    ? tableAddress(matches[0], path)
    : address("tables", { "tables.find": atom(name) });
}

export function ownerLink(node: NodeData, owner: Owner, path?: string | null): Content {
  if (owner.table !== null) return link(namedTableAddress(node, owner.table, path), owner.holder);
  return owner.pid === null ? owner.holder : link(processAddress(owner.pid, path), owner.holder);
}

/** Text, with a link for each local pid in it. A size stays on one line. */
export function withPidLinks(text: string): Content {
  return text
    .replace(/(?<=\d) (?=(?:[KMGT]i)?B\b)/g, "\u00a0")
    .split(/((?<!#Port|#Ref)<0\.\d+\.\d+>)/)
    .map((piece, index) => (index % 2 ? link(processAddress(piece), piece) : piece));
}
