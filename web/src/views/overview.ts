// The verdict and the ledger.
import { address } from "../address";
import { isWhole, type NodeData, type WholeNode } from "../data";
import { type Content, el } from "../dom";
import { count, share, size } from "../format";
import {
  code,
  figures,
  heading,
  type Hue,
  masthead,
  note,
  pile,
  section,
  stackedBar,
  swatch,
  warnings,
} from "../parts/blocks";
import { findingCards, gradesTitle } from "../parts/findings";
import { icicle } from "../parts/icicle";
import { nodeBranch } from "../tree";

const LINE_HUES: Record<string, Hue> = {
  heap_live: "heap",
  stacks: "heap",
  heap_garbage: "spare",
  heap_unused: "spare",
  carrier_free: "spare",
  cached_segments: "spare",
  mailboxes: "mailbox",
  binaries: "binary",
  ets: "ets",
  timers: "store",
  persistent_terms: "store",
  atoms: "store",
  native: "native",
  ownerless_heap: "native",
  torn: "rest",
};

function totalName(node: WholeNode): string {
  return node.crash ? "Counted by the VM" : node.rss_bytes === null ? "In the core" : "Resident";
}

function processGap({ process_gap: gap }: WholeNode): Content {
  if (!gap || gap.ownerless_bytes === null) return null;
  return note(
    `processes_used, ${size(gap.used_bytes)}, is ${size(gap.listed_bytes)} of listed processes, `,
    `${size(gap.table_bytes)} of process table, ${size(gap.timer_bytes)} of timers, `,
    `${size(gap.record_bytes)} of other records and ${size(gap.ownerless_bytes)} of ownerless heap.`,
  );
}

function ledger(node: WholeNode): HTMLElement {
  const lines = node.ledger
    .filter((line) => line.bytes !== 0)
    .sort((a, b) => (b.bytes ?? -1) - (a.bytes ?? -1))
    .map((line) => ({ ...line, hue: LINE_HUES[line.name] ?? "vm", meaning: node.meanings[line.name] }));
  const rest = { growth_bytes: null, places: null, hue: "rest", meaning: "" } as const;
  lines.push({ name: "unexplained", bytes: node.unexplained_bytes, ...rest });
  const rows = lines.map((line) =>
    el(
      "tr",
      { title: line.places ?? "" },
      el("th", { scope: "row" }, swatch(line.hue), code(line.name)),
      el("td", "number", size(line.bytes)),
      el("td", "number quiet", share(line.bytes, node.total_bytes)),
      el("td", "quiet meaning", line.meaning),
    ),
  );
  const total = el(
    "tr",
    "",
    el("th", { scope: "row" }, totalName(node)),
    el("td", "number", size(node.total_bytes)),
    el("td", ""),
    el("td", "meaning"),
  );
  return section(
    "Ledger",
    stackedBar(lines.map((line) => ({ ...line, bytes: line.bytes ?? 0 }))),
    el("table", { class: "ledger", "aria-label": "Ledger" }, el("tbody", "", rows), el("tfoot", "", total)),
    lines.some((line) => line.bytes === null) && note("This source cannot give the lines marked ?."),
    processGap(node),
  );
}

function death({ explanation, slogan, reason }: NonNullable<NodeData["crash"]>): HTMLElement {
  return section(
    "Why it died",
    el("p", "", explanation),
    el("pre", "", reason.length ? reason.join("\n") : slogan),
  );
}

function totals(node: WholeNode): HTMLElement {
  return figures(
    [totalName(node), size(node.total_bytes)],
    !node.crash && ["erlang:memory(total)", size(node.vm.total ?? null)],
    ["Processes", count(node.counts.processes)],
    ["Tables", count(node.counts.tables)],
  );
}

/** "No problems" is said only of a node that did not crash, and of which all could be judged. */
function calmTitle(node: NodeData): string {
  if (!node.source.complete) return "Nothing stands out in what could be read";
  if (node.crash) return "It ended, and nothing in its memory stands out";
  return node.unjudged.length ? "Nothing stands out among what could be judged" : "No problems found";
}

export function overview(node: NodeData): Content {
  const calm = node.findings.length
    ? "No waste, backlog or near limit. The largest holders follow."
    : `Nothing takes ${size(node.threshold_bytes)}, alone or with others like it.`;
  const grades = gradesTitle(node.findings);
  const root = nodeBranch(node);
  const preview = icicle({
    root,
    focus: [],
    levels: 6,
    addressOf: (route) => address("retained", { at: route.join(".") }),
  });
  return [
    masthead(
      heading(
        grades ?? calmTitle(node),
        !node.source.complete && "Part of the node is unread, and may have problems that are not listed. ",
        node.unjudged.length > 0
          ? `This source lacks the facts to judge ${node.unjudged.join(", ")}.`
          : !grades && node.source.complete && calm,
        !isWhole(node) && [" ", code(node.argument), " has only one process."],
      ),
      isWhole(node) && totals(node),
    ),
    warnings(node.warnings),
    el(
      "div",
      "verdict",
      pile(
        node.crash && death(node.crash),
        findingCards(node.findings, node, root.bytes > 0 && section("Who holds it", preview)),
      ),
      isWhole(node) && ledger(node),
    ),
  ];
}
