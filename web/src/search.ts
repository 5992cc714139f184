// What a search matches. A pid or a name is found as a shell or a log of either language writes it.

/** In the form that the page shows: <0.109.0> for #PID<0.109.0>, and Shop.Sink for :"Elixir.Shop.Sink". */
function plain(word: string): string {
  return word
    .replace(/^#pid(?=<)/, "")
    .replace(/^(?:c:)?pid\((\d+),(\d+),(\d+)\)$/, "<$1.$2.$3>")
    .replace(/^:?["']|^:|["']$/g, "")
    .replace(/^elixir\./, "");
}

/** Tells whether a text has every word of the search, in any case. */
export function matcher(search: string): (text: string) => boolean {
  const words = search
    .toLowerCase()
    .replace(/pid\([\d, ]+\)/g, (call) => call.replaceAll(" ", ""))
    .split(/\s+/)
    .map((word) => [word, plain(word) || word]);
  return (text) => {
    const lower = text.toLowerCase();
    return words.every((forms) => forms.some((form) => lower.includes(form)));
  };
}
