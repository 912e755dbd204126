// The list of candidates: sorting it, moving through it, and labelling.

import { figure, find, make, nameOf } from "./dom.js";
import { portrait } from "./portrait.js";

/** @typedef {{ own: Portrait, rank: number, line: HTMLTableRowElement, mark: HTMLElement }} Item */
/** @typedef {[heading: string, value: (own: Portrait) => string | number]} Column */

const collator = new Intl.Collator("en", { numeric: true });

/**
 * Numbers go by their value, also as text. Whole ones go by their digits, of which a double may not hold all.
 * @param {string | number} a
 * @param {string | number} b
 */
function compare(a, b) {
  return Number(a) - Number(b) || collator.compare(String(a), String(b));
}

export class Candidates {
  /** @type {Item[]} */
  #items;
  /** @type {Item | undefined} */
  current;
  /** It is called when another becomes the current one. */
  onMove = () => {};

  /**
   * @param {Exploration} data
   * @param {import("./labels.js").Labels} labels
   */
  constructor(data, labels) {
    this.data = data;
    this.labels = labels;
    const [first] = data.candidates;
    /** @type {Column[]} */
    const columns = [
      [data.id_column ?? "Row", (own) => data.ids[own.row.place] ?? String(data.rows[own.row.place])],
      ["p-value", (own) => own.row.p_value],
      ["Score", (own) => own.score],
    ];
    for (let index = 0; index < (first?.known ?? 0); index++) {
      columns.push([first.columns[index], (own) => own.row.cells[index]]);
    }
    this.#items = data.candidates.map((own, index) => this.#item(own, index + 1, columns));
    this.#table(columns);
    addEventListener("keydown", (event) => this.#press(event));
    labels.onChange = () => this.#showLabels();
    this.#showLabels();
    this.#move(this.#items[0]);
  }

  /**
   * @param {Portrait} own
   * @param {number} rank
   * @param {Column[]} columns
   */
  #item(own, rank, columns) {
    const texts = columns
      .map(([, value]) => value(own))
      .map((value) => (typeof value === "number" ? figure(value) : value));
    const picture = own.row.picture
      ? [make("img", { src: own.row.picture, alt: nameOf(this.data, own.row.place) })]
      : [];
    const mark = make("td", { className: "mark" });
    const cells = texts.map((text) => make("td", {}, text));
    const item = { own, rank, mark, line: make("tr", {}, make("td", {}, String(rank), ...picture), mark, ...cells) };
    item.line.onclick = () => this.#move(item);
    return item;
  }

  /** @param {Column[]} columns */
  #table(columns) {
    const body = make("tbody", {}, ...this.#items.map((item) => item.line));
    /** @type {[string, (item: Item) => string | number][]} */
    const keys = [
      ["Rank", (item) => item.rank],
      ["Label", (item) => this.labels.of(item.own.row.place) ?? "unlabelled"],
    ];
    for (const [heading, value] of columns) keys.push([heading, (item) => value(item.own)]);
    const headings = keys.map(([heading, key]) => {
      const cell = make("th", { ariaSort: heading === "Rank" ? "ascending" : null }, make("button", {}, heading));
      cell.onclick = () => {
        const sign = cell.ariaSort === "ascending" ? -1 : 1;
        for (const other of headings) other.ariaSort = null;
        cell.ariaSort = sign > 0 ? "ascending" : "descending";
        this.#items.sort((a, b) => sign * compare(key(a), key(b)) || a.rank - b.rank);
        body.append(...this.#items.map((item) => item.line));
      };
      return cell;
    });
    find("list", HTMLElement).append(make("table", {}, make("thead", {}, make("tr", {}, ...headings)), body));
  }

  /** @param {Item | undefined} item */
  #move(item) {
    if (!item) return;
    this.current?.line.classList.remove("current");
    this.current = item;
    item.line.classList.add("current");
    // Only the list scrolls, and not the page.
    const list = find("list", HTMLElement);
    const { offsetTop, offsetHeight } = item.line;
    list.scrollTop = Math.min(
      Math.max(list.scrollTop, offsetTop + 2 * offsetHeight - list.clientHeight),
      offsetTop - 2 * offsetHeight,
    );
    const buttons = /** @type {const} */ (["interesting", "ordinary"]).map((label) =>
      make("button", { onclick: () => this.#label(label) }, label),
    );
    find("portrait", HTMLElement).replaceChildren(
      make("div", { className: "verdicts" }, ...buttons),
      ...portrait(this.data, item.own),
    );
    this.onMove();
  }

  /** @param {number} step */
  #step(step) {
    if (this.current) this.#move(this.#items[this.#items.indexOf(this.current) + step]);
  }

  /** @param {Label | undefined} label */
  #label(label) {
    if (!this.current) return;
    this.labels.set(this.current.own.row.place, label);
    if (label) this.#step(1);
  }

  #showLabels() {
    for (const { own, mark } of this.#items) {
      const label = this.labels.of(own.row.place);
      mark.textContent = label ? { interesting: "★", ordinary: "–" }[label] : "";
      mark.title = label ?? "";
    }
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || event.target instanceof HTMLSelectElement) return;
    /** @type {Record<string, (() => void) | undefined>} */
    const actions = {
      j: () => this.#step(1),
      k: () => this.#step(-1),
      y: () => this.#label("interesting"),
      n: () => this.#label("ordinary"),
      u: () => this.#label(undefined),
    };
    actions[event.key.toLowerCase()]?.();
  }
}
