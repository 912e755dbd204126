// The maps before and after removal, their colours, and the selection that they share.

import { saveCsv } from "./csv.js";
import { find, make } from "./dom.js";

/** Okabe and Ito's without black, and three more. */
const LEVELS = "#0072b2 #e69f00 #009e73 #cc79a7 #d55e00 #56b4e9 #d9cb2c #8452c9 #8c613c #8fc04a".split(" ");
const FAINT = "#80848c55";
const INK = "#80848c";

/**
 * A ramp that grows lighter, within the tones that read on both a light and a dark page.
 * @param {Colouring} colouring
 */
function palette({ is_ordered, legend }) {
  const last = Math.max(1, legend.length - 2);
  const shade = (/** @type {number} */ share) => `oklch(${0.45 + 0.4 * share} 0.16 ${295 - 200 * share})`;
  return is_ordered ? legend.slice(1).map((_, index) => shade(index / last)) : LEVELS;
}

export class Maps {
  /** @type {Set<number> | undefined} The selected places. */
  #selection;

  /**
   * @param {Exploration} data
   * @param {import("./candidates.js").Candidates} candidates
   */
  constructor(data, candidates) {
    this.data = data;
    this.candidates = candidates;
    const numbers = Array.from(
      { length: Math.max(data.before.length, data.after.length) },
      (_, index) => `${index + 1}`,
    );
    this.colour = this.#menu(
      "colour",
      data.colours.map((own) => own.name),
      0,
    );
    this.axes = [this.#menu("across", numbers, 0), this.#menu("up", numbers, Math.min(1, numbers.length - 1))];
    this.plots = [
      this.#plot("map-before", data.before, "Principal axis"),
      this.#plot("map-after", data.after, "Direction"),
    ];
    candidates.onMove = () => this.#redraw();
    find("export-selection", HTMLButtonElement).onclick = () => this.#export();
    this.#showLegend();
  }

