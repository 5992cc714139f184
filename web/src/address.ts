// Every view and its state has an address, such as #/process?pid=%3C0.9.0%3E.

export type Parameters = Record<string, string | number | null | undefined>;

export function address(view: string, parameters: Parameters = {}): string {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(parameters))
    if (value !== null && value !== undefined && value !== "") query.set(name, String(value));
  const text = query.toString();
  return `#/${view}${text && "?"}${text}`;
}

export function currentView(): string {
  return /^#\/(\w*)/.exec(location.hash)?.[1] ?? "";
}

function currentQuery(): URLSearchParams {
  return new URLSearchParams(/\?(.*)/.exec(location.hash)?.[1]);
}

export function parameter(name: string): string {
  return currentQuery().get(name) ?? "";
}

/** The current address, with some parameters changed. */
export function amended(parameters: Parameters): string {
  return address(currentView(), { ...Object.fromEntries(currentQuery()), ...parameters });
}

/** Tells the entries of the browser's history apart, also two of one address. */
export function visitId(): number {
  if (typeof history.state !== "number") history.replaceState(Math.random(), "");
  return history.state as number;
}

/** For state that the back button should restore but not step through, such as a search as it is typed. */
export function remember(parameters: Parameters): void {
  history.replaceState(history.state, "", amended(parameters));
}
