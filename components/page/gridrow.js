// One row of the results grid: an item's picture, its question and each method's answer.
import { button, fill, h } from "./dom.js";
import { describeDifferences, inventedSpans, judgement, layered, references } from "./itemwords.js";
import { Notice } from "./notice.js";
import { answerStart } from "./reasoning.js";
import { frames } from "./seen.js";
import { ask, post } from "./server.js";

export class GridRow {
  notice = new Notice();
  pictures = h("button.row-pictures", { type: "button", title: "Enlarge the picture" });
  name = h("span.hint.row-name");
  about = h(".row-about");
  cells = h(".cells");
  topics = h("p.hint.row-topics");
  /** Holds the inspector while this row is open. */
  panel = h(".row-panel");
  drawn = "";

  /** @param {import("./grid.js").Grid} grid */
  constructor(grid) {
    this.grid = grid;
    const inspect = this.notice.guard(() => grid.inspector.toggle(this));
    this.pictures.onclick = this.notice.guard(() => this.enlarge());
    this.star = button(
      "",
      this.notice.guard(() => grid.toggleStar(this)),
    );
    this.star.classList.add("dl-star");
    this.toggle = button("Inspect", inspect, { "aria-expanded": "false" });
    this.head = h(".row-head", [
      h(".row-side", this.pictures, h(".row-actions", this.name, this.star, this.toggle)),
      h(".row-main", this.about, this.cells, this.topics),
    ]);
    this.element = h("article.row", this.head, this.notice.element, this.panel);
  }

  get isInView() {
    const { top, bottom, height } = this.head.getBoundingClientRect();
    return height > 0 && bottom > 0 && top < innerHeight;
  }

  update(item) {
    const { overview, names } = this.grid;
    this.item = item;
    this.drawStar();
    const state = JSON.stringify([item, names, overview.question]);
    if (state === this.drawn) return;
    this.drawn = state;
    const label = overview.kind === "chair" ? "In the picture: " : "Reference: ";
    const id = item.id !== item.media && `item ${item.id}`;
    this.name.textContent = [item.media, item.subtask, id].filter(Boolean).join(" · ");
    this.element.dataset.id = item.id;
    fill(this.pictures, item.pictures.map(frames));
    fill(this.about, [
      !overview.question && h("b", { dir: "auto" }, item.question),
      item.truth.length > 0 && h("span", label, h("bdi", references(item.truth))),
      item.error && h("span.problem", item.error),
    ]);
    fill(
      this.cells,
      item.cells.some(Boolean) && item.cells.map((cell, index) => this.cell(cell, index)),
    );
    fill(this.topics, describeDifferences(item.differences ?? []));
  }

  /** A batch has the original picture. Other results have only its thumbnail. */
  async enlarge() {
    const reply = await post("picture", {}, { source: this.grid.shown.source, id: this.item.id });
    const src = URL.createObjectURL(await reply.blob());
    const dialog = h("dialog.enlarged", { "aria-label": this.item.media }, [
      h("img", { src, alt: this.item.media }),
      button("Close", () => dialog.close()),
    ]);
    dialog.onclick = () => dialog.close();
    dialog.onclose = () => {
      dialog.remove();
      URL.revokeObjectURL(src);
    };
    this.grid.element.append(dialog);
    dialog.showModal();
  }

  drawStar() {
    const starred = this.grid.stars.ids.has(this.item.id);
    this.star.textContent = starred ? "★" : "☆";
    this.star.ariaPressed = String(starred);
    this.star.ariaLabel = `Star ${this.item.id}`;
  }

  cell(cell, column) {
    const name = h("span.cell-name", this.grid.names[column]);
    if (!cell) return h(".cell", name, h("span.hint", "Not run on this item"));
    const [label, grade] = judgement(cell.credit, cell.unclear);
    const { kind, markable } = this.grid.overview;
    const start = answerStart(cell.text);
    return h(".cell", [
      name,
      start > 0 && h("span.hint", "After its reasoning:"),
      h("p.cell-text", { dir: "auto" }, this.answer(column, start)),
      h(".cell-grade", [
        label &&
          h("span.badge", { "data-mark": grade }, cell.marked ? `${label}, marked by hand` : label),
        kind === "chair" && cell.credit < 1 && h("span.hint", cell.verdict),
        cell.official && h("span.hint", `POPE's own script reads this as ${cell.official}.`),
        markable && this.markButtons(cell, column),
      ]),
    ]);
  }

  /** The column's answer from the code point `start`, with its differences and doubts marked. */
  answer(column, start = 0) {
    const { text, verdict, doubts } = this.item.cells[column];
    const spansOf = (isMention) =>
      (this.item.differences ?? [])
        .filter(({ kind }) => (kind === "mention") === isMention)
        .flatMap(({ spans }) => spans[column]);
    const layers = {
      conflict: spansOf(false),
      mention: spansOf(true),
      doubted: doubts ?? [],
      invented: this.grid.overview.kind === "chair" ? inventedSpans(text, verdict) : [],
    };
    const pieces = layered(text, layers, start).map(([piece, names]) => {
      const attributes = Object.fromEntries(names.map((name) => [`data-${name}`, true]));
      return names.length ? h("span.layer", attributes, piece) : piece;
    });
    return pieces.length ? pieces : h("span.hint", "No answer");
  }

  markButtons({ text, credit, unclear, marked }, column) {
    const save = this.notice.guard(async (mark) => {
      const { source } = this.grid.shown;
      this.update(await ask("mark", { id: this.item.id, texts: [text], mark }, { source }));
      this.cells.children[column].querySelector("button").focus({ preventScroll: true });
    });
    // The second click of a double click would land on the button that undoes the first.
    const action = (label, mark) =>
      h("button.link", { type: "button", onclick: (e) => e.detail > 1 || save(mark) }, label);
    return [
      marked && action("Remove the mark", null),
      !marked && credit < 1 && action("Mark right", 1),
      !marked && (unclear || credit > 0) && action("Mark wrong", 0),
    ];
  }
}
