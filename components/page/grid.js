// The results grid: a row for each item and a column for each method, one page at a time.
// The server sorts and filters. The grid keeps the ordered ids of all matching rows, and fetches
// the rows of one page.
import { coalesce } from "./coalesce.js";
import { count, fill, h, link, refill, stepper } from "./dom.js";
import { GridQuery } from "./gridquery.js";
import { GridRow } from "./gridrow.js";
import { ItemInspector } from "./iteminspector.js";
import { Notice } from "./notice.js";
import { assignLetters, look, modelChip, shortName } from "./runs.js";
import { ask, catalogue } from "./server.js";

const PAGE_ROWS = 25;
// The least column widths in pixels for short and long answers, and the mean length in characters
// up to which answers count as short. If the columns do not fit at that width, they wrap.
const [SHORT_CELL, LONG_CELL, SHORT_ANSWER] = [96, 160, 30];

export class Grid {
  notice = new Notice();
  inspector = new ItemInspector();
  exports = h(".grid-exports");
  summary = h("p.hint", { role: "status" });
  question = h("p.grid-question", { dir: "auto" });
  legend = h(".grid-legend.hint");
  headCells = h(".cells");
  list = h(".rows");
  pager = h("nav.stepper", { "aria-label": "Pages of items" });
  /** @type {Map<string, GridRow>} The rows of this page, by id. */
  rows = new Map();
  /** @type {import("./results.js").Shown} */
  shown;
  /** @type {import("./stars.js").Stars} */
  stars;
  /** @type {any} The reply of /lens/results. */
  overview;
  /** @type {string[]} The columns' names. */
  names = [];
  order = { key: "", ids: [], tally: null };
  /** Whether rows that come into view are sent to the text models, if they lack differences. */
  comparing = false;

  constructor() {
    this.load = coalesce(() => this.fetchPage());
    this.compareVisible = coalesce(() => this.fetchDifferences());
    this.controls = new GridQuery(this.notice.guard(this.load));
    const head = h(".grid-head", { "aria-hidden": "true" }, h("div"), this.headCells);
    this.table = h(".grid", head, this.list);
    this.element = h("section.section", { "aria-label": "Answers by item" }, [
      h(".grid-toolbar", this.controls.element, this.exports),
      this.notice.element,
      this.question,
      h(".grid-facts", this.summary, this.legend),
      this.table,
      this.pager,
    ]);
    new ResizeObserver(() => this.fitColumns()).observe(this.table);
    this.visibility = new IntersectionObserver(() => this.compareVisible());
  }

  /** Shows other results, or refreshes the same ones and keeps the reader's place. */
  async show(shown, overview, stars) {
    const isNew = stars !== this.stars;
    Object.assign(this, { shown, overview, stars });
    if (isNew) {
      this.controls.reset(shown, overview.columns);
      this.comparing = !shown.published; // Looking at published results must start no download.
      this.order.key = "";
      this.notice.clear();
      this.setRows([]);
    }
    this.drawHead();
    await this.load();
  }

  drawHead() {
    const { columns, question, mean_length } = this.overview;
    const models = [...new Set(columns.flatMap((column) => column.models))];
    assignLetters(/** @type {any} */ ({ models: [], results: [{ models }] }));
    const titles = columns.map(columnTitle);
    this.names = titles.map((title, index) => distinctName(title, titles, columns[index]));
    this.models = models.map(modelChip);
    const letter = (model) =>
      h("span.model", { style: `--model: ${look(model).colour}` }, h("b", look(model).letter));
    fill(
      this.headCells,
      columns.map((column, index) =>
        h("div", { title: column.name }, h("b", titles[index]), column.models.map(letter)),
      ),
    );
    fill(this.question, question).hidden = !question;
    this.cellWidth = mean_length > SHORT_ANSWER ? LONG_CELL : SHORT_CELL;
    this.table.toggleAttribute("data-short", mean_length <= SHORT_ANSWER);
    this.fitColumns();
  }

  /** Where the columns do not fit side by side they wrap, and each cell names its method. */
  fitColumns() {
    const fits = this.headCells.clientWidth >= this.names.length * this.cellWidth;
    this.table.toggleAttribute("data-wrapped", !fits);
    this.table.style.setProperty("--cell", `${fits ? this.cellWidth : LONG_CELL}px`);
  }

