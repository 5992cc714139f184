// Which node a view is of, and when. The sources of one report may be of different nodes and days.
import type { GrowthData, NodeData, Source, TraceData } from "./data";
import { numberOf, textOf } from "./events";
import { date, duration } from "./format";

const KINDS: Record<string, string> = { live: "running node", dump: "crash dump" };

export interface Origin {
  source: Source;
  /** As it was named on the command line. */
  argument: string;
  /** As the VM wrote it in a crash dump. */
  date?: string | null;
}

export function nodeOrigin({ source, argument, crash }: NodeData): Origin {
  return { source, argument, date: crash?.date };
}

export function olderOrigin(growth: GrowthData): Origin {
  return { source: growth.old_source, argument: growth.old_argument, date: growth.old_date };
}

export function traceOrigin({ events: { start }, argument }: TraceData): Origin {
  const source = {
    kind: "trace",
    node: textOf(start, "node"),
    os_pid: numberOf(start, "os_pid"),
    otp_release: numberOf(start, "otp_release"),
    taken_at: numberOf(start, "started_at"),
    pause_ms: 0,
    parked_ms: 0,
  };
  return { source, argument };
}

function fileName({ argument }: Origin): string {
  return argument.split("/").filter(Boolean).pop() ?? argument;
}

function nodeName({ source: { node } }: Origin): string | null {
  return node === "nonode@nohost" ? null : node;
}

export function subjectOf(origin: Origin): string {
  const { os_pid } = origin.source;
  return nodeName(origin) ?? (os_pid ? `pid ${os_pid}` : fileName(origin));
}

/** "redacted snapshot morning.snap" */
export function kindOf(origin: Origin): string {
  const { kind, redacted } = origin.source;
  const name = kind !== "live" && origin.argument !== "-" && fileName(origin);
  return [redacted && "redacted", KINDS[kind] ?? kind, name].filter(Boolean).join(" ");
}

export function timeOf(origin: Origin): string | null {
  const { taken_at } = origin.source;
  return origin.date ?? (taken_at ? date(taken_at) : null);
}

/** All that `subjectOf` leaves unsaid. */
export function factsOf(origin: Origin): string[] {
  const { os_pid, otp_release, pause_ms, parked_ms } = origin.source;
  return [
    nodeName(origin) && os_pid && `pid ${os_pid}`,
    otp_release && `OTP ${otp_release}`,
    kindOf(origin),
    timeOf(origin),
    pause_ms && `paused for ${duration(pause_ms)} at most`,
    parked_ms && `dirty schedulers held for ${duration(parked_ms)} at most`,
  ].filter((fact): fact is string => Boolean(fact));
}