  /**
   * @param {string} id
   * @param {string[]} names
   * @param {number} chosen
   */
  #menu(id, names, chosen) {
    const menu = find(id, HTMLSelectElement);
    menu.append(...names.map((name) => new Option(name)));
    menu.selectedIndex = chosen;
    menu.onchange = () => {
      this.#showLegend();
      this.#redraw();
    };
    return menu;
  }

  /** @returns {Colouring | undefined} */
  get #colouring() {
    return this.data.colours[this.colour.selectedIndex];
  }

  /**
   * @param {Axis[]} axes
   * @param {number} side 0 is across, and 1 is up.
   */
  #index(axes, side) {
    return Math.min(this.axes[side].selectedIndex, axes.length - 1);
  }

  #redraw() {
    for (const plot of this.plots) plot.setData(plot.data);
  }

  /**
   * @param {string} id
   * @param {Axis[]} axes
   * @param {string} noun
   */
  #plot(id, axes, noun) {
    const box = find(id, HTMLElement);
    const size = () => ({ width: box.clientWidth, height: Math.round(0.82 * box.clientWidth) });
    const values = (/** @type {number} */ side) => axes[this.#index(axes, side)].values;
    const scale = (/** @type {number} */ side) => ({
      time: false,
      range: () => {
        // A row beyond six deviations is drawn at the edge.
        const reach = (/** @type {number} */ sign) =>
          Math.min(
            600,
            values(side).reduce((most, own) => Math.max(most, sign * own), 100),
          );
        return /** @type {[number, number]} */ ([-reach(-1) / 100 - 0.2, reach(1) / 100 + 0.2]);
      },
    });
    const axis = (/** @type {number} */ side) => ({
      label: () => `${noun} ${this.#index(axes, side) + 1}`,
      labelFont: "13px system-ui",
      labelSize: 20,
      size: 32,
      stroke: INK,
      grid: { stroke: "#80848c22", width: 1 },
      ticks: { show: false },
    });
    const hooks = {
      draw: [(/** @type {import("uplot")} */ plot) => this.#draw(plot, [values(0), values(1)])],
      setSelect: [(/** @type {import("uplot")} */ plot) => this.#select(plot, [values(0), values(1)])],
    };
    const plot = new uPlot(
      {
        ...size(),
        hooks,
        legend: { show: false },
        cursor: { x: false, y: false, points: { show: false }, drag: { x: true, y: true, setScale: false } },
        scales: { x: scale(0), y: scale(1) },
        axes: [axis(0), axis(1)],
        series: [{}, { paths: () => null, points: { show: false } }],
      },
      [
        [0, 1],
        [0, 1],
      ],
      box,
    );
    new ResizeObserver(
      () => box.clientWidth !== plot.width && requestAnimationFrame(() => plot.setSize(size())),
    ).observe(box);
    return plot;
  }

  /**
   * Where each place lies along each side: on the canvas, or else in the plot's own CSS pixels.
   * @param {import("uplot")} plot
   * @param {number[][]} values
   * @param {boolean} onCanvas
   */
  #positions(plot, values, onCanvas) {
    return ["x", "y"].map((scale, side) => {
      const [zero, one] = [0, 1].map((value) => plot.valToPos(value, scale, onCanvas));
      return values[side].map((value) => zero + ((one - zero) * Math.max(-600, Math.min(600, value))) / 100);
    });
  }

  /**
   * @param {import("uplot")} plot
   * @param {number[][]} values
   */
  #draw(plot, values) {
    const [{ ctx }, [xs, ys], colouring] = [plot, this.#positions(plot, values, true), this.#colouring];
    const colours = colouring ? palette(colouring) : [];
    const side = devicePixelRatio * (xs.length > 20_000 ? 1.6 : xs.length > 3000 ? 2.4 : 4);
    ctx.save();
    // Rows are drawn in interleaved rounds, so that no colour covers the others.
    const rounds = 16;
    for (let round = 0; round < rounds; round++) {
      /** @type {Map<string, number[]>} */
      const groups = new Map();
      for (let place = round; place < xs.length; place += rounds) {
        const own = colours[(colouring?.codes.charCodeAt(place) ?? 0) - 65];
        const colour = (this.#selection?.has(place) === false ? undefined : own) ?? FAINT;
        groups.get(colour)?.push(place) ?? groups.set(colour, [place]);
      }
      for (const [colour, places] of groups) {
        ctx.fillStyle = colour;
        for (const place of places) ctx.fillRect(xs[place] - side / 2, ys[place] - side / 2, side, side);
      }
    }
    for (const own of this.data.candidates) {
      const isCurrent = own === this.candidates.current?.own;
      Object.assign(ctx, {
        strokeStyle: isCurrent ? "#dc4444" : INK,
        lineWidth: devicePixelRatio * (isCurrent ? 2.5 : 1),
      });
      ctx.beginPath();
      ctx.arc(xs[own.row.place], ys[own.row.place], devicePixelRatio * (isCurrent ? 7 : 3.5), 0, 2 * Math.PI);
      ctx.stroke();
    }
    ctx.restore();
  }

  /**
   * A click without a drag selects nothing.
   * @param {import("uplot")} plot
   * @param {number[][]} values
   */
  #select(plot, values) {
    const [{ left, top, width, height }, [xs, ys]] = [plot.select, this.#positions(plot, values, false)];
    const isInside = (/** @type {number} */ place) =>
      xs[place] >= left && xs[place] <= left + width && ys[place] >= top && ys[place] <= top + height;
    const places = width > 0 && height > 0 ? [...xs.keys()].filter(isInside) : [];
    this.#selection = places.length ? new Set(places) : undefined;
    plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
    plot.over.onclick = () => this.#select(plot, values);
    find("selected", HTMLElement).textContent = places.length ? `${places.length} selected` : "";
    find("export-selection", HTMLButtonElement).disabled = !places.length;
    this.#redraw();
  }

  #export() {
    const { id_column, ids, rows } = this.data;
    const line = (/** @type {number} */ place) => [...(id_column ? [ids[place] ?? ""] : []), String(rows[place])];
    saveCsv("selection.csv", [[...(id_column ? [id_column] : []), "row"], ...[...(this.#selection ?? [])].map(line)]);
  }

  #showLegend() {
    const colouring = this.#colouring;
    if (!colouring) return;
    const [{ is_ordered, legend }, colours] = [colouring, palette(colouring)];
    const swatch = (/** @type {string} */ background, className = "swatch") => {
      const element = make("span", { className });
      element.style.background = background;
      return element;
    };
    const quarters = [0, 1, 2, 3, 4].map((quarter) => legend[Math.round((quarter * (legend.length - 1)) / 4)]);
    const ramp = swatch(`linear-gradient(to right, ${[colours[0], ...colours].join(",")})`, "ramp");
    const parts = is_ordered
      ? [make("span", { className: "scale" }, ramp, ...quarters.map((text) => make("span", {}, text)))]
      : legend.map((level, index) => make("span", {}, swatch(colours[index]), level));
    const none = colouring.codes.includes(" ") ? [make("span", {}, swatch(FAINT), "other or missing")] : [];
    find("legend", HTMLElement).replaceChildren(make("code", {}, colouring.name), ...parts, ...none);
  }
}
