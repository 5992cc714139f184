// What processes and tables have in common: an icicle of their paths, and the lists of holders and shapes.
import { amended, parameter } from "../address";
import type { Detail } from "../data";
import { type Content, el } from "../dom";
import { code, type Hue, link, quiet, section } from "./blocks";
import { type Branch, findRoute, icicle, parseRoute } from "./icicle";
import { bars, list, numbers, sizes, texts } from "./list";

const LEVELS = 8;

/** Other views know a path, and the icicle's own links a route. */
export function pathIcicle(root: Branch): HTMLElement {
  const path = parameter("path");
  const focus =
    (path ? findRoute(root, (branch) => branch.path === path || branch.fullName === path) : undefined) ??
    parseRoute(parameter("at"));
  return icicle({
    root,
    focus,
    levels: LEVELS,
    addressOf: (route) => amended({ at: route.join("."), path: null }),
  });
}

export function withSample(shape: string | null, sample: string | null): Content {
  return [code(shape), sample !== null && el("div", "sample", quiet(code(sample)))];
}

export function holdersSection({ holders }: Detail, hue: Hue): HTMLElement {
  return section(
    "Holders",
    list({ name: "paths", ...holders, firstRows: 12 }, [
      bars("Retained", (row) => row.retained_bytes, hue),
      numbers("Terms", (row) => row.count),
      texts(
        "Path",
        (row) => `${row.label ?? ""} ${row.path}`.trim(),
        (row) => [
          link(amended({ path: row.path, at: null }), code(row.label ?? row.path)),
          row.ends_in_slot && row.origin !== null && el("div", "quiet", row.origin),
        ],
      ),
      texts(
        "Shape",
        (row) => row.shape_label ?? row.shape,
        (row) => withSample(row.shape_label ?? row.shape, row.sample),
      ),
    ]),
  );
}

export function shapesSection({ shapes }: Detail, hue: Hue): HTMLElement {
  return section(
    "Shapes",
    list({ name: "shapes", ...shapes, firstRows: 12 }, [
      bars("Retained", (row) => row.retained_bytes, hue),
      sizes("Shallow", (row) => row.shallow_bytes),
      numbers("Count", (row) => row.count),
      texts(
        "Shape",
        (row) => row.label ?? row.shape,
        (row) => code(row.label ?? row.shape),
      ),
    ]),
  );
}
