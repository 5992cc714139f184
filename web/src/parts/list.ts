// A table that can be sorted and searched. That, and how far it is unfolded, is kept in the address.
import { parameter, remember } from "../address";
import type { Quantity } from "../data";
import { type Content, el, fill } from "../dom";
import { count, largest, size } from "../format";
import { matcher } from "../search";
import { type Hue, meter, note, pruned } from "./blocks";

const FIRST_ROWS = 25;
const MORE_ROWS = 200;
const FITTING = 3; // columns, in a narrow window

export interface Column<Row> {
  title: string;
  /** What it is sorted by; text is also what is searched. */
  value: (row: Row) => string | Quantity;
  show: (row: Row, rows: Row[]) => Content;
  isNumber?: boolean;
}

export function texts<Row>(
  title: string,
  value: (row: Row) => string | null,
  show: (row: Row) => Content = value,
): Column<Row> {
  return { title, value, show };
}

export function numbers<Row>(title: string, value: (row: Row) => Quantity, write = count): Column<Row> {
  const show = (row: Row) => el("span", value(row) ? "" : "quiet", write(value(row)));
  return { title, value, show, isNumber: true };
}

export function sizes<Row>(title: string, value: (row: Row) => Quantity): Column<Row> {
  return numbers(title, value, size);
}

/** Sizes with a bar beside each, which is full for the largest. */
export function bars<Row>(title: string, value: (row: Row) => Quantity, hue: Hue, write = size): Column<Row> {
  const length = (row: Row) => Math.abs(value(row) ?? 0);
  let longest: number | undefined;
  const show = (row: Row, rows: Row[]) => {
    longest ??= largest(rows, length) || 1;
    return el(
      "span",
      "measured",
      write(value(row)),
      meter(length(row) / longest, (value(row) ?? 0) < 0 ? "spare" : hue),
    );
  };
  return { title, value, show, isNumber: true };
}

export interface ListPlan<Row> {
  /** In the plural. It also names the list's state in the address. */
  name: string;
  rows: Row[];
  /** How many rows there were before the report was pruned. */
  count?: number;
  /** Which rows were kept, if not the largest. */
  kept?: string;
  firstRows?: number;
  isSearchable?: boolean;
}

/** `order` is a column's title, with "-" in front for the reverse of its natural order. Unknown values come last. */
function sorted<Row>(rows: Row[], columns: Column<Row>[], order: string): Row[] {
  const column = columns.find(({ title }) => title === order.replace(/^-/, ""));
  if (!column) return rows;
  const sign = order.startsWith("-") ? -1 : 1;
  const collator = new Intl.Collator("en", { numeric: true });
  return rows
    .map((row) => ({ row, key: column.value(row) }))
    .sort(({ key: a }, { key: b }) => {
      if (a === null || b === null) return Number(a === null) - Number(b === null);
      return (
        sign * (typeof a === "number" && typeof b === "number" ? b - a : collator.compare(`${a}`, `${b}`))
      );
    })
    .map(({ row }) => row);
}

function matching<Row>(rows: Row[], columns: Column<Row>[], search: string): Row[] {
  if (!search) return rows;
  const matches = matcher(search);
  const searched = columns.filter((column) => !column.isNumber);
  return rows.filter((row) => matches(searched.map((column) => column.value(row)).join(" ")));
}

function cellClass<Row>(column: Column<Row>): string {
  return column.isNumber ? "number" : "text";
}

function pruning<Row>({ name, rows, count: total = 0, kept = "the largest" }: ListPlan<Row>): Content {
  return total > rows.length && pruned(`it has ${count(rows.length)} of ${count(total)} ${name}: ${kept}`);
}

export function list<Row>(plan: ListPlan<Row>, wanted: (Column<Row> | false)[]): HTMLElement {
  const columns = wanted
    .filter((column) => column !== false)
    .filter((column) => column.isNumber ?? plan.rows.some((row) => column.value(row)));
  const firstRows = plan.firstRows ?? FIRST_ROWS;
  const [searchKey, orderKey, roomKey] = [`${plan.name}.find`, `${plan.name}.by`, `${plan.name}.rows`];
  let room = Math.max(Number(parameter(roomKey)) || 0, firstRows);

  const body = el("tbody", "");
  const status = el("span", { class: "quiet", role: "status" });
  const more = el("button", { type: "button" }, "Show more");
  const search = el("input", { type: "search", placeholder: "Search", "aria-label": `Search ${plan.name}` });
  const headers = columns.map((column) => {
    const button = el("button", { type: "button" }, column.title);
    button.onclick = () => {
      remember({ [orderKey]: parameter(orderKey) === column.title ? `-${column.title}` : column.title });
      draw();
    };
    return { column, cell: el("th", { scope: "col", class: cellClass(column) }, button) };
  });

  function draw(): void {
    const order = parameter(orderKey);
    const rows = sorted(matching(plan.rows, columns, search.value), columns, order);
    for (const { column, cell } of headers) {
      if (order.replace(/^-/, "") !== column.title) cell.removeAttribute("aria-sort");
      else
        cell.setAttribute(
          "aria-sort",
          order.startsWith("-") === !column.isNumber ? "descending" : "ascending",
        );
    }
    const cells = (row: Row) =>
      columns.map((column) => el("td", cellClass(column), column.show(row, plan.rows)));
    fill(
      body,
      rows.slice(0, room).map((row) => el("tr", "", cells(row))),
    );
    more.hidden = rows.length <= room;
    const matches = search.value && `${count(rows.length)} of ${count(plan.rows.length)} match`;
    fill(status, more.hidden ? matches : `${count(room)} of ${count(rows.length)}${matches && " matches"}`);
  }

  search.value = parameter(searchKey);
  search.oninput = () => {
    remember({ [searchKey]: search.value });
    draw();
  };
  more.onclick = () => {
    const next = room;
    room += MORE_ROWS;
    remember({ [roomKey]: room });
    draw();
    // The button may be gone now, and the focus with it.
    body.rows[next]?.querySelector("a")?.focus({ preventScroll: true });
  };
  draw();
  if (!plan.rows.length)
    return el("div", "list", plan.count ? pruning(plan) : note(`The source lists no ${plan.name}.`));
  const titles = headers.map(({ cell }) => cell);
  const head = el("thead", "", el("tr", "", titles));
  return el(
    "div",
    "list",
    (plan.isSearchable ?? plan.rows.length > firstRows) && search,
    el(
      "div",
      "scroll",
      el("table", { class: columns.length > FITTING ? "wide" : "", "aria-label": plan.name }, head, body),
    ),
    el("div", "more", more, status),
    pruning(plan),
  );
}
