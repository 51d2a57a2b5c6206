// Opens a row of the grid: its run in the viewer, or its whole answers if no run was kept.
import { addDisagreement } from "./disagreement.js";
import { button, fill, h, picker } from "./dom.js";
import { ask } from "./server.js";
import { session } from "./session.js";
import { showTab } from "./tabs.js";
import { Viewer } from "./viewer.js";

/** @import { GridRow } from "./gridrow.js" */

export class ItemInspector {
  /** @type {GridRow | null} */
  row = null;
  /** @type {Viewer | null} All rows share one, since a viewer listens to the whole page. */
  viewer = null;

  close() {
    if (!this.row) return;
    this.viewer?.inspector.dock.release();
    fill(this.row.panel);
    this.row.toggle.ariaExpanded = "false";
    this.row = null;
  }

  /** @param {GridRow} row */
  async toggle(row) {
    const [wasOpen, top] = [this.row === row, row.head.getBoundingClientRect().top];
    this.close();
    scrollBy(0, row.head.getBoundingClientRect().top - top); // Closing a row above moves this one.
    if (wasOpen) return;
    this.row = row;
    row.toggle.ariaExpanded = "true";
    if (row.item.runs) await this.showRun(row, 0);
    else fill(row.panel, withoutRun(row));
    if (row.panel.getBoundingClientRect().top > innerHeight / 2) row.head.scrollIntoView();
  }

  /** @type {(row: GridRow, index: number) => Promise<void>} */
  async showRun(row, index) {
    const { shown, comparing } = row.grid;
    const run = await ask("item", {}, { source: shown.source, id: row.item.id, run: index });
    if (this.row !== row) return;
    this.viewer ??= new Viewer();
    const { viewer } = this;
    const runs = Array.from({ length: row.item.runs }, (_, runIndex) => [
      runIndex,
      `Run ${runIndex + 1}`,
    ]);
    const choose = row.notice.guard((runIndex) => this.showRun(row, runIndex));
    const actions = h(".row-actions", [
      runs.length > 1 && picker("The item's runs", runs, index, choose),
      button(
        "Open in Compare",
        row.notice.guard(() => openInCompare(run)),
      ),
    ]);
    fill(row.panel, actions, viewer.element);
    viewer.show(run);
    const isShown = () => viewer.run === run;
    Promise.resolve(comparing && addDisagreement(run, isShown)).then(
      (added) => added && isShown() && viewer.redraw(),
    );
  }
}

/** @param {GridRow} row */
function withoutRun(row) {
  const { item, grid } = row;
  const answers = item.cells.map(
    (cell, column) =>
      cell && [h("dt", grid.names[column]), h("dd", { dir: "auto" }, row.answer(column))],
  );
  const retry = grid.shown.stored ? "Press “Try the failed items again”" : "Run the command again";
  const reason = item.error
    ? ["This item failed, so it has no trace. ", !grid.shown.published && `${retry} to retry it.`]
    : [
        "No trace was kept for this item, so its tokens cannot be inspected. An evaluation keeps ",
        "traces where the methods disagree. To keep them all, run ",
        h("code", "decodelens eval"),
        " with ",
        h("code", "--keep-traces"),
        " and a new ",
        h("code", "--out"),
        ".",
      ];
  return [h("p", { dir: "auto" }, item.question), h("dl.terms-list", answers), h("p.hint", reason)];
}

async function openInCompare(run) {
  await session.open(run, "benchmark");
  showTab("Compare");
  // On a phone the answers are below the whole form, and have no position until the tab is shown.
  const observer = new ResizeObserver(() => {
    if (!session.viewer.element.offsetParent) return;
    observer.disconnect();
    session.viewer.element.parentElement.scrollIntoView();
  });
  observer.observe(session.viewer.element);
}
