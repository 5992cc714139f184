// Makes dist/page.html: the whole page, with a placeholder where beamheap puts the data.
import { createHash } from "node:crypto";
import { mkdir, readFile, rename, writeFile } from "node:fs/promises";
import { build } from "esbuild";

const LIBRARIES = ["d3-hierarchy", "uplot"];

/** @param {string} entry */
async function bundle(entry) {
  const options = { bundle: true, minify: true, target: ["chrome106", "firefox116", "safari16.4"] };
  const { outputFiles } = await build({ ...options, entryPoints: [entry], write: false });
  return outputFiles.map((file) => file.text).join("");
}

/** @param {string} library */
async function notice(library) {
  return `/* ${library}\n${await readFile(`node_modules/${library}/LICENSE`, "utf8")}*/\n`;
}

/** @param {string} text */
function digest(text) {
  return `'sha256-${createHash("sha256").update(text).digest("base64")}'`;
}

const script = (await Promise.all(LIBRARIES.map(notice))).join("") + (await bundle("src/main.ts"));
const style = await bundle("src/style.css");
/** @type {Record<string, string>} */
const parts = { SCRIPT: script, STYLE: style, SCRIPT_HASH: digest(script), STYLE_HASH: digest(style) };
const template = await readFile("src/page.template", "utf8");

await mkdir("dist", { recursive: true });
await writeFile(
  "dist/page.part",
  template.replace(/@(\w+)@/g, (mark, /** @type {string} */ name) => parts[name] ?? mark),
);
await rename("dist/page.part", "dist/page.html");
