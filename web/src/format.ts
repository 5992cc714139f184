// Figures and names, written as the command line writes them.
import type { Frame, Quantity } from "./data";

const UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
const ELIXIR = "Elixir.";

/** As printf rounds, and toFixed does not: 1.25 becomes 1.2. */
function decimals(digits: number): Intl.NumberFormat {
  return new Intl.NumberFormat("en-US", {
    minimumFractionDigits: digits,
    maximumFractionDigits: digits,
    roundingMode: "halfEven",
    signDisplay: "negative",
    useGrouping: false,
  });
}

const WHOLES = decimals(0);
const TENTHS = decimals(1);

export function size(bytes: Quantity): string {
  if (bytes === null) return "?";
  if (bytes < 0) return `−${size(-bytes)}`;
  let value = bytes;
  let unit = 0;
  for (; value >= 1023.5; unit++) value /= 1024;
  return `${(unit && value < 99.95 ? TENTHS : WHOLES).format(value)}\u00a0${UNITS[unit] ?? ""}`;
}

export function change(bytes: Quantity): string {
  return bytes !== null && bytes > 0 ? `+${size(bytes)}` : size(bytes);
}

const COUNTS = new Intl.NumberFormat("en-US");

export function count(number: Quantity): string {
  return number === null ? "?" : COUNTS.format(number);
}

export function plural(number: Quantity, one: string, many = `${one}s`): string {
  return `${count(number)} ${number === 1 ? one : many}`;
}

export function share(part: Quantity, whole: number): string {
  return part === null || !whole ? "?" : `${TENTHS.format((100 * part) / whole).replace("-", "−")}%`;
}

export function duration(ms: Quantity): string {
  if (ms === null) return "?";
  if (ms < 1000) return `${ms.toFixed(ms < 10 ? 1 : 0)} ms`;
  if (ms < 120_000) return `${(ms / 1000).toFixed(1)} s`;
  return ms < 7_200_000 ? `${(ms / 60_000).toFixed(1)} min` : `${(ms / 3_600_000).toFixed(1)} h`;
}

export function date(seconds: number): string {
  const time = new Date(seconds * 1000);
  return Number.isNaN(time.getTime()) ? "?" : `${time.toISOString().slice(0, 19).replace("T", " ")} UTC`;
}

/** "12-31 05:05:46", in UTC. */
export function moment(ms: Quantity): string {
  return ms === null ? "?" : date(ms / 1000).slice(5, 19);
}

/** A sentence that begins with a path or with code stays as it is. */
export function capital(sentence: string): string {
  return sentence.replace(/^[a-z](?=[a-z]*,? )/, (letter) => letter.toUpperCase());
}

export function atom(text: string | null): string {
  return text === null ? "?" : text.startsWith(ELIXIR) ? text.slice(ELIXIR.length) : text;
}

/** Each module is written in its own language. */
export function functionName(frame: Frame | null): string {
  if (!frame?.module || frame.function === null) return "?";
  return `${atom(frame.module)}${frame.module.startsWith(ELIXIR) ? "." : ":"}${frame.function}/${frame.arity ?? "?"}`;
}

/** "cache.erl:44", or nothing. */
export function place(frame: Pick<Frame, "file" | "line"> | null): string {
  return frame?.line ? `${frame.file?.split("/").pop() ?? "line"}:${frame.line}` : "";
}

export function sum<Row>(rows: Row[], value: (row: Row) => number): number {
  return rows.reduce((total, row) => total + value(row), 0);
}

/** Zero for none. Math.max fails on a list of some 100,000. */
export function largest<Row>(rows: Row[], value: (row: Row) => Quantity): number {
  return rows.reduce((most, row) => Math.max(most, value(row) ?? 0), 0);
}

/** One word of a shell command. */
export function shellWord(word: string): string {
  return /^[\w./:@=+,-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}
