// Sizes over time.
import uPlot from "uplot";
import type { Quantity } from "../data";
import { el, printable } from "../dom";
import { size } from "../format";

export interface ChartPlan {
  label: string;
  /** In seconds. */
  times: number[];
  /** If it is more than the times cover. */
  span?: [number, number];
  writeTime: (seconds: number, isTick: boolean) => string;
  series: { name: string; values: Quantity[] }[];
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

function isAll(plot: uPlot, from: number, to: number): boolean {
  const times = plot.data[0];
  return from <= (times[0] ?? from) && to >= (times[times.length - 1] ?? to);
}

/** A value between two gaps makes no line. */
function loneValues(values: Quantity[]): number[] {
  return values.flatMap((value, at) =>
    value !== null && (values[at - 1] ?? values[at + 1] ?? null) === null ? [at] : [],
  );
}

function options(plan: ChartPlan, width: number): uPlot.Options {
  const series = plan.series.map(({ name, values }, index): uPlot.Series => {
    const stroke = () => colour(`series-${index % PALETTE_SIZE}`);
    const form = plan.isBars
      ? { fill: stroke, width: 0, paths: uPlot.paths.bars?.({ align: 1 }) }
      : { width: 1.75, fill: plan.series.length === 1 ? () => `${stroke()}22` : undefined };
    const value = (_: uPlot, bytes: Quantity, __: number, at: number | null) =>
      at === null ? "" : size(bytes);
    return {
      label: printable(name),
      stroke,
      points: { show: false, filter: loneValues(values), fill: stroke },
      value,
      ...form,
    };
  });
  const time = (_: uPlot, seconds: number | null) => (seconds === null ? "" : plan.writeTime(seconds, false));
  return {
    width,
    height: HEIGHT,
    padding: [plan.marks?.length ? MARKS_HEIGHT : 10, 28, 0, 0],
    scales: {
      x: {
        time: false,
        range: (plot, from, to) => (plan.span && isAll(plot, from, to) ? plan.span : [from, to]),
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
      { ...axis((ticks) => ticks.map(size)), incrs: POWERS_OF_TWO, size: 68 },
    ],
    series: [{ label: "Time", value: time }, ...series],
    legend: { markers: { stroke: (_, index) => `var(--series-${(index - 1) % PALETTE_SIZE})` } },
    cursor: {
      y: false,
      sync: { key: "time", scales: ["x", null] },
      points: { show: !plan.isBars && undefined },
    },
    hooks: {
      draw: [
        (plot) => {
          drawMarks(plot, plan.marks ?? []);
        },
      ],
    },
  };
}

export function chart(plan: ChartPlan): HTMLElement {
  const frame = el("div", { class: "chart", role: "group", "aria-label": plan.label });
  const data: uPlot.AlignedData = [plan.times, ...plan.series.map((series) => series.values)];
  let plot: uPlot | undefined;
  const redraw = () => plot?.redraw();
  // It has a width only once it is in the page, and loses it when it is taken out.
  const observer = new ResizeObserver(() => {
    requestAnimationFrame(() => {
      const width = frame.clientWidth;
      if (!frame.isConnected) {
        plot?.destroy();
        observer.disconnect();
        removeEventListener("themechange", redraw);
      } else if (plot) plot.setSize({ width, height: HEIGHT });
      else plot = new uPlot(options(plan, width), data, frame);
    });
  });
  observer.observe(frame);
  addEventListener("themechange", redraw);
  return frame;
}
