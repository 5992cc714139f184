// Light or dark. A "themechange" event tells those that draw without style sheets.

function setTheme(isDark: boolean): void {
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  dispatchEvent(new Event("themechange"));
}

export function followSystemTheme(): void {
  const preference = matchMedia("(prefers-color-scheme: dark)");
  preference.onchange = () => {
    setTheme(preference.matches);
  };
  setTheme(preference.matches);
}

export function toggleTheme(): void {
  setTheme(document.documentElement.dataset.theme !== "dark");
}
