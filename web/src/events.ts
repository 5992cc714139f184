// Reads the events of a trace, in which any key may be missing or of the wrong type.
import type { Quantity, TraceEvent } from "./data";
import { atom, functionName, place } from "./format";

export function textOf(event: TraceEvent | undefined, key: string): string | null {
  const value = event?.[key];
  return typeof value === "string" ? value : null;
}

export function numberOf(event: TraceEvent | undefined, key: string): Quantity {
  const value = event?.[key];
  return typeof value === "number" && Number.isSafeInteger(value) ? value : null;
}

export function itemsOf(event: TraceEvent | undefined, key: string): unknown[] {
  const value = event?.[key];
  return Array.isArray(value) ? value : [];
}

function asEvent(value: unknown): TraceEvent {
  return typeof value === "object" && value !== null ? value : {};
}

export interface Call {
  name: string;
  place: string;
  /** Of native code, unless the name has it. */
  library?: string;
}

/** "hoard.c:29 in hoard.so" */
export function whereIs(call: Call | undefined): string {
  return [call?.place, call?.library && `in ${call.library}`].filter(Boolean).join(" ");
}

export const STACK_GOES_ON: Call = { name: "(the stack goes on)", place: "" };

function call(frame: TraceEvent): Call {
  const [library, name] = [textOf(frame, "library"), textOf(frame, "function")];
  const site = { module: textOf(frame, "module"), function: name, arity: numberOf(frame, "arity") };
  const where = { file: textOf(frame, "file"), line: numberOf(frame, "line") };
  if (library === null) return { name: functionName({ ...site, ...where }), place: place(where) };
  const offset = `${library} + 0x${numberOf(frame, "offset")?.toString(16) ?? "?"}`;
  return name === null ? { name: offset, place: place(where) } : { name, place: place(where), library };
}

function callsOf(event: TraceEvent, key: string): Call[] {
  return itemsOf(event, key).map((frame) => call(asEvent(frame)));
}

export function actorOf(event: TraceEvent): string {
  const [pid, name, driver] = [textOf(event, "pid"), textOf(event, "name"), textOf(event, "driver")];
  if (pid !== null) return name === null ? pid : `${atom(name)} ${pid}`;
  return driver === null ? `thread ${textOf(event, "thread") ?? "?"}` : `${driver} port`;
}

/** Innermost first. A file server's frames go on into those of the process that it reads for. */
export function stackOf(event: TraceEvent): Call[] {
  const own = callsOf(event, "stack");
  return [
    ...callsOf(event, "native_stack"),
    ...(own.length ? own : [{ name: actorOf({ ...event, pid: null }), place: "" }]),
    ...(event.stack_cut === true ? [STACK_GOES_ON] : []),
    ...callsOf(asEvent(event.caller), "stack"),
  ];
}

/** The innermost frame that has a line; of a file server's work, in its caller. */
export function siteOf(event: TraceEvent): Call | undefined {
  const isPlumbing = (frame: Call) => /^(gen|gen_server|file|io):/.test(frame.name);
  const stack = stackOf(event);
  const callers = callsOf(asEvent(event.caller), "stack").filter((frame) => !isPlumbing(frame));
  return [...callers, ...stack].find((frame) => /:\d+$/.test(frame.place)) ?? stack[0];
}
