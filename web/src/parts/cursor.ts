// Moves a chart's cursor, and so shows its values, for those who have no mouse.
import type uPlot from "uplot";
import { setZoom, type Span } from "./zoom";

const PAGE = 10; // samples
const LEAST_SPAN = 0.1; // seconds

function shownSpan(plot: uPlot): Span {
  return [plot.scales.x?.min ?? 0, plot.scales.x?.max ?? 0];
}

/** The indexes of the samples that are in view. */
function shownSamples(plot: uPlot): number[] {
  const [from, to] = shownSpan(plot);
  return Array.from(plot.data[0]).flatMap((time, index) => (time >= from && time <= to ? [index] : []));
}

/** The first of those in view that has the highest score. */
function best(plot: uPlot, score: (index: number) => number): number | undefined {
  return shownSamples(plot).reduce<number | undefined>(
    (found, index) => (found === undefined || score(index) > score(found) ? index : found),
    undefined,
  );
}

function highest(plot: uPlot): number | undefined {
  return best(plot, (index) => plot.data[1]?.[index] ?? 0);
}

/** Halves or doubles the span around a time. */
function zoomAround(plot: uPlot, time: number, factor: number, whole: Span): void {
  const [from, to] = shownSpan(plot);
  const span: Span = [
    Math.max(time - (time - from) * factor, whole[0]),
    Math.min(time + (to - time) * factor, whole[1]),
  ];
  if (span[1] - span[0] >= (whole[1] - whole[0]) * 0.999) setZoom(undefined);
  else if (span[1] - span[0] >= LEAST_SPAN) setZoom(span);
}

/** `tell` is given each sample that a key moves to. The focus begins at the highest of the first series. */
export function steer(frame: HTMLElement, plot: uPlot, whole: Span, tell: (index: number) => void): void {
  let current: number | undefined;
  const moveTo = (index: number | undefined) => {
    if (index === undefined) return;
    current = index;
    const left = plot.valToPos(plot.data[0][index] ?? 0, "x");
    plot.setCursor({ left: Math.max(left, 0), top: 0 });
    // Several samples may share a pixel.
    plot.setLegend({ idx: index });
    tell(index);
  };
  frame.onfocus = () => {
    if (frame.matches(":focus-visible")) moveTo(highest(plot));
  };
  frame.onblur = () => {
    plot.setCursor({ left: -10, top: -10 });
  };
  frame.onkeydown = (event) => {
    if (event.altKey || event.metaKey || event.ctrlKey) return;
    const samples = shownSamples(plot);
    const at = samples.indexOf(current ?? highest(plot) ?? -1);
    const steps = { ArrowLeft: -1, ArrowRight: 1, PageUp: -PAGE, PageDown: PAGE };
    const step = { ...steps, Home: -Infinity, End: Infinity }[event.key];
    const factor = { "+": 0.5, "=": 0.5, "-": 2, Escape: Infinity }[event.key];
    if (step) moveTo(samples[Math.min(Math.max(at + step, 0), samples.length - 1)]);
    else if (!factor) return;
    else {
      const time = plot.data[0][samples[at] ?? -1];
      if (factor === Infinity || time === undefined) setZoom(undefined);
      else zoomAround(plot, time, factor, whole);
      // The plot takes its new scale in a microtask.
      queueMicrotask(() => {
        moveTo(samples[at]);
      });
    }
    event.preventDefault();
  };
  plot.over.onpointerdown = plot.over.onpointermove = (event) => {
    if (event.pointerType === "mouse") return;
    const time = plot.posToVal(event.clientX - plot.over.getBoundingClientRect().left, "x");
    moveTo(best(plot, (index) => -Math.abs((plot.data[0][index] ?? 0) - time)));
  };
  // The mouse events that follow a tap would move the cursor off the sample.
  plot.over.addEventListener("touchend", (event) => {
    if (event.cancelable) event.preventDefault();
  });
}
