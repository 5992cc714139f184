// Light or dark. A "themechange" event tells those that draw without style sheets.
import { keep, kept } from "./storage";

function setTheme(isDark: boolean): void {
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  dispatchEvent(new Event("themechange"));
}

/** The reader's choice holds until the system's changes. */
export function followSystemTheme(): void {
  const preference = matchMedia("(prefers-color-scheme: dark)");
  preference.onchange = () => {
    keep("theme", "");
    setTheme(preference.matches);
  };
  const choice = kept("theme");
  setTheme(choice ? choice === "dark" : preference.matches);
}

export function toggleTheme(): void {
  const isDark = document.documentElement.dataset.theme !== "dark";
  keep("theme", isDark ? "dark" : "light");
  setTheme(isDark);
}
