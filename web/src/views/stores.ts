// The smaller stores, and native memory.
import type { Blocks, WholeNode } from "../data";
import type { Content } from "../dom";
import { atom, count, size } from "../format";
import { ownerLink, withPidLinks } from "../links";
import { code, columns, figures, heading, note, pile, section } from "../parts/blocks";
import { bars, type Column, list, type ListPlan, numbers, sizes, texts } from "../parts/list";

function store<Row>(title: string, plan: ListPlan<Row>, wanted: Column<Row>[]): Content {
  return plan.rows.length > 0 && section(title, list({ firstRows: 8, ...plan }, wanted));
}

function codes<Row>(title: string, value: (row: Row) => string | null) {
  return texts(title, value, (row) => code(value(row)));
}

function blocks(title: string, name: string, rows: Blocks[], total: number): Content {
  return store(title, { name, rows, count: total }, [
    bars("Size", (row) => row.bytes, "native"),
    numbers("Blocks", (row) => row.block_count),
    sizes("Each", (row) => Math.floor(row.bytes / row.block_count)),
    codes("Allocator", (row) => row.allocator),
    codes("Tag", (row) => [row.origin, row.type].filter(Boolean).join(" ")),
  ]);
}

function termStores(node: WholeNode): Content {
  return [
    store(
      "Persistent terms",
      { name: "kinds of key", rows: node.persistent_terms, count: node.counts.persistent_terms },
      [
        bars("With binaries", (row) => row.memory_bytes + row.binary_bytes, "store"),
        numbers("Terms", (row) => row.count),
        codes("Key", (row) => row.key),
        codes("Shape", (row) => row.shape),
      ],
    ),
    store("Timers", { name: "kinds of timer", rows: node.timers, count: node.counts.timers }, [
      bars("Memory", (row) => row.memory_bytes, "store"),
      numbers("Timers", (row) => row.count),
      codes("Message", (row) => row.shape),
      texts(
        "Most are for",
        (row) => row.pid ?? row.name,
        (row) => withPidLinks(node, row.pid ?? atom(row.name)),
      ),
    ]),
    store("Ports", { name: "drivers", rows: node.ports, count: node.counts.ports }, [
      bars("Memory", (row) => row.memory_bytes, "store"),
      sizes("Queued", (row) => row.queue_bytes),
      numbers("Ports", (row) => row.count),
      codes("Driver", (row) => row.driver),
    ]),
    store("Connections", { name: "connections", rows: node.connections }, [
      bars("Queued", (row) => row.queue_bytes, "store"),
      codes("Node", (row) => row.node),
    ]),
    store("Modules", { name: "modules", rows: node.modules, count: node.counts.modules }, [
      bars(
        "Size",
        (row) => (row.code_bytes === null ? null : row.code_bytes + (row.literal_bytes ?? 0)),
        "vm",
      ),
      sizes("Of that, literals", (row) => row.literal_bytes),
      codes("Module", (row) => atom(row.name)),
    ]),
  ];
}

function nativeStores(node: WholeNode): Content {
  return [
    store(
      "NIF resources",
      { name: "types of resource", rows: node.resources, count: node.counts.resources },
      [
        bars("Memory", (row) => row.memory_bytes, "native"),
        numbers("Count", (row) => row.count),
        codes("Type", (row) => [row.module, row.name].filter(Boolean).join(" ")),
        texts(
          "Most are held by",
          (row) => row.holders[0]?.holder ?? null,
          (row) => row.holders[0] && ownerLink(node, row.holders[0]),
        ),
      ],
    ),
    blocks("Blocks that no root reaches", "kinds of block", node.unreached, node.counts.unreached),
    blocks("Allocation tags", "tags", node.tags, node.counts.tags),
    store("Native libraries", { name: "libraries", rows: node.libraries }, [codes("Path", (path) => path)]),
  ];
}

export function stores(node: WholeNode): Content {
  const { atoms } = node;
  return [
    heading(
      "Stores",
      "The figures of erlang:memory(), and what lies outside processes, tables and binaries.",
    ),
    figures(...Object.entries(node.vm).map(([name, bytes]): [string, string] => [name, size(bytes)]), [
      `atoms, of ${count(atoms.limit)}`,
      count(atoms.count),
    ]),
    atoms.pattern !== null &&
      note(
        `${count(atoms.pattern_count)} of the ${count(atoms.sample_count)} newest atoms look like `,
        code(atoms.pattern),
      ),
    columns(pile(termStores(node)), pile(nativeStores(node))),
  ];
}
