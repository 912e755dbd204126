// One candidate, beside its twins and its neighbours.

import { figure, make, nameOf } from "./dom.js";

/** @param {Portrait} own */
function groups(own) {
  const twins = own.known ? "Ordinary twins, with the nearest known values" : "Ordinary rows";
  return /** @type {const} */ ([
    [twins, own.twins],
    ["Neighbours in the residual", own.neighbours],
  ]);
}

/**
 * @param {string | null} picture
 * @param {string[]} caption Its lines.
 */
function framed(picture, ...caption) {
  const lines = caption.map((line) => make("div", {}, line));
  return make("figure", {}, make("img", { src: picture ?? "", alt: "" }), make("figcaption", {}, ...lines));
}

/**
 * @param {Exploration} data
 * @param {Portrait} own
 */
function gallery(data, own) {
  const strip = (/** @type {HTMLElement[]} */ figures) => make("div", { className: "gallery" }, ...figures);
  const shown = (/** @type {Row} */ row) => framed(row.picture, nameOf(data, row.place), row.cells.join(", "));
  const views = own.views.map(([caption, picture]) => framed(picture, caption));
  return [
    strip([framed(own.row.picture, "Original", own.row.cells.join(", ")), ...views]),
    ...groups(own).flatMap(([heading, rows]) => [make("h4", {}, heading), strip(rows.map(shown))]),
  ];
}

/**
 * @param {Exploration} data
 * @param {Portrait} own
 */
function comparison(data, own) {
  const role = (/** @type {number} */ index) =>
    index < own.known ? "known" : index < own.known + own.drivers ? "driver" : "";
  const cells = (/** @type {"td" | "th"} */ tag, /** @type {string[]} */ texts) =>
    texts.map((text, index) => make(tag, { className: role(index - 2) }, text));
  const line = (/** @type {Row} */ row, className = "") =>
    make("tr", { className }, ...cells("td", [nameOf(data, row.place), figure(row.p_value), ...row.cells]));
  const others = groups(own).flatMap(([heading, rows]) => [
    make("tr", { className: "group" }, make("th", { colSpan: own.columns.length + 2 }, heading)),
    ...rows.map((row) => line(row)),
  ]);
  const header = make("tr", {}, ...cells("th", [data.id_column ?? "", "p-value", ...own.columns]));
  return [make("div", { className: "scrolls" }, make("table", {}, header, line(own.row, "itself"), ...others))];
}

/**
 * @param {Exploration} data
 * @param {Portrait} own
 */
export function portrait(data, own) {
  const drivers = own.columns.slice(own.known, own.known + own.drivers);
  const facts = `row ${data.rows[own.row.place]} · p-value ${figure(own.row.p_value)} · score ${figure(own.score)}`;
  return [
    make("h3", {}, nameOf(data, own.row.place)),
    make(
      "p",
      { className: "note" },
      facts,
      drivers.length ? " · driven by " : "",
      make("span", { className: "driver" }, drivers.join(", ")),
    ),
    ...(own.row.picture ? gallery : comparison)(data, own),
  ];
}
