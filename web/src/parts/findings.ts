// A verdict: each finding with its evidence, its remedy and the view that digs deeper.
import { address, parameter, remember } from "../address";
import { type Finding, isWhole, type NodeData } from "../data";
import { type Content, el } from "../dom";
import { plural, size } from "../format";
import { hasProcessPage, namedTableAddress, processAddress, withPidLinks } from "../links";
import { code, command, link, pile, quiet } from "./blocks";

const UNFOLDED = 3; // of the findings that are only information

type Grade = "problem" | "suspect" | "info";

function gradeOf(finding: Finding): Grade {
  return finding.severity === "problem" ? "problem" : finding.suspect ? "suspect" : "info";
}

const VIEWS: Record<string, [view: string, text: string]> = {
  pinned_binary: ["binaries", "See the binaries"],
  dead_binaries: ["binaries", "See the binaries"],
  fragmentation: ["carriers", "See the carriers"],
  cached_segments: ["carriers", "See the carriers"],
  ...Object.fromEntries(
    ["persistent_terms", "atoms", "timers", "ports", "code", "native", "vm", "ownerless_heap"].map((kind) => [
      kind,
      ["stores", "See the stores"],
    ]),
  ),
};

function nextSteps(finding: Finding, node: NodeData): Content {
  const { pid, root_pid: root, table, path } = finding;
  const view = isWhole(node) ? VIEWS[finding.kind] : undefined;
  const process = node.processes.find((row) => row.pid === pid);
  const isOfMany = (finding.process_count ?? 0) > 1;
  const tableHref = table !== null && namedTableAddress(node, table, path);
  return [
    root !== null &&
      hasProcessPage(node, root) &&
      link(processAddress(root), `Open ${root}, at the end of the calls`),
    tableHref && link(tableHref, "Open the table"),
    table === null &&
      process &&
      link(processAddress(process.pid, path), isOfMany ? "Open the largest" : "Open the process"),
    view && link(address(view[0]), view[1]),
  ];
}

function findingCard(finding: Finding, node: NodeData | undefined): HTMLElement {
  const range = finding.bytes_max === null ? "" : ` to ${size(finding.bytes_max)}`;
  const linked = (text: string) => withPidLinks(node, text);
  const grade = gradeOf(finding);
  return el(
    "article",
    `card finding ${grade}`,
    el(
      "p",
      "tags",
      el("span", "badge", grade),
      el("strong", "", size(finding.bytes), range),
      quiet(finding.kind.replaceAll("_", " "), finding.certainty === "inferred" && ", inferred"),
      finding.cause !== null && quiet("cause ", code(finding.cause)),
    ),
    el("h2", "", linked(finding.summary)),
    finding.evidence.length > 0 &&
      el(
        "ul",
        "",
        finding.evidence.map((line) => el("li", "", linked(line))),
      ),
    el(
      "p",
      "remedy",
      el("strong", "", finding.has_fix ? "Fix " : "Note "),
      finding.remedy.split("`").map((piece, index) => (index % 2 ? code(piece) : piece)),
    ),
    el("p", "actions", node && nextSteps(finding, node), finding.command && command(finding.command)),
  );
}

function folded(cards: HTMLElement[]): HTMLElement {
  const summary = el("summary", "", plural(cards.length, "more finding"));
  const fold = el("details", "fold info", summary, pile(cards));
  fold.open = parameter("findings") === "all";
  fold.ontoggle = () => {
    if (fold.isConnected) remember({ findings: fold.open ? "all" : null });
  };
  return fold;
}

/** The problems and the suspects, then `between`, then the rest. */
export function findingCards(findings: Finding[], node: NodeData | undefined, between?: Content): Content {
  const cards = (grade: Grade) =>
    findings.filter((finding) => gradeOf(finding) === grade).map((finding) => findingCard(finding, node));
  const rest = cards("info");
  const more = rest.length > UNFOLDED + 1 && folded(rest.splice(UNFOLDED));
  return [cards("problem"), cards("suspect"), between, rest, more];
}

/** "1 problem and 2 suspects found", or null if there are neither. */
export function gradesTitle(findings: Finding[]): string | null {
  const counts = (["problem", "suspect"] as const).flatMap((grade) => {
    const { length } = findings.filter((finding) => gradeOf(finding) === grade);
    return length ? [plural(length, grade)] : [];
  });
  return counts.length ? `${counts.join(" and ")} found` : null;
}
