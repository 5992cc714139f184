// The small pieces that views are laid out with.
import { type Content, el, percent } from "../dom";
import { capital, size } from "../format";

/** What a colour stands for; styles/theme.css has a class for each. */
export type Hue = "heap" | "mailbox" | "binary" | "ets" | "store" | "native" | "vm" | "spare" | "rest";

export function heading(title: Content, ...lead: Content[]): HTMLElement {
  return el(
    "div",
    "heading",
    el("h1", { tabindex: "-1" }, title),
    lead.some(Boolean) && el("p", "lead", lead),
  );
}

/** A heading, with figures or choices at its side. */
export function masthead(...content: Content[]): HTMLElement {
  return el("div", "masthead", content);
}

/** Cards one below the other. */
export function pile(...content: Content[]): HTMLElement {
  return el("div", "stack", content);
}

export function section(title: string, ...content: Content[]): HTMLElement {
  return el("section", "card", el("h2", "", title), content);
}

export function columns(...content: Content[]): HTMLElement {
  return el("div", "columns", content);
}

export function note(...content: Content[]): HTMLElement {
  return el("p", "note", content);
}

/** A long path or shape breaks between its steps or fields. */
export function code(text: string | null): HTMLElement | null {
  if (!text) return null;
  const pieces = text.split(/(?<=[,:])(?! )|(?=\.)/);
  return el(
    "code",
    "",
    pieces.map((piece, index) => [index > 0 && el("wbr", ""), piece]),
  );
}

/** Says what the file leaves out. */
export function pruned(what: string): HTMLElement {
  return el("p", "note pruned", `To keep the file small, ${what}. `, code("--limit 0"), " keeps everything.");
}

export function link(href: string, ...content: Content[]): HTMLAnchorElement {
  return el("a", { href }, content);
}

export function quiet(...content: Content[]): HTMLElement {
  return el("span", "quiet", content);
}

export function command(text: string): HTMLElement {
  return el("code", "command", text);
}

export function warnings(sentences: string[]): Content {
  return (
    sentences.length > 0 &&
    el(
      "ul",
      { class: "warnings", "aria-label": "Warnings" },
      sentences.map((sentence) => el("li", "", capital(sentence))),
    )
  );
}

export function figures(...pairs: (false | [name: string, value: Content])[]): HTMLElement {
  return el(
    "dl",
    "figures",
    pairs.map((pair) => pair && el("div", "", el("dt", "", pair[0]), el("dd", "", pair[1]))),
  );
}

export function swatch(hue: Hue): HTMLElement {
  return el("span", `swatch ${hue}`);
}

export function legend(entries: [Hue, string][]): HTMLElement {
  return el(
    "ul",
    "legend",
    entries.map(([hue, text]) => el("li", "", swatch(hue), text)),
  );
}

export function meter(share: number, hue: Hue): HTMLElement {
  const level = el("span", hue);
  level.style.width = percent(Math.min(Math.max(share, 0), 1));
  return el("span", "meter", level);
}

export interface Slice {
  name: string;
  bytes: number;
  hue: Hue;
}

/** A whole and its parts. The figures must also be there as text. */
export function stackedBar(slices: Slice[]): HTMLElement {
  const parts = slices.map((slice) => {
    const part = el("span", { class: slice.hue, title: `${slice.name}: ${size(slice.bytes)}` });
    part.style.flexGrow = String(slice.bytes);
    return slice.bytes > 0 && part;
  });
  return el("div", { class: "stacked", "aria-hidden": "true" }, parts);
}

export function breakdown(slices: Slice[]): Content {
  const shown = slices.filter((slice) => slice.bytes > 0);
  return (
    shown.length > 0 && [
      stackedBar(shown),
      legend(shown.map((slice) => [slice.hue, `${size(slice.bytes)} ${slice.name}`])),
    ]
  );
}

/** Links that choose between forms of one view. */
export function choices(
  label: string,
  options: { text: string; href: string; isChosen: boolean }[],
): HTMLElement {
  return el(
    "nav",
    { class: "choices", "aria-label": label },
    options.map(({ text, href, isChosen }) =>
      el("a", { href, "aria-current": isChosen ? "true" : "" }, text),
    ),
  );
}
