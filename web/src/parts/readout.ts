// A line of text about the one part of a drawing that the mouse, a finger or the arrow keys have chosen.
import { el, fill } from "../dom";

const STEPS: Record<string, number> = {
  ArrowLeft: -1,
  ArrowUp: -1,
  ArrowRight: 1,
  ArrowDown: 1,
  Home: -Infinity,
  End: Infinity,
};

/** The drawing is one stop of the Tab key, however many parts it has. */
export function readout(drawing: HTMLElement, parts: { element: HTMLElement; text: string }[]): HTMLElement {
  const line = el("p", { class: "readout", role: "status" });
  let current: number | undefined;
  const choose = (index: number | undefined) => {
    parts[current ?? -1]?.element.classList.remove("chosen");
    current = index;
    const part = parts[index ?? -1];
    part?.element.classList.add("chosen");
    fill(line, part?.text);
  };
  for (const [index, { element }] of parts.entries())
    element.onpointerenter = () => {
      choose(index);
    };
  // A finger leaves as soon as it is lifted.
  drawing.onpointerleave = (event) => {
    if (event.pointerType === "mouse" && document.activeElement !== drawing) choose(undefined);
  };
  drawing.onfocus = () => {
    choose(current ?? 0);
  };
  drawing.onblur = () => {
    choose(undefined);
  };
  drawing.onkeydown = (event) => {
    const step = STEPS[event.key];
    if (!step || event.altKey || event.metaKey) return;
    event.preventDefault();
    choose(Math.min(Math.max((current ?? 0) + step, 0), parts.length - 1));
  };
  return line;
}
