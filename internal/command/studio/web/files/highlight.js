import { element } from "./dom.js";

const keywords =
  "async await break case catch const defer else export false finally for from func function go if import interface let new nil " +
  "null package return select struct throw true try type var";

const token = new RegExp(
  [
    /(?<comment>\/\*[\s\S]*?\*\/|(?<=^|\s)(?:\/\/|# ).*)/.source,
    /(?<string>"(?:[^"\\\n]|\\.)*"|`[^`]*`)/.source,
    /(?<number>\b\d[\d_.]*s?\b)/.source,
    `(?<keyword>(?<![.\\w-])(?:${keywords.replaceAll(" ", "|")})\\b)`,
  ].join("|"),
  "gm",
);

/**
 * Colours JavaScript, Go, JSON or YAML. The text stays exactly as it was.
 * @param {string} code
 */
export function highlight(code) {
  /** @type {(Node | string)[]} */
  const parts = [];
  let done = 0;
  for (const match of code.matchAll(token)) {
    const kind = Object.entries(match.groups ?? {}).find(([, text]) => text)?.[0] ?? "";
    parts.push(code.slice(done, match.index), element("span", { class: kind }, match[0]));
    done = match.index + match[0].length;
  }
  return [...parts, code.slice(done)];
}
