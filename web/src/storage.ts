// What should outlast a reload of the tab. Where the browser refuses to store it, it lasts until then.

const fallback = new Map<string, string>();

export function keep(key: string, value: string): void {
  fallback.set(key, value);
  try {
    sessionStorage.setItem(`beamheap ${key}`, value);
  } catch {
    // A preview in a sandboxed frame has no storage, and any storage can be full.
  }
}

export function kept(key: string): string | undefined {
  try {
    return fallback.get(key) ?? sessionStorage.getItem(`beamheap ${key}`) ?? undefined;
  } catch {
    return undefined;
  }
}
