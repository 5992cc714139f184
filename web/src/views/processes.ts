// Processes, one by one or in groups of like ones.
import { address, parameter } from "../address";
import type { Group, NodeData } from "../data";
import { type Content, el } from "../dom";
import { count, functionName, plural, size } from "../format";
import { groupAddress, groupName, processAddress, processName } from "../links";
import { choices, code, heading, link, masthead, quiet } from "../parts/blocks";
import { bars, list, numbers, sizes, texts } from "../parts/list";

const FIRST_ROWS = 50;

function forms(node: NodeData, chosen: string): HTMLElement {
  return choices("Form of the list", [
    {
      text: plural(node.counts.processes, "process", "processes"),
      href: address("processes"),
      isChosen: chosen === "processes",
    },
    { text: plural(node.counts.groups, "group"), href: address("groups"), isChosen: chosen === "groups" },
  ]);
}

export function processes(node: NodeData): Content {
  const group = node.groups.find(({ id }) => String(id) === parameter("group"));
  const origins = new Map(node.groups.map((row) => [row.id, groupName(row)]));
  const table = list(
    {
      name: "processes",
      rows: group ? node.processes.filter((row) => row.group === group.id) : node.processes,
      count: group?.count ?? node.counts.processes,
      kept: "the largest, then those that have a name or messages or lead a group. All totals include the rest",
      firstRows: FIRST_ROWS,
      isSearchable: true,
    },
    [
      texts("Process", processName, (row) => link(processAddress(row.pid), processName(row))),
      bars("With binaries", (row) => row.total_bytes, "heap"),
      texts("Title", (row) => row.title),
      sizes("Memory", (row) => row.memory_bytes),
      sizes("Live", (row) => row.live_bytes),
      sizes("Mailbox", (row) => row.mailbox_bytes),
      numbers("Messages", (row) => row.message_count),
      !group &&
        texts(
          "Group",
          (row) => origins.get(row.group) ?? null,
          (row) => code(origins.get(row.group) ?? null),
        ),
      texts(
        "Doing",
        (row) => `${row.status} ${functionName(row.own_frame ?? row.current)}`,
        (row) => [
          row.status !== "waiting" && quiet(row.status, " "),
          row.current && code(functionName(row.own_frame ?? row.current)),
        ],
      ),
    ],
  );
  const title = group
    ? heading(
        ["Processes of ", code(groupName(group))],
        `${count(group.count)}, with ${size(group.total_bytes)} in all.`,
      )
    : heading(
        "Processes",
        "Memory is what process_info says. A binary that several hold is added to one of them.",
      );
  return [masthead(title, forms(node, group ? "" : "processes")), el("div", "card", table)];
}

export function groups(node: NodeData): Content {
  const table = list(
    {
      name: "groups",
      rows: node.groups,
      count: node.counts.groups,
      firstRows: FIRST_ROWS,
      isSearchable: true,
    },
    [
      texts<Group>("Initial call", groupName, (row) => link(groupAddress(row.id), groupName(row))),
      bars("With binaries", (row) => row.total_bytes, "heap"),
      numbers("Count", (row) => row.count),
      sizes("Memory", (row) => row.memory_bytes),
      sizes("Live", (row) => row.live_bytes),
      sizes("Mailbox", (row) => row.mailbox_bytes),
      numbers("Messages", (row) => row.message_count),
      texts("Behaviour", (row) => row.behaviour),
    ],
  );
  return [
    masthead(
      heading("Processes", "Like processes began in the same function, and do the same kind of work."),
      forms(node, "groups"),
    ),
    el("div", "card", table),
  ];
}
