// The icicle of the whole node.
import { address, parameter } from "../address";
import { isWhole, type NodeData, type WholeNode } from "../data";
import { type Content, el } from "../dom";
import { atom, share } from "../format";
import {
  choices,
  code,
  heading,
  type Hue,
  legend,
  link,
  masthead,
  note,
  section,
  swatch,
} from "../parts/blocks";
import { follow, icicle, parseRoute, type Route } from "../parts/icicle";
import { bars, list, numbers, sizes, texts } from "../parts/list";
import { supervisionBranch } from "../supervision";
import { nodeBranch } from "../tree";

const LEVELS = 9;
const BY_OWNER =
  "What would be freed with each owner and each path. Every binary counts once. Heaps count in full, resident " +
  "or not, and the VM's own memory is only in the ledger. Click to zoom.";
const BY_SUPERVISOR =
  "Who started whom. Each process has its tables, its live binaries and all that are under it, and like children " +
  "are one cell. Every binary counts once. Click to zoom.";
const HUES: [Hue, string][] = [
  ["heap", "processes"],
  ["mailbox", "messages"],
  ["binary", "binaries"],
  ["ets", "tables"],
  ["store", "other stores"],
  ["spare", "not in use"],
  ["rest", "not broken down"],
];
const SUPERVISED_HUES: Hue[] = ["heap", "binary", "ets", "rest"];

function divisions(isBySupervisor: boolean): HTMLElement {
  return choices("Divide the memory", [
    { text: "By kind of process", href: address("retained"), isChosen: !isBySupervisor },
    {
      text: "By application and supervisor",
      href: address("retained", { by: "supervisor" }),
      isChosen: isBySupervisor,
    },
  ]);
}

function applications(node: WholeNode): HTMLElement {
  return section(
    "Applications",
    list({ name: "applications", rows: node.applications ?? [], firstRows: 12 }, [
      texts("Application", (row) => (row.name === null ? "(none)" : atom(row.name))),
      bars("Total", (row) => row.total_bytes, "heap"),
      sizes("Memory", (row) => row.memory_bytes),
      sizes("Tables", (row) => row.table_bytes),
      sizes("Binaries", (row) => row.binary_bytes),
      numbers("Processes", (row) => row.process_count),
    ]),
    note(
      "A process counts for its application whoever started it, so a row may differ from the tree. ",
      "A total is of what is known.",
    ),
  );
}

export function retained(node: NodeData): Content {
  const supervision = isWhole(node) ? supervisionBranch(node) : null;
  const by = supervision && parameter("by") === "supervisor" ? "supervisor" : null;
  const root = by && supervision ? supervision : nodeBranch(node);
  const route = parseRoute(parameter("at"));
  const trail = follow(root, route);
  const focus = route.slice(0, trail.length - 1);
  const branch = trail.at(-1) ?? root;
  const addressOf = (to: Route) => address("retained", { by, at: to.join(".") });
  const parts = list(
    {
      name: "parts",
      firstRows: 12,
      rows: branch.parts.map((part, index) => ({ ...part, href: addressOf([...focus, index]) })),
    },
    [
      bars("Size", (part) => part.bytes, "vm"),
      numbers(
        "Share",
        (part) => part.bytes,
        (bytes) => share(bytes, branch.bytes),
      ),
      texts(
        "Part",
        (part) => part.name,
        (part) => [swatch(part.hue), link(part.href, code(part.name))],
      ),
      texts("What", (part) => part.aside ?? null),
    ],
  );
  return [
    masthead(
      heading("Retained memory", by ? BY_SUPERVISOR : BY_OWNER),
      supervision && divisions(by !== null),
    ),
    el(
      "div",
      "card",
      icicle({ root, focus, addressOf, levels: LEVELS }),
      legend(HUES.filter(([hue]) => !by || SUPERVISED_HUES.includes(hue))),
    ),
    branch.parts.length > 0 && section("Its parts", parts),
    by && isWhole(node) && applications(node),
  ];
}
