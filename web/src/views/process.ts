// What one process holds.
import { parameter } from "../address";
import type { Detail, Frame, NodeData, Process } from "../data";
import { type Content, el } from "../dom";
import { atom, count, functionName, place, shellWord, size } from "../format";
import { groupAddress, processAddress, processName } from "../links";
import {
  code,
  columns,
  command,
  figures,
  heading,
  link,
  note,
  quiet,
  section,
  warnings,
} from "../parts/blocks";
import { bars, list, numbers, texts } from "../parts/list";
import { holdersSection, pathIcicle, shapesSection, withSample } from "../parts/paths";
import { sendersColumn } from "../parts/senders";
import { processBranch } from "../tree";
import { binariesOf } from "./binaries";
import { tablesOf } from "./tables";

function stackSection({ stack }: Detail): HTMLElement {
  return section(
    "Stack, innermost first",
    list({ name: "frames", ...stack, kept: "the innermost", firstRows: 12 }, [
      bars("Retained", (row) => row.retained_bytes, "heap"),
      numbers("Frames", (row) => row.repeat),
      texts("Function", functionName, (row) => [code(functionName(row)), " ", quiet(place(row))]),
    ]),
  );
}

function mailboxSection(node: NodeData, { mailbox }: Detail): HTMLElement {
  return section(
    "Mailbox",
    list({ name: "kinds of message", ...mailbox, firstRows: 12 }, [
      bars("Retained", (row) => row.retained_bytes, "mailbox"),
      numbers("Messages", (row) => row.count),
      texts(
        "Shape",
        (row) => row.shape,
        (row) => withSample(row.shape, row.sample),
      ),
      sendersColumn(node),
    ]),
  );
}

function leftOut(node: NodeData, pid: string, what: string): Content {
  return note(
    what,
    " To look into it: ",
    command(`beamheap proc ${shellWord(node.argument)} ${shellWord(pid)}`),
  );
}

function site(frame: Frame): Content {
  return [code(functionName(frame)), place(frame) && ` (${place(frame)})`];
}

function activity(node: NodeData, process: Process): Content {
  const group = node.groups.find(({ id }) => id === process.group);
  return [
    `${process.behaviour ? `A ${process.behaviour}` : "A process"} of `,
    link(groupAddress(process.group), functionName(group?.initial_call ?? null)),
    `, ${process.status}`,
    process.current && [" in ", site(process.current)],
  ];
}

function identity(node: NodeData, { title, own_frame: frame, application, parent }: Process): Content {
  const starter = node.processes.find((row) => row.pid === parent);
  const facts: [string, Content][] = [
    ["Title", title],
    ["Own code", frame && site(frame)],
    ["Application", application && atom(application)],
    ["Parent", starter ? link(processAddress(starter.pid), processName(starter)) : parent],
  ];
  const known = facts.filter(([, value]) => value);
  return (
    known.length > 0 &&
    el(
      "dl",
      "facts",
      known.map(([name, value]) => el("div", "", el("dt", "", name), el("dd", "", value))),
    )
  );
}

export function process(node: NodeData): Content {
  const pid = parameter("pid");
  const row = node.processes.find((other) => other.pid === pid);
  if (!row) {
    const isPruned = node.counts.processes > node.processes.length;
    const why = isPruned
      ? "It is small and was left out to keep the file small, or it had ended."
      : "The source does not have it.";
    return [heading(`${pid} is not in this report`), isPruned ? leftOut(node, pid, why) : note(why)];
  }
  const { detail } = row;
  return [
    heading(processName(row), activity(node, row)),
    identity(node, row),
    figures(
      ["Memory", row.memory_bytes === null ? `at least ${size(row.least_bytes)}` : size(row.memory_bytes)],
      ["Live", size(row.live_bytes)],
      ["Stack", size(row.stack_bytes)],
      ["Mailbox", size(row.mailbox_bytes)],
      ["Messages", count(row.message_count)],
      ["Binaries it refers to", size(row.binary_bytes)],
      ["Links", count(row.link_count)],
      ["Monitors set", count(row.monitor_count)],
      ["Monitored by", count(row.monitored_by_count)],
    ),
    warnings(
      row.unread
        ? [`it could not be read whole (${row.unread.replaceAll("_", " ")}), so some figures are unknown`]
        : [],
    ),
    el(
      "div",
      "card",
      pathIcicle(processBranch(row)),
      !detail && !row.unread && leftOut(node, pid, "Its paths were left out to keep the file small."),
    ),
    detail && [
      detail.mailbox.count > 0 && mailboxSection(node, detail),
      holdersSection(detail, "heap"),
      columns(stackSection(detail), shapesSection(detail, "heap")),
    ],
    binariesOf(node, (owner) => owner.pid === pid),
    tablesOf(node, pid),
  ];
}
