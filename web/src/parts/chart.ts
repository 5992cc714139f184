// Sizes over time.
import uPlot from "uplot";
import type { Quantity } from "../data";
import { el, fill, printable } from "../dom";
import { size } from "../format";
import { steer } from "./cursor";
import { currentZoom, setZoom, type Span } from "./zoom";

export interface ChartPlan {
  label: string;
  /** In seconds. */
  times: number[];
  /** If it is not what the times cover. */
  span?: Span;
  writeTime: (seconds: number, isTick: boolean) => string;
  series: { name: string; values: Quantity[] }[];
  /** If they are not sizes. */
  writeValue?: (value: Quantity) => string;
  isBars?: boolean;
  /** Moments to draw a line at. */
  marks?: { time: number; text: string }[];
}

const HEIGHT = 220;
const PALETTE_SIZE = 8;
const MARKS_HEIGHT = 18;
const MINUTE_STEPS = [1, 2, 5, 10, 15, 30];
const TIME_STEPS = [
  ...[0.1, 0.2, 0.5, ...MINUTE_STEPS],
  ...[...MINUTE_STEPS, 60, 120, 180, 360, 720].map((minutes) => minutes * 60),
  ...[1, 2, 7, 14, 28, 91, 364].map((days) => days * 86_400),
];
const COUNT_STEPS = Array.from({ length: 12 }, (_, power) =>
  [1, 2, 5].map((digit) => digit * 10 ** power),
).flat();
const POWERS_OF_TWO = Array.from({ length: 54 }, (_, power) => 2 ** power);

