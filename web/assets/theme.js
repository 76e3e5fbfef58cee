// Light or dark: the system's choice, until the reader makes another.

const KEY = "drover-theme";
const root = document.documentElement;
const system = () => (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");

try {
  root.dataset.theme = localStorage.getItem(KEY) ?? "";
} catch {
  // Storage is forbidden, so the system's choice stands.
}

export function switchTheme() {
  const theme = (root.dataset.theme || system()) === "dark" ? "light" : "dark";
  // Going back to the system's theme also goes back to following it.
  root.dataset.theme = theme === system() ? "" : theme;
  try {
    localStorage.setItem(KEY, root.dataset.theme);
  } catch {
    // The choice lasts as long as the page.
  }
}
