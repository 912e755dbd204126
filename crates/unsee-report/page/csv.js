// The files that the page saves and loads.

import { make } from "./dom.js";

/** What a spreadsheet would run. A signed number is none of that. */
const FORMULA = /^(?![+-][\d.]+$)[=+\-@\t\r]/;

/** @param {string} text */
function cell(text) {
  const safe = FORMULA.test(text) ? `'${text}` : text;
  return /[",;\n\r]/.test(safe) || safe.startsWith("#") ? `"${safe.replaceAll('"', '""')}"` : safe;
}

/**
 * @param {string} name
 * @param {string[][]} lines
 */
export function saveCsv(name, lines) {
  const text = lines.map((line) => `${line.map(cell).join(",")}\n`).join("");
  const href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  make("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/**
 * The lines of a file that `saveCsv` wrote, also once a spreadsheet has saved it with semicolons.
 * @param {string} text
 */
export function parseCsv(text) {
  /** @type {string[][]} */
  const lines = [[]];
  for (const [, quoted, plain, end] of text.matchAll(/(?:"((?:[^"]|"")*)"|([^,;\r\n]*))([,;]|\r?\n|\r|$)/g)) {
    const own = (quoted?.replaceAll('""', '"') ?? plain).trim();
    lines[lines.length - 1].push(own.startsWith("'") && FORMULA.test(own.slice(1)) ? own.slice(1) : own);
    if (end !== "," && end !== ";") lines.push([]);
  }
  return lines.filter((line) => line.some((own) => own));
}