  async fetchPage() {
    const { shown, overview, stars, controls } = this;
    const { source } = shown;
    const { page, ...query } = controls.query;
    const isCurrent = () => stars === this.stars;
    controls.draw(overview, this.names, stars.ids.size);
    // A mark or a star does not reorder the rows, so that none disappears while it is being read.
    const key = JSON.stringify([query, overview.done, overview.counts.failed]);
    if (key !== this.order.key) {
      const starred = query.filter === "starred";
      const order = await ask("order", starred ? { ...query, filter: "all" } : query, { source });
      if (!isCurrent()) return;
      const ids = starred ? order.ids.filter((id) => stars.ids.has(id)) : order.ids;
      this.order = { key, ids, tally: !starred && order.tally };
    }
    const pages = Math.ceil(this.order.ids.length / PAGE_ROWS);
    const pageIndex = Math.max(Math.min(page, pages - 1), 0);
    const ids = this.order.ids.slice(pageIndex * PAGE_ROWS, (pageIndex + 1) * PAGE_ROWS);
    const items = await ask("items", { ids }, { source });
    if (!isCurrent()) return;
    this.setRows(items);
    this.drawSummary();
    this.drawLegend();
    const turn = this.notice.guard(async (to) => {
      if (to < 0 || to >= pages) return;
      controls.set({ page: to });
      await this.load();
      this.element.scrollIntoView();
    });
    refill(this.pager, stepper("page", pageIndex, pages, turn));
    this.pager.hidden = pages < 2;
  }

  /** Rows that stay keep their elements, and with them the focus and an open inspector. */
  setRows(items) {
    const previous = this.rows;
    this.rows = new Map(items.map(({ id }) => [id, previous.get(id) ?? new GridRow(this)]));
    for (const [id, row] of previous) {
      if (this.rows.has(id)) continue;
      if (this.inspector.row === row) this.inspector.close();
      this.visibility.unobserve(row.element);
      row.element.remove();
    }
    for (const [index, item] of items.entries()) {
      const row = this.rows.get(item.id);
      row.update(item);
      const occupant = this.list.children[index] ?? null;
      if (occupant !== row.element) this.list.insertBefore(row.element, occupant);
      this.visibility.observe(row.element);
    }
  }

  drawSummary() {
    const { ids, tally } = this.order;
    const { done, planned, kind } = this.overview;
    const { method, baseline } = this.controls.query;
    const [methodName, baselineName] = [this.names[method], this.names[baseline]];
    const measure = kind === "unlabelled" ? "With no references, fewer doubted claims win. " : "";
    const sentences = [
      ids.length < done && `${ids.length.toLocaleString("en")} of ${count(done, "item")} match.`,
      this.shown.running && done < planned && `${count(planned - done, "more item")} to come.`,
      this.controls.comparesTwo &&
        tally &&
        `${measure}${methodName} beats ${baselineName} on ${count(tally.wins, "item")}, ` +
          `loses on ${tally.losses} and ties on ${tally.ties}.`,
      this.overview.withheld &&
        "This data's pictures and wording belong to others and are not ours to pass on.",
    ];
    const text = sentences.filter(Boolean).join(" ");
    if (this.summary.textContent !== text) this.summary.textContent = text;
  }

  drawLegend() {
    const { checked, kind } = this.overview;
    const items = [...this.rows.values()].map((row) => row.item);
    const sample = (layer, text) => h("span.layer", { [`data-${layer}`]: true }, text);
    const compare = () => {
      this.comparing = true;
      this.notice.clear();
      this.drawLegend();
      this.compareVisible();
    };
    const offersComparing = !this.comparing && items.some((item) => !item.differences);
    refill(
      this.legend,
      this.models,
      offersComparing && link("Highlight the differences", compare),
      !offersComparing && [sample("conflict", "conflict"), sample("mention", "only some mention")],
      checked > 0 && sample("doubted", "doubted by the models"),
      kind === "chair" && sample("invented", "invented object"),
    );
  }

  /** Fetches the visible rows' differences one row at a time, since each may keep the server's
   * text models busy for a second or two. */
  async fetchDifferences() {
    while (this.comparing) {
      const row = [...this.rows.values()].find((row) => !row.item.differences && row.isInView);
      if (!row) return;
      const { stars } = this;
      try {
        const query = { source: this.shown.source, id: row.item.id };
        row.update(await ask("item-differences", {}, query));
      } catch (error) {
        if (stars !== this.stars) return;
        this.comparing = false;
        this.notice.problem.textContent = `The differences cannot be shown. ${error.message}`;
        this.drawLegend();
      }
    }
  }

  /** @param {GridRow} row */
  async toggleStar(row) {
    const draw = () => {
      row.drawStar();
      this.controls.draw(this.overview, this.names, this.stars.ids.size);
    };
    const saved = this.stars.toggle(row.item.id);
    draw();
    await saved.finally(draw);
  }
}

/** A title such as "VCD preset=tuned". It leaves out the model, which a letter stands for. */
function columnTitle({ name, method, models }) {
  const title = catalogue.methods[method]?.title;
  if (!title || !name.startsWith(method)) return name;
  return title + name.slice(method.length).replace(` ${shortName(models[0])}`, "");
}

/** Columns that share a title add their models' letters, as the inspector's "Greedy A" does. */
function distinctName(title, titles, { models }) {
  if (titles.indexOf(title) === titles.lastIndexOf(title)) return title;
  return `${title} ${models.map((model) => look(model).letter).join("")}`;
}