/** The canvas knows nothing of style sheets, so it asks for each colour as it draws. */
function colour(name: string): string {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

function axis(values: (ticks: number[]) => string[]): uPlot.Axis {
  return {
    stroke: () => colour("quiet"),
    grid: { stroke: () => colour("line"), width: 1 },
    ticks: { show: false },
    font: `12px ${getComputedStyle(document.body).fontFamily}`,
    values: (_, ticks) => values(ticks),
  };
}

/** Their names stand above the plot, where there is room. */
function drawMarks(plot: uPlot, marks: NonNullable<ChartPlan["marks"]>): void {
  const { ctx, bbox } = plot;
  ctx.save();
  ctx.fillStyle = colour("problem");
  ctx.textAlign = "left";
  ctx.textBaseline = "bottom";
  const gap = 4 * devicePixelRatio;
  let taken = 0;
  for (const { time, text } of marks) {
    const x = plot.valToPos(time, "x", true);
    if (x < bbox.left || x > bbox.left + bbox.width + 1) continue;
    ctx.fillRect(x, bbox.top, devicePixelRatio, bbox.height);
    const { width } = ctx.measureText(text);
    const left = Math.max(x - width / 2, taken);
    if (left > x + gap) continue;
    ctx.fillText(text, left, bbox.top - gap / 2);
    taken = left + width + gap;
  }
  ctx.restore();
}

function wholeSpan({ span, times }: ChartPlan): Span {
  return span ?? [times[0] ?? 0, times.at(-1) ?? 1];
}

/** A value between two gaps makes no line. */
function loneValues(values: Quantity[]): number[] {
  return values.flatMap((value, at) =>
    value !== null && (values[at - 1] ?? values[at + 1] ?? null) === null ? [at] : [],
  );
}

function lines(plan: ChartPlan): uPlot.Series[] {
  return plan.series.map(({ name, values }, index): uPlot.Series => {
    const stroke = () => colour(`series-${index % PALETTE_SIZE}`);
    const form = plan.isBars
      ? { fill: stroke, width: 0, paths: uPlot.paths.bars?.({ align: 1 }) }
      : { width: 1.75, fill: plan.series.length === 1 ? () => `${stroke()}22` : undefined };
    const value = (_: uPlot, figure: Quantity, __: number, at: number | null) =>
      at === null ? "" : (plan.writeValue ?? size)(figure);
    return {
      label: printable(name),
      stroke,
      points: { show: false, filter: loneValues(values), fill: stroke },
      value,
      ...form,
    };
  });
}

function zoomToSelection(plot: uPlot): void {
  const { left, width } = plot.select;
  if (!width) return;
  plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
  setZoom([plot.posToVal(left, "x"), plot.posToVal(left + width, "x")]);
}

function options(plan: ChartPlan, width: number): uPlot.Options {
  const time = (_: uPlot, seconds: number | null) => (seconds === null ? "" : plan.writeTime(seconds, false));
  return {
    width,
    height: HEIGHT,
    padding: [plan.marks?.length ? MARKS_HEIGHT : 10, 28, 0, 0],
    scales: {
      x: {
        time: false,
        range: () => currentZoom() ?? wholeSpan(plan),
      },
      y: { range: (_, __, most) => [0, most * 1.05 || 1] },
    },
    axes: [
      {
        ...axis((ticks) => ticks.map((tick) => plan.writeTime(tick, true))),
        incrs: TIME_STEPS,
        space: 90,
        size: 30,
      },
      {
        ...axis((ticks) => ticks.map(plan.writeValue ?? size)),
        incrs: plan.writeValue ? COUNT_STEPS : POWERS_OF_TWO,
        size: 68,
      },
    ],
    series: [{ label: "Time", value: time }, ...lines(plan)],
    legend: { markers: { stroke: (_, index) => `var(--series-${(index - 1) % PALETTE_SIZE})` } },
    cursor: {
      y: false,
      sync: { key: "time", scales: ["x", null], filters: { pub: (type) => type === "mousemove" } },
      drag: { setScale: false, dist: 4 },
      bind: { dblclick: () => null },
      points: { show: !plan.isBars && undefined },
    },
    hooks: {
      setSelect: [zoomToSelection],
      setLegend: [(plot) => plot.root.classList.toggle("pointed", typeof plot.legend.idx === "number")],
      draw: [
        (plot) => {
          drawMarks(plot, plan.marks ?? []);
        },
      ],
    },
  };
}

/** For a screen reader, which cannot tell that the legend has changed. */
function sampleText(plan: ChartPlan, index: number): string {
  const write = plan.writeValue ?? size;
  const values = plan.series.map(({ name, values }) => `${name} ${write(values[index] ?? null)}`);
  return [plan.writeTime(plan.times[index] ?? 0, false), ...values].join(", ");
}

function draw(frame: HTMLElement, plan: ChartPlan): () => void {
  const data: uPlot.AlignedData = [plan.times, ...plan.series.map((series) => series.values)];
  const plot = new uPlot(options(plan, frame.clientWidth), data, frame);
  const status = frame.appendChild(el("p", { class: "unseen", role: "status" }));
  const redraw = () => {
    plot.redraw();
  };
  const observer = new ResizeObserver(() => {
    requestAnimationFrame(() => {
      if (frame.isConnected && frame.clientWidth !== plot.width)
        plot.setSize({ width: frame.clientWidth, height: HEIGHT });
    });
  });
  steer(frame, plot, wholeSpan(plan), (index) => {
    fill(status, sampleText(plan, index));
  });
  plot.over.ondblclick = () => {
    setZoom(undefined);
  };
  frame.addEventListener("zoomchange", () => {
    const [min, max] = currentZoom() ?? wholeSpan(plan);
    plot.setScale("x", { min, max });
  });
  observer.observe(frame);
  addEventListener("themechange", redraw);
  return () => {
    removeEventListener("themechange", redraw);
    observer.disconnect();
    plot.destroy();
  };
}

const plans = new WeakMap<Element, ChartPlan>();
let erasers: (() => void)[] = [];

/** It stays empty until `drawCharts`, since it has a width only once it is in the page. */
export function chart(plan: ChartPlan): HTMLElement {
  const label = `${plan.label}. The arrow keys move, + and - zoom.`;
  const frame = el("div", { class: "chart zoomable", role: "group", tabindex: "0", "aria-label": label });
  plans.set(frame, plan);
  return frame;
}

/** Draws those of a new view, and releases those of the last. They have their final size when it resolves. */
export async function drawCharts(view: HTMLElement): Promise<void> {
  for (const erase of erasers) erase();
  erasers = [...view.querySelectorAll<HTMLElement>(".chart")].flatMap((frame) => {
    const plan = plans.get(frame);
    return plan ? draw(frame, plan) : [];
  });
  // uPlot lays itself out in a microtask.
  await Promise.resolve();
}
