// A verdict: each finding with its evidence, its remedy and the view that digs deeper.
import { address, parameter, remember } from "../address";
import { type Finding, isWhole, type NodeData } from "../data";
import { type Content, el } from "../dom";
import { plural, size } from "../format";
import { namedTableAddress, processAddress, withPidLinks } from "../links";
import { code, command, link, pile, quiet } from "./blocks";

const UNFOLDED = 3; // of the findings that are no problem

const VIEWS: Record<string, [view: string, text: string]> = {
  pinned_binary: ["binaries", "See the binaries"],
  dead_binaries: ["binaries", "See the binaries"],
  fragmentation: ["carriers", "See the carriers"],
  cached_segments: ["carriers", "See the carriers"],
  ...Object.fromEntries(
    ["persistent_terms", "atoms", "timers", "ports", "code", "native", "ownerless_heap"].map((kind) => [
      kind,
      ["stores", "See the stores"],
    ]),
  ),
};

function nextSteps(finding: Finding, node: NodeData): Content {
  const { pid, table, path } = finding;
  const view = isWhole(node) ? VIEWS[finding.kind] : undefined;
  const process = node.processes.find((row) => row.pid === pid);
  const isOfMany = (finding.process_count ?? 0) > 1;
  return [
    table !== null && link(namedTableAddress(node, table, path), "Open the table"),
    table === null &&
      process &&
      link(processAddress(process.pid, path), isOfMany ? "Open the largest" : "Open the process"),
    view && link(address(view[0]), view[1]),
  ];
}

function findingCard(finding: Finding, node: NodeData | undefined): HTMLElement {
  const range = finding.bytes_max === null ? "" : ` to ${size(finding.bytes_max)}`;
  const linked = node ? withPidLinks : (text: string) => text;
  return el(
    "article",
    `card finding ${finding.severity}`,
    el(
      "p",
      "tags",
      el("span", "badge", finding.severity),
      el("strong", "", size(finding.bytes), range),
      quiet(finding.kind.replaceAll("_", " "), finding.certainty === "inferred" && ", inferred"),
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
      el("strong", "", "Fix "),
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

/** The problems, then `between`, then the rest. */
export function findingCards(findings: Finding[], node: NodeData | undefined, between?: Content): Content {
  const cards = (severity: Finding["severity"]) =>
    findings.filter((finding) => finding.severity === severity).map((finding) => findingCard(finding, node));
  const rest = cards("info");
  const more = rest.length > UNFOLDED + 1 && folded(rest.splice(UNFOLDED));
  return [cards("problem"), between, rest, more];
}

export function verdictTitle(findings: Finding[]): string {
  const problems = findings.filter((finding) => finding.severity === "problem").length;
  return problems ? `${plural(problems, "problem")} found` : "No problems found";
}
