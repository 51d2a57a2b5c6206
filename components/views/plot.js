// The base of every chart: an SVG figure that redraws at its own width, follows the theme and can
// be saved. tokencharts.js and roundcharts.js draw the marks.
import { button, download, fill, h } from "./dom.js";

/** @import { Attributes, Child } from "./types.js" */
/**
 * @typedef {object} Drawing
 * @property {number} height
 * @property {Child} marks
 * @property {(x: number, y: number) => Target | undefined} [targetAt] What the pointer is over.
 */
/** @typedef {{ title: string, pick?: () => void }} Target */
/** @typedef {(width: number, large: boolean) => Drawing} Painter `large` is for a saved file. */

const FONT = '-apple-system, BlinkMacSystemFont, "Segoe UI", Roboto, Arial, sans-serif';
const SAVED_WIDTH = 640;
// A saved file has no style sheet, so it gets the values of the light theme in base.css.
const LIGHT = {
  ink: "#1a2333",
  muted: "#566378",
  line: "#dfe4ec",
  paper: "#fff",
  well: "#f5f7fa",
  accent: "#5446d6",
  "accent-wash": "#d3cefb",
  good: "#00704f",
  bad: "#ad4200",
  highlight: "#ffe866",
  "on-highlight": "#1a2333",
};

/** @param {keyof typeof LIGHT} name */
export const theme = (name) => `var(--${name})`;

/** @type {(tag: string, attributes?: Attributes, ...children: Child[]) => SVGElement} */
export function svg(tag, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== null && value !== undefined && value !== false)
      element.setAttribute(name, String(value));
  }
  return fill(element, children);
}

/** @type {(x: number, y: number, width: number, height: number, fill: string, more?: Attributes) => SVGElement} */
export const rect = (x, y, width, height, fill, more) =>
  svg("rect", { x, y, width: Math.max(width, 0), height, fill, ...more });

/** @type {(d: string, stroke: string, more?: Attributes) => SVGElement} */
export const line = (d, stroke, more) => svg("path", { d, stroke, fill: "none", ...more });

/** @type {(points: number[][]) => string} */
export const pathThrough = (points) =>
  points.map(([x, y], i) => `${i ? "L" : "M"}${x.toFixed(1)} ${y.toFixed(1)}`).join("");

/**
 * Text that is vertically centred on `y`. With `maxWidth`, it is truncated to that many pixels.
 * @param {number} x
 * @param {number} y
 * @param {string} text
 * @param {{ anchor?: string, size?: number, colour?: string, bold?: boolean, maxWidth?: number }} [options]
 */
export function label(x, y, text, options = {}) {
  const { anchor, size = 11, colour = theme("muted"), bold = false, maxWidth } = options;
  const style = { "text-anchor": anchor, "font-size": size, "font-weight": bold && 600 };
  const shown = maxWidth === undefined ? text : shorten(text, maxWidth, size, bold);
  return svg("text", { x, y: y + 0.35 * size, fill: colour, ...style }, shown);
}

/** @type {CanvasRenderingContext2D | undefined} */
let measuringContext;

/** @type {(text: string, size?: number, bold?: boolean) => number} */
export function textWidth(text, size = 11, bold = false) {
  measuringContext ??= /** @type {CanvasRenderingContext2D} */ (h("canvas").getContext("2d"));
  measuringContext.font = `${bold ? 600 : 400} ${size}px ${FONT}`;
  return measuringContext.measureText(text).width;
}

/** @type {(text: string, maxWidth: number, size: number, bold: boolean) => string} */
function shorten(text, maxWidth, size, bold) {
  const letters = [...text.slice(0, 300)];
  const width = textWidth(letters.join(""), size, bold);
  if (width <= maxWidth) return text;
  letters.length = Math.max(Math.ceil((letters.length * maxWidth) / width), 0);
  while (letters.length && textWidth(`${letters.join("")}…`, size, bold) > maxWidth) letters.pop();
  return `${letters.join("").trimEnd()}…`;
}

export class Chart {
  /** @type {Painter | null} */
  painter = null;
  /** @type {Drawing | null} */
  drawing = null;
  width = 300;

