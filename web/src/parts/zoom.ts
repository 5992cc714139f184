// The span of time that a view's charts are zoomed to. It is kept in the address, and they all share it.
import { parameter, remember } from "../address";
import { el } from "../dom";
import { note } from "./blocks";

/** In seconds. */
export type Span = [from: number, to: number];

export function currentZoom(): Span | undefined {
  const [from = NaN, to = NaN] = parameter("zoom").split("_").map(Number);
  return Number.isFinite(to - from) && from < to ? [from, to] : undefined;
}

/** A "zoomchange" event goes to every element of the class "zoomable". */
export function setZoom(span: Span | undefined): void {
  remember({ zoom: span?.map((seconds) => seconds.toFixed(3)).join("_") });
  for (const element of document.querySelectorAll(".zoomable"))
    element.dispatchEvent(new Event("zoomchange"));
}

/** Says how to use the charts, and has the way out of a zoom. */
export function zoomNote(lead = ""): HTMLElement {
  const out = el("button", { type: "button", class: "zoomable" }, "Zoom out");
  const update = () => (out.hidden = !currentZoom());
  out.addEventListener("zoomchange", update);
  out.onclick = () => {
    setZoom(undefined);
    out.closest("section")?.querySelector<HTMLElement>(".chart")?.focus();
  };
  update();
  return note(lead, "Point, touch or use the arrow keys for values. Drag or press + to zoom. ", out);
}
