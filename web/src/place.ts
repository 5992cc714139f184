// Where the reader was in each entry of the browser's history: how far down, and on what.
import { visitId } from "./address";
import { keep, kept } from "./storage";

export interface Place {
  scrolled: number;
  /** An index of `stops()`, or -1. An address always draws the same ones. */
  focused: number;
  /** Indexes of the folds that were open. */
  unfolded: number[];
}

const STOPS = "a, button, input, summary, [tabindex]";

function stops(): HTMLElement[] {
  return [...document.querySelectorAll<HTMLElement>(STOPS)];
}

function folds(): HTMLDetailsElement[] {
  return [...document.querySelectorAll("details")];
}

let visit: number | undefined;
let lastUsed: EventTarget | null = null;

/** Call it before the view is replaced. */
export function leavePlace(): void {
  if (visit === undefined) return;
  const focused = stops().findIndex((stop) => stop === lastUsed);
  const unfolded = folds().flatMap((fold, index) => (fold.open ? [index] : []));
  keep(`place ${visit}`, [scrollY, focused, ...unfolded].join(" "));
}

/** Where the reader was when they last left the current entry, if they have been there. */
export function enterPlace(): Place | undefined {
  visit = visitId();
  const [scrolled, focused, ...unfolded] = kept(`place ${visit}`)?.split(" ").map(Number) ?? [];
  return scrolled === undefined || focused === undefined ? undefined : { scrolled, focused, unfolded };
}

/** Opens the folds first. False if nothing had the focus. It scrolls a column of a wide list into view. */
export function restoreFocus({ focused, unfolded }: Place): boolean {
  for (const [index, fold] of folds().entries()) fold.open ||= unfolded.includes(index);
  const stop = stops()[focused];
  stop?.focus();
  return stop !== undefined;
}

export function trackPlace(): void {
  // The browser would scroll before the view that it comes back to is there.
  history.scrollRestoration = "manual";
  addEventListener("pagehide", leavePlace);
  addEventListener("focusin", (event) => (lastUsed = event.target));
  // Safari gives no focus to a link or a button that is clicked.
  addEventListener(
    "click",
    ({ target }) => {
      if (target instanceof Element) lastUsed = target.closest(STOPS);
    },
    { capture: true },
  );
}