  /** @param {string} name The value of `data-chart`, and the name of the saved file. */
  constructor(name) {
    this.name = name;
    this.caption = h("figcaption");
    this.canvas = svg("svg", { role: "img", width: "100%" });
    this.plot = h(".canvas", this.canvas);
    this.element = h("figure.figure", { hidden: true }, this.caption, this.plot);
    this.plot.addEventListener("click", (event) => this.targetOf(event)?.pick?.());
    this.plot.addEventListener("pointermove", (event) => {
      const target = this.targetOf(event);
      this.plot.title = target?.title ?? "";
      this.plot.style.cursor = target?.pick ? "pointer" : "";
    });
    new ResizeObserver(([{ contentRect }]) => {
      if (!contentRect.width || contentRect.width === this.width) return;
      this.width = contentRect.width;
      this.paint();
    }).observe(this.plot);
  }

  /**
   * @param {string} caption
   * @param {string} description What a screen reader says in place of the marks.
   * @param {Painter} painter
   */
  draw(caption, description, painter) {
    this.painter = painter;
    this.element.hidden = false;
    this.element.dataset.chart = this.name;
    this.caption.textContent = caption;
    this.canvas.setAttribute("aria-label", description);
    this.paint();
  }

  hide() {
    this.painter = null;
    this.element.hidden = true;
    delete this.element.dataset.chart;
  }

  paint() {
    if (!this.painter) return;
    this.drawing = this.painter(this.width, false);
    this.canvas.setAttribute("height", String(this.drawing.height));
    fill(this.canvas, this.drawing.marks);
  }

  /** @param {MouseEvent} event */
  targetOf({ clientX, clientY }) {
    const { left, top } = this.plot.getBoundingClientRect();
    return this.drawing?.targetAt?.(clientX - left, clientY - top);
  }

  /** The button that saves this chart, or null while the chart is hidden. */
  saveButton() {
    const options = { "aria-label": `Save the ${this.name} chart as SVG` };
    return this.painter && button(this.name, () => this.save(), options);
  }

  save() {
    if (!this.painter) return;
    const { height, marks } = this.painter(SAVED_WIDTH, true);
    const size = { width: SAVED_WIDTH + 24, height: height + 48 };
    const file = svg("svg", { ...size, "font-family": FONT }, [
      rect(0, 0, size.width, size.height, theme("paper")),
      label(12, 18, this.caption.textContent, { size: 13, bold: true, colour: theme("ink") }),
      svg("g", { transform: "translate(12 36)" }, marks),
    ]);
    for (const cursor of file.querySelectorAll("[data-cursor]")) cursor.remove();
    for (const [name, value] of Object.entries(LIGHT)) {
      for (const paint of ["fill", "stroke"]) {
        for (const mark of file.querySelectorAll(`[${paint}="var(--${name})"]`))
          mark.setAttribute(paint, value);
      }
    }
    const text = new XMLSerializer().serializeToString(file);
    download(`${this.name}.svg`, new Blob([text], { type: "image/svg+xml" }));
  }
}

/** A row of buttons that save the visible charts.
 * @param {Chart[]} charts */
export function saveButtons(charts) {
  const buttons = charts.map((chart) => chart.saveButton()).filter(Boolean);
  return buttons.length > 0 && h(".links", h("span.hint", "Save a chart as SVG:"), buttons);
}

/**
 * One horizontal bar with its name written on it and its value after it.
 * @param {{ x: number, y: number, width: number, height: number }} box The track.
 * @param {{ name: string, share: number, value: string, strong: boolean, note?: string }} bar
 */
export function namedBar({ x, y, width, height }, { name, share, value, strong, note = "" }) {
  const middle = y + height / 2;
  const ink = { size: 12, colour: theme("ink"), bold: strong };
  const noteWidth = note ? textWidth(note) + 10 : 0;
  const maxWidth = 0.93 * width - 10 - noteWidth;
  return svg("g", { "data-bar": "" }, [
    rect(x, y, width, height, theme("well"), { rx: 3 }),
    rect(x, y, share * width, height, theme(strong ? "accent-wash" : "line"), { rx: 3 }),
    label(x + 6, middle, name, { ...ink, maxWidth }),
    note && label(x + 0.93 * width - 2, middle, note, { anchor: "end" }),
    label(x + width + 6, middle, value, ink),
  ]);
}
