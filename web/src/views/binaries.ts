// Off-heap binaries, each once, with all that hold it.
import { address, parameter } from "../address";
import { type Binary, isWhole, type NodeData, type Owner, type WholeNode } from "../data";
import { type Content, el } from "../dom";
import { count, plural, size } from "../format";
import { ownerLink } from "../links";
import { breakdown, code, figures, heading, link, note, quiet, section } from "../parts/blocks";
import { bars, type Column, list, numbers, sizes, texts } from "../parts/list";

type Row = Binary & { index: number; holderCount: number };

function liveness(live: boolean | null): string {
  return live === null ? "unknown" : live ? "live" : "dead";
}

function numbered(node: WholeNode): Row[] {
  return node.binaries.map((binary, index) => ({
    ...binary,
    index,
    holderCount: node.binary_holder_counts[index] ?? 0,
  }));
}

function binaryColumns(node: NodeData, isShown: (owner: Owner) => boolean): Column<Row>[] {
  const holders = (row: Row): Content => {
    const first = row.holders.find(isShown);
    if (!first) return quiet("nothing that can be seen");
    const others = row.holderCount > 1 && quiet(` and ${count(row.holderCount - 1)} more`);
    return [ownerLink(node, first, first.path), " ", code(first.path), others];
  };
  return [
    {
      ...numbers("Binary", (row) => -row.index),
      show: (row) => link(address("binary", { n: row.index }), `#${row.index + 1}`),
    },
    bars("Size", (row) => row.size_bytes, "binary"),
    sizes("Used", (row) => row.used_bytes),
    texts("State", (row) => liveness(row.live)),
    texts(
      "Held by",
      (row) => row.holders.map((owner) => `${owner.holder} ${owner.path ?? ""}`).join(" "),
      holders,
    ),
  ];
}

export function binariesOf(node: NodeData, isOwner: (owner: Owner) => boolean): Content {
  const rows = isWhole(node) ? numbered(node).filter((binary) => binary.holders.some(isOwner)) : [];
  const columns = binaryColumns(node, isOwner);
  return (
    rows.length > 0 &&
    section("Its binaries among the node's largest", list({ name: "binaries", rows, firstRows: 8 }, columns))
  );
}

export function binaries(node: WholeNode): Content {
  const { total } = node;
  const holders = list({ name: "holders", rows: node.holders, count: node.counts.holders, firstRows: 10 }, [
    texts(
      "Holder",
      (row) => row.holder,
      (row) => ownerLink(node, row),
    ),
    bars("Refers to", (row) => row.binary_bytes, "binary"),
    numbers("Binaries", (row) => row.count),
    sizes("Live", (row) => row.live_bytes),
    sizes("Of that, pinned", (row) => row.pinned_bytes),
    sizes("In messages", (row) => row.queued_bytes),
    sizes("Dead", (row) => row.dead_bytes),
  ]);
  const number = total.count + (total.unheld_count ?? 0);
  const largest = list(
    { name: "binaries", rows: numbered(node), count: number, isSearchable: true },
    binaryColumns(node, () => true),
  );
  return [
    heading(
      "Binaries",
      `${plural(number, "binary", "binaries")} off the heaps, with ${size(total.binary_bytes + (total.unheld_bytes ?? 0))}.`,
    ),
    el(
      "div",
      "card",
      breakdown([
        { name: "live", bytes: total.live_bytes - total.pinned_bytes, hue: "binary" },
        { name: "pinned by small slices", bytes: total.pinned_bytes, hue: "native" },
        { name: "in messages", bytes: total.queued_bytes, hue: "mailbox" },
        { name: "dead, waiting for a collection", bytes: total.dead_bytes, hue: "spare" },
        { name: "perhaps in use", bytes: total.doubtful_bytes, hue: "rest" },
        { name: "held by nothing that can be seen", bytes: total.unheld_bytes ?? 0, hue: "vm" },
      ]),
      node.crash &&
        note(
          `The VM counted ${size(node.vm.binary ?? null)}. A crash dump has only those that processes and persistent terms reach.`,
        ),
    ),
    section("Holders", holders),
    section("The largest", largest),
  ];
}

export function binary(node: WholeNode): Content {
  const row = numbered(node)[Number(parameter("n"))];
  if (!row) return heading("That binary is not in this report");
  const holders = list({ name: "holders", rows: row.holders, count: row.holderCount, kept: "the first" }, [
    texts(
      "Holder",
      (owner) => owner.holder,
      (owner) => ownerLink(node, owner, owner.path),
    ),
    texts(
      "Path",
      (owner) => owner.path,
      (owner) => code(owner.path),
    ),
    sizes("Uses", (owner) => owner.used_bytes),
    texts("State", (owner) => liveness(owner.live)),
  ]);
  return [
    heading(
      `Binary #${row.index + 1}`,
      "What is not used is pinned by its holders' slices, or is spare room for appending.",
    ),
    figures(
      ["Size", size(row.size_bytes)],
      ["Used", size(row.used_bytes)],
      ["Spare", size(row.spare_bytes)],
      ["State", liveness(row.live)],
      ["References", count(row.reference_count)],
      ["Of those, unseen", count(row.unseen_count)],
    ),
    section("Holders", holders),
  ];
}
