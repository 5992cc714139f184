// Who sent the messages of one shape.
import type { Mailbox, NodeData } from "../data";
import { type Content, el } from "../dom";
import { count, plural } from "../format";
import { processLink, processName } from "../links";
import { quiet } from "./blocks";
import { type Column, texts } from "./list";

const UNFOLDED = 12;

export function sendersColumn(node: NodeData): Column<Mailbox> {
  const names = new Map(node.processes.map((process) => [process.pid, processName(process)]));
  const nameOf = (sender: string) => names.get(sender) ?? sender;
  const linked = (senders: string[]) =>
    senders.map((sender, index) => [index > 0 && ", ", processLink(node, sender, nameOf(sender))]);

  function show({ senders, sender_count: total, has_more_senders: hasMore }: Mailbox): Content {
    if (!senders) return "?";
    const rest = senders.slice(UNFOLDED);
    const missing = total - senders.length;
    return [
      linked(senders.slice(0, UNFOLDED)),
      rest.length > 0 &&
        el("details", "", el("summary", "", plural(rest.length, "more sender")), linked(rest)),
      missing > 0 &&
        quiet(
          `${hasMore ? "At least " : ""}${count(missing)} more, who sent no more than these, are left out.`,
        ),
    ];
  }
  return texts("Senders", (row) => row.senders?.map(nameOf).join(", ") ?? "?", show);
}
