// The reader's labels. The browser keeps them for each table, and a file carries them elsewhere.

import { parseCsv, saveCsv } from "./csv.js";
import { find } from "./dom.js";

/** @typedef {[id: string, row: string, label: Label]} Entry */
/** @typedef {{ fingerprints: string[], entries: Entry[], given: string }} Kept */

const PREFIX = "unsee labels ";
/** @type {Record<string, Label | undefined>} The words that `rerank` takes. */
const WORDS = Object.fromEntries([
  ...["interesting", "yes", "y", "true", "1"].map((word) => [word, "interesting"]),
  ...["ordinary", "no", "n", "false", "0"].map((word) => [word, "ordinary"]),
]);

export class Labels {
  /** @type {Map<string, Entry>} */
  #entries = new Map();
  /** The labels that the last `rerank` was given, once they have been taken in. */
  #given = "";
  #isKept = true;
  #hasUnsaved = false;
  /** It is called after each change. */
  onChange = () => {};

  /** @param {Exploration} data */
  constructor(data) {
    this.data = data;
    this.#recall();
    // Those of the file that made this page count once, so that later changes stand.
    const given = JSON.stringify(data.labels) === this.#given ? [] : data.labels;
    const entries = given.map(([place, mark]) => this.#entry(place, mark ? "interesting" : "ordinary"));
    this.#change(entries, [], given.length ? JSON.stringify(given) : undefined);
    this.#hasUnsaved = false;

    const file = find("labels-file", HTMLInputElement);
    find("save-labels", HTMLButtonElement).onclick = () => this.#save();
    find("load-labels", HTMLButtonElement).onclick = () => file.click();
    file.onchange = async () => {
      for (const own of file.files ?? []) this.#load(await own.text());
      file.value = "";
    };
    addEventListener("storage", () => this.#change([]));
    addEventListener("beforeunload", (event) => !this.#isKept && this.#hasUnsaved && event.preventDefault());
  }

  /** @param {number} place */
  of(place) {
    return this.#entries.get(Labels.#key(this.#entry(place, "ordinary")))?.[2];
  }

  /**
   * @param {number} place
   * @param {Label | undefined} label
   */
  set(place, label) {
    const entry = this.#entry(place, label ?? "ordinary");
    this.#change(label ? [entry] : [], label ? [] : [entry]);
  }

  /**
   * @param {number} place
   * @param {Label} label
   * @returns {Entry}
   */
  #entry(place, label) {
    return [this.data.ids[place] ?? "", String(this.data.rows[place]), label];
  }

  /** @param {Entry} entry */
  static #key([id, row]) {
    return id ? `id ${id}` : `row ${row}`;
  }

  /** Reads the labels of the table that shares a good part of this one's rows, and gives where they are kept. */
  #recall() {
    const own = this.data.fingerprints;
    try {
      for (const key of Object.keys(localStorage).filter((key) => this.#isKept && key.startsWith(PREFIX))) {
        /** @type {Kept} */
        const { fingerprints, entries, given } = JSON.parse(localStorage[key]);
        if (4 * own.filter((each) => fingerprints.includes(each)).length < own.length) continue;
        this.#entries = new Map(entries.map((entry) => [Labels.#key(entry), entry]));
        this.#given = given;
        return { key, fingerprints: [...new Set([...fingerprints, ...own])] };
      }
    } catch {
      this.#isKept = false;
    }
    return { key: PREFIX + own.map((each) => each[0]).join(""), fingerprints: own };
  }

  /**
   * It starts from what the browser has, which another tab may have changed.
   * @param {Entry[]} added
   * @param {Entry[]} removed
   * @param {string} [given]
   */
  #change(added, removed = [], given = undefined) {
    const { key, fingerprints } = this.#recall();
    for (const entry of added) this.#entries.set(Labels.#key(entry), entry);
    for (const entry of removed) this.#entries.delete(Labels.#key(entry));
    const entries = [...this.#entries.values()];
    if (added.length + removed.length > 0) {
      this.#hasUnsaved = true;
      try {
        localStorage.setItem(key, JSON.stringify({ fingerprints, entries, given: given ?? this.#given }));
      } catch {
        this.#isKept = false;
      }
    }
    const finds = entries.filter((entry) => entry[2] === "interesting").length;
    const warning = this.#isKept ? "" : ". They are not kept here: save them";
    find("tally", HTMLElement).textContent = `${finds} interesting, ${entries.length - finds} ordinary${warning}`;
    this.onChange();
  }

  #save() {
    saveCsv("labels.csv", [["id", "row", "label"], ...this.#entries.values()]);
    this.#hasUnsaved = false;
  }

  /** @param {string} text */
  #load(text) {
    const [header = [], ...lines] = parseCsv(text);
    const column = (/** @type {string | null} */ name) =>
      header.findIndex((own) => own.toLowerCase() === name?.toLowerCase());
    const [id, row, label] = [Math.max(column("id"), column(this.data.id_column)), column("row"), column("label")];
    const ids = new Map(this.data.rows.map((row, place) => [String(row), this.data.ids[place]]));
    const labelled = lines.filter((line) => line[label] !== "");
    const entries = labelled.map((line) => [
      line[id] || (ids.get(line[row]) ?? ""),
      line[row] ?? "",
      WORDS[line[label]?.toLowerCase()],
    ]);
    const wrong = entries.findIndex(([id, row, label]) => !(id || row) || typeof label !== "string");
    if (wrong < 0) return this.#change(/** @type {Entry[]} */ (entries));
    find("tally", HTMLElement).textContent =
      `Nothing was loaded: line ${lines.indexOf(labelled[wrong]) + 2} needs an id or a row, and the label interesting or ordinary`;
  }
}
