// A tree of sizes, with each part under its whole. It serves retained memory and flame graphs alike.
import { hierarchy, type HierarchyRectangularNode, partition } from "d3-hierarchy";
import { type Content, el, fill, percent } from "../dom";
import { plural, share, size, sum } from "../format";
import { type Hue, link, quiet } from "./blocks";

/** Its parts never add up to more than it does. What they leave is its own. */
export interface Branch {
  name: string;
  bytes: number;
  hue: Hue;
  parts: Branch[];
  /** A shape, or a place in the code. */
  aside?: string | null;
  /** Where `name` is only the last step of it. */
  fullName?: string;
  /** That of a holder, by which other views know it. */
  path?: string;
  /** Where a variable got its value. */
  origin?: string | null;
  /** A view that says more. */
  more?: { text: string; href: string };
}

/** Indexes of parts, from the root. */
export type Route = number[];

export interface IciclePlan {
  root: Branch;
  focus: Route;
  /** The address at which a branch is in focus. */
  addressOf: (route: Route) => string;
  levels: number;
  isCompact?: boolean;
}

interface Cell {
  branch: Branch;
  /** Null for a cell that stands for several narrow ones. */
  route: Route | null;
  inner: Cell[];
}

const NARROWEST = 1 / 250;
const LABELLED = 1 / 30;

export function parseRoute(text: string): Route {
  return text ? text.split(".").map(Number) : [];
}

/** The branches from the root to the end of a route, or as far as it leads. */
export function follow(root: Branch, route: Route): [Branch, ...Branch[]] {
  const trail: [Branch, ...Branch[]] = [root];
  let branch: Branch | undefined = root;
  for (const index of route) {
    branch = branch?.parts[index];
    if (branch) trail.push(branch);
  }
  return trail;
}

export function findRoute(root: Branch, isSought: (branch: Branch) => boolean): Route | undefined {
  if (isSought(root)) return [];
  for (const [index, part] of root.parts.entries()) {
    const route = findRoute(part, isSought);
    if (route) return [index, ...route];
  }
  return undefined;
}

function visibleCells(branch: Branch, route: Route, levels: number, leastBytes: number): Cell {
  const parts = levels > 1 ? branch.parts : [];
  const narrow = parts.filter((part) => part.bytes < leastBytes);
  const inner = parts.flatMap((part, index) =>
    part.bytes < leastBytes ? [] : [visibleCells(part, [...route, index], levels - 1, leastBytes)],
  );
  const bytes = sum(narrow, (part) => part.bytes);
  if (bytes >= leastBytes)
    inner.push({
      branch: { name: plural(narrow.length, "smaller part"), bytes, hue: "rest", parts: [] },
      route: null,
      inner: [],
    });
  return { branch, route, inner };
}

function describe(branch: Branch, whole: Branch): Content {
  return [
    el("strong", "", size(branch.bytes)),
    quiet(share(branch.bytes, whole.bytes)),
    el("code", "", branch.fullName ?? branch.name),
    branch.aside && el("code", "quiet", branch.aside),
    branch.origin && quiet(branch.origin),
  ];
}

type Placed = HierarchyRectangularNode<Cell>;

function drawCell(plan: IciclePlan, node: Placed): HTMLElement {
  const { branch, route } = node.data;
  const label = [branch.fullName ?? branch.name, branch.aside, size(branch.bytes)].filter(Boolean).join(", ");
  const text = node.x1 - node.x0 >= LABELLED && [
    el("span", "name", branch.name),
    el(
      "span",
      "aside",
      el("b", "", size(branch.bytes)),
      branch.aside && [" ", el(branch.fullName ? "code" : "span", "", branch.aside)],
    ),
  ];
  const goesOn = node.depth === plan.levels - 1 && branch.parts.length > 0;
  const attributes = {
    class: `cell ${branch.hue}${goesOn ? " goes-on" : ""}`,
    title: goesOn ? `${label}; zoom in for its parts` : label,
    "data-bytes": String(branch.bytes),
  };
  // The cell in focus leads back out.
  const href = route && plan.addressOf(node.depth ? route : route.slice(0, -1));
  const cell = href
    ? el("a", { ...attributes, href, tabindex: node.depth ? "-1" : "0" }, text)
    : el("div", attributes, text);
  cell.style.left = percent(node.x0);
  cell.style.width = percent(node.x1 - node.x0);
  cell.style.setProperty("--level", String(node.depth));
  return cell;
}

function neighbour(node: Placed, key: string, all: Placed[]): Placed | null | undefined {
  const level = all.filter((other) => other.depth === node.depth && other.data.route);
  const moves: Record<string, Placed | null | undefined> = {
    ArrowUp: node.parent,
    ArrowDown: node.children?.find((child) => child.data.route),
    ArrowLeft: level[level.indexOf(node) - 1],
    ArrowRight: level[level.indexOf(node) + 1],
  };
  return moves[key];
}

function crumbs(plan: IciclePlan, trail: Branch[]): Content {
  const steps = trail.map((branch, depth) =>
    el(
      "li",
      "",
      depth + 1 < trail.length ? link(plan.addressOf(plan.focus.slice(0, depth)), branch.name) : branch.name,
    ),
  );
  return el("nav", { "aria-label": "Zoom" }, el("ol", "crumbs", steps));
}

export function icicle(plan: IciclePlan): HTMLElement {
  const trail = follow(plan.root, plan.focus);
  const focus = trail.at(-1) ?? plan.root;
  const route = plan.focus.slice(0, trail.length - 1);
  const tree = hierarchy(
    visibleCells(focus, route, plan.levels, focus.bytes * NARROWEST),
    (cell) => cell.inner,
  );
  tree.sum((cell) => cell.branch.bytes - sum(cell.inner, (part) => part.branch.bytes));
  const nodes = partition<Cell>()(tree).descendants();
  const cells = new Map(nodes.map((node) => [node, drawCell(plan, node)]));

  const readout = el("p", "readout");
  const more = trail.flatMap((branch) => branch.more ?? []).at(-1);
  const tell = (branch: Branch) => {
    fill(readout, describe(branch, plan.root));
  };
  for (const [node, cell] of cells) {
    cell.onpointerenter = cell.onfocus = () => {
      tell(node.data.branch);
    };
    cell.onkeydown = (event) => {
      if (event.key === "Escape" && route.length) location.hash = plan.addressOf(route.slice(0, -1));
      if (!event.key.startsWith("Arrow") || event.altKey || event.metaKey) return;
      event.preventDefault();
      const next = neighbour(node, event.key, nodes);
      if (next) cells.get(next)?.focus();
    };
  }
  const label = "Sizes, with each part under its whole. The arrow keys move, Enter zooms in and Escape out.";
  const chart = el(
    "div",
    { class: plan.isCompact ? "icicle compact" : "icicle", role: "group", "aria-label": label },
    [...cells.values()],
  );
  chart.style.setProperty("--levels", String(tree.height + 1));
  chart.onpointerleave = () => {
    tell(focus);
  };
  tell(focus);
  const zoom =
    trail.length > 1 &&
    el(
      "div",
      "zoom actions",
      crumbs(plan, trail),
      more && more !== plan.root.more && link(more.href, more.text),
    );
  return el("div", "", zoom, chart, readout);
}
