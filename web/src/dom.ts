// The one way to make elements. A string always becomes text, never markup.

export type Content = Node | string | null | undefined | false | Content[];

// eslint-disable-next-line no-control-regex -- these are what it is there to find
const UNPRINTABLE = /[\u0000-\u0009\u000b-\u001f\u007f-\u009f\u2028-\u202e\u2066-\u2069]/g;

/** Control characters, and those that reorder the text around them, as the terminal output writes them. */
export function printable(text: string): string {
  return text.replace(
    UNPRINTABLE,
    (character) => `\\x{${character.charCodeAt(0).toString(16).toUpperCase()}}`,
  );
}

function append(parent: Element, content: Content): void {
  if (Array.isArray(content)) for (const item of content) append(parent, item);
  else if (content) parent.append(typeof content === "string" ? printable(content) : content);
}

export function fill(parent: Element, ...content: Content[]): void {
  parent.replaceChildren();
  append(parent, content);
}

/** `attributes` may be just the class. */
export function el<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: string | Record<string, string>,
  ...content: Content[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(
    typeof attributes === "string" ? { class: attributes } : attributes,
  ))
    if (value) element.setAttribute(name, printable(value));
  append(element, content);
  return element;
}

export function percent(share: number): string {
  return `${share * 100}%`;
}
