// One set of results: its heading, downloads, scores and grid. Batch and Benchmarks each have one.
import { blindVote } from "./blindvote.js";
import { coalesce } from "./coalesce.js";
import { button, count, download, fill, h } from "./dom.js";
import { figureExport } from "./figureexport.js";
import { Grid } from "./grid.js";
import { fileName } from "./itemwords.js";
import { Notice } from "./notice.js";
import { Scores } from "./scores.js";
import { ask, post } from "./server.js";
import { Stars } from "./stars.js";
import { tableExport } from "./tableexport.js";

/**
 * @typedef {object} Shown
 * @property {string} source What the server calls the results.
 * @property {string} name What downloads are named after.
 * @property {string} [title] Replaces the title in the results file.
 * @property {boolean} [published]
 * @property {boolean} [stored] Whether it is one of the owner's batches.
 * @property {boolean} [running]
 * @property {string} [version] Changes whenever the results do.
 */

export class ResultsView {
  notice = new Notice();
  heading = h(".results-heading");
  downloads = h(".downloads");
  /** @type {Shown | null} */
  requested = null;
  /** @type {Shown | null} */
  drawn = null;
  vote = h(".results-vote");
  exportsKey = "";
  /** @type {Stars} */
  stars;

  /** @param {{ scoresOpen: boolean }} options */
  constructor({ scoresOpen }) {
    this.load = coalesce(() => this.fetch());
    this.scores = new Scores(scoresOpen);
    this.grid = new Grid();
    this.body = h(".session", { hidden: true }, [
      h(".results-head", this.heading, h(".results-actions", this.downloads, this.vote)),
      this.scores.element,
      this.grid.element,
    ]);
    this.element = h(".session", this.notice.element, this.body);
  }

  /** Does nothing if these results are already drawn as described.
   * @param {Shown | null} shown */
  show(shown) {
    this.requested = shown;
    if (shown?.source !== this.drawn?.source) this.body.ariaBusy = "true";
    return this.load();
  }

  async fetch() {
    const { requested } = this;
    if (requested && JSON.stringify(requested) === JSON.stringify(this.drawn)) {
      this.body.ariaBusy = "false";
      return;
    }
    try {
      if (requested) await this.draw(requested);
      else this.hide();
      this.notice.clear();
    } catch (error) {
      // If a refresh fails, the results stay displayed. The Batch tab retries at its next poll.
      if (requested.source !== this.drawn?.source) this.hide();
      this.notice.problem.textContent = error.message;
    }
    this.body.ariaBusy = String(this.requested?.source !== this.drawn?.source);
  }

  hide() {
    this.drawn = null;
    this.body.hidden = true;
  }

  /** @param {Shown} shown */
  async draw(shown) {
    const { source } = shown;
    const starChanges = this.stars?.changes;
    const overview = await ask("results", {}, { source });
    if (source !== this.requested?.source) return;
    if (source !== this.drawn?.source) this.stars = new Stars(shown, overview);
    else if (starChanges === this.stars.changes) this.stars.update(overview);
    await this.grid.show(shown, overview, this.stars);
    fill(this.heading, heading(shown, overview));
    this.drawExports(
      shown,
      overview.columns.map(({ label }) => label),
    );
    this.body.hidden = false;
    this.drawn = shown;
    this.scores.show(source);
  }

  /** The controls hold the user's options, so new rows or marks do not rebuild them.
   * @type {(shown: Shown, columns: string[]) => void} */
  drawExports({ source, name: title, stored }, columns) {
    const name = fileName(title);
    const key = JSON.stringify([source, name, columns]);
    if (key === this.exportsKey) return;
    this.exportsKey = key;
    const save = (label, file, route, query = {}) =>
      button(
        label,
        this.notice.guard(async () =>
          download(file, await (await post(route, {}, { source, ...query })).blob()),
        ),
      );
    const itemIds = () => [...this.stars.ids];
    const { names } = this.grid;
    fill(this.grid.exports, figureExport({ source, name, itemIds, columns, names }));
    fill(this.vote, stored && blindVote({ source, name, columns, names }));
    fill(this.downloads, [
      stored && save("Results file", `${name}.jsonl`, "download"),
      save("Answers as CSV", `${name}-answers.csv`, "csv", { what: "answers" }),
      save("Scores as CSV", `${name}-scores.csv`, "csv", { what: "scores" }),
      tableExport({ source, name }),
    ]);
  }
}

/** @type {(shown: Shown, overview: any) => (HTMLElement | false)[]} */
function heading({ title, running }, overview) {
  const { done, counts, note, unfinished, checked } = overview;
  const scored = done - (counts.failed ?? 0);
  const facts = [
    `${count(done, "item")}${counts.failed ? `, ${counts.failed} failed` : ""}.`,
    checked > 0 && checked < scored && `The claims of only ${count(checked, "item")} were checked.`,
    note,
  ];
  return [
    h("h2", { dir: "auto" }, title || overview.title),
    h("p.hint", facts.filter(Boolean).join(" ")),
    Boolean(unfinished && !running) &&
      h("p.unfinished", `${unfinished} The scores and downloads cover only those.`),
  ];
}
