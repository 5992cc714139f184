// The allocators' carriers, drawn to scale, so that mostly empty ones stand out.
import { hierarchy, treemap } from "d3-hierarchy";
import type { Allocator, Carrier, WholeNode } from "../data";
import { type Content, el, percent } from "../dom";
import { count, largest, plural, share, size, sum } from "../format";
import { ownerLink } from "../links";
import { code, heading, legend, note, pruned, quiet, section } from "../parts/blocks";
import { bars, list, numbers, sizes, texts } from "../parts/list";
import { readout } from "../parts/readout";

// The map of the largest allocator, and the height that a smaller one narrows at. In pixels of a wide window.
const WIDTH = 1000;
const HEIGHT = 200;
const LEAST_HEIGHT = 26;
const LABELLED = { width: 70, height: 36 };

interface Tile {
  bytes: number;
  /** Absent from the tile that stands for those left out. */
  carrier?: Carrier;
  tiles?: Tile[];
}

function level(bytes: number | null, whole: number, kind: string): Content {
  if (!bytes) return null;
  const part = el("span", kind);
  part.style.height = percent(bytes / whole);
  return part;
}

function describe({ carrier, bytes }: Tile): string {
  if (!carrier) return `${size(bytes)} of carriers that were left out`;
  return (
    `${size(bytes)}, ${carrier.kind.replace("_", "-")}, of instance ${count(carrier.instance)}: ` +
    `${size(carrier.block_bytes)} in ${plural(carrier.block_count, "block")}, ${size(carrier.free_bytes)} free`
  );
}

function drawTile({ carrier, bytes }: Tile, isLabelled: boolean): HTMLElement {
  if (!carrier) return el("div", "tile rest");
  return el(
    "div",
    "tile",
    level(carrier.block_bytes, bytes, "heap"),
    level(carrier.free_bytes, bytes, "binary"),
    isLabelled && el("div", "label", el("b", "", size(bytes)), `${share(carrier.block_bytes, bytes)} in use`),
  );
}

function carrierMap(allocator: Allocator, carriers: Carrier[], largestBytes: number): HTMLElement {
  const tiles: Tile[] = carriers.map((carrier) => ({ bytes: carrier.size_bytes, carrier }));
  tiles.sort((a, b) => b.bytes - a.bytes);
  const missing = (allocator.carrier_bytes ?? 0) - sum(tiles, (tile) => tile.bytes);
  if (missing > 0 && carriers.length < (allocator.carrier_count ?? 0)) tiles.push({ bytes: missing });
  const area = (WIDTH * HEIGHT * (allocator.carrier_bytes ?? 0)) / largestBytes;
  const height = Math.max(area / WIDTH, LEAST_HEIGHT);
  const root = hierarchy<Tile>({ bytes: 0, tiles }, (tile) => tile.tiles).sum((tile) => tile.bytes);
  const placed = treemap<Tile>().size([area / height, height])(root).children ?? [];
  const label = `${plural(allocator.carrier_count, "carrier")} of ${allocator.name}, ${count(allocator.sparse_count)} mostly empty`;
  const map = el("div", {
    class: "map",
    role: "group",
    tabindex: "0",
    "aria-label": `${label}. The arrow keys move.`,
  });
  map.style.height = `${height}px`;
  const drawn = placed.map(({ data, x0, x1, y0, y1 }) => {
    const tile = map.appendChild(drawTile(data, x1 - x0 >= LABELLED.width && y1 - y0 >= LABELLED.height));
    tile.style.inset = [y0 / height, 1 - x1 / WIDTH, 1 - y1 / height, x0 / WIDTH].map(percent).join(" ");
    return { element: tile, text: describe(data) };
  });
  return el("div", "", map, readout(map, drawn));
}

function maps(node: WholeNode): HTMLElement {
  const largestBytes = largest(node.allocators, (allocator) => allocator.carrier_bytes);
  const rows = node.allocators
    .filter((allocator) => allocator.carrier_bytes)
    .map((allocator) => [
      el(
        "p",
        "",
        code(allocator.name),
        quiet(
          `${size(allocator.carrier_bytes)}, ${share(allocator.block_bytes, allocator.carrier_bytes ?? 0)} in use`,
        ),
      ),
      carrierMap(
        allocator,
        node.carriers.filter((carrier) => carrier.allocator === allocator.name),
        largestBytes,
      ),
    ]);
  const omitted = node.counts.carriers - node.carriers.length;
  return el(
    "div",
    "card carriers",
    legend([
      ["heap", "blocks in use"],
      ["binary", "free, and resident"],
      ["spare", "not resident"],
    ]),
    el("div", "maps", rows),
    note("Point at a carrier, touch it or use the arrow keys for its figures."),
    omitted > 0 &&
      pruned(`the ${count(omitted)} carriers with the least free space are drawn as one, hatched`),
  );
}

export function carriers(node: WholeNode): Content {
  const allocators = list({ name: "allocators", rows: node.allocators }, [
    texts(
      "Allocator",
      (row) => row.name,
      (row) => code(row.name),
    ),
    bars("Carriers", (row) => row.carrier_bytes, "heap"),
    sizes("Blocks", (row) => row.block_bytes),
    sizes("Free, resident", (row) => row.free_bytes),
    numbers("Count", (row) => row.carrier_count),
    numbers("Mostly empty", (row) => row.sparse_count),
  ]);
  const pins = list({ name: "owners", rows: node.pins, count: node.counts.pins, firstRows: 10 }, [
    texts(
      "Owner",
      (row) => row.holder,
      (row) => ownerLink(node, row),
    ),
    bars("Free space", (row) => row.free_bytes, "binary"),
    numbers("Blocks", (row) => row.block_count),
    numbers("Carriers", (row) => row.carrier_count),
    texts(
      "Allocator",
      (row) => row.allocator,
      (row) => code(row.allocator),
    ),
  ]);
  const cached = node.ledger.find((line) => line.name === "cached_segments")?.bytes;
  return [
    heading(
      "Carriers",
      "The VM takes memory in carriers, and gives one back only when its last block is freed. ",
      cached ? `Besides these, it keeps ${size(cached)} of freed ones for reuse.` : "",
    ),
    node.carriers.length
      ? maps(node)
      : note("This source does not have the carriers one by one. A running node, a snapshot or a core does."),
    node.pins.length > 0 && section("Who keeps the mostly empty ones", pins),
    section("Allocators", allocators),
  ];
}
