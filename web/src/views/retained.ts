// The icicle of the whole node.
import { address, parameter } from "../address";
import { isWhole, type NodeData } from "../data";
import { type Content, el } from "../dom";
import { share } from "../format";
import { choices, code, heading, legend, link, section, swatch } from "../parts/blocks";
import { follow, icicle, parseRoute, type Route } from "../parts/icicle";
import { bars, list, minor, numbers, texts } from "../parts/list";
import { supervisionBranch } from "../supervision";
import { nodeBranch } from "../tree";

const LEVELS = 9;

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
      minor(
        numbers(
          "Share",
          (part) => part.bytes,
          (bytes) => share(bytes, branch.bytes),
        ),
      ),
      texts(
        "Part",
        (part) => part.name,
        (part) => [swatch(part.hue), link(part.href, code(part.name))],
      ),
      minor(texts("What", (part) => part.aside ?? null)),
    ],
  );
  return [
    heading(
      "Retained memory",
      "What would be freed with each owner and each path. Every binary counts once. Heaps count in full, resident " +
        "or not, and the VM's own memory is only in the ledger. Click to zoom.",
    ),
    el(
      "div",
      "card",
      icicle({ root, focus, addressOf, levels: LEVELS }),
      legend([
        ["heap", "processes"],
        ["mailbox", "messages"],
        ["binary", "binaries"],
        ["ets", "tables"],
        ["store", "other stores"],
        ["spare", "not in use"],
        ["rest", "not broken down"],
      ]),
    ),
    supervision &&
      choices("Divide the memory", [
        { text: "By kind of process", href: address("retained"), isChosen: !by },
        {
          text: "By application and supervisor",
          href: address("retained", { by: "supervisor" }),
          isChosen: !!by,
        },
      ]),
    branch.parts.length > 0 && section("Its parts", parts),
  ];
}
