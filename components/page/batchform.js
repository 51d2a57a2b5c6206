// The form for a new batch: its files, question and name, and what it will run.
import { batches } from "./batches.js";
import { BatchFiles } from "./batchfiles.js";
import { BatchSettings } from "./batchsettings.js";
import { coalesce } from "./coalesce.js";
import { columnFields } from "./columns.js";
import { button, count, duration, fill, h, list } from "./dom.js";
import { live } from "./live.js";
import { Notice } from "./notice.js";
import { shortName } from "./runs.js";
import { served } from "./served.js";
import { ask, catalogue, upload } from "./server.js";
import { tab } from "./storage.js";

const TYPING_MS = 300;

export class BatchForm {
  notice = new Notice();
  question = h("textarea", { rows: 2, placeholder: "For example: Describe this image." });
  questionField = h("label.field", h("span", "Question for every picture"), this.question);
  title = h("input", { type: "text", maxlength: 80, placeholder: "Optional; downloads use it" });
  plan = h(".batch-plan", { "aria-live": "polite" });
  columns = columnFields();
  /** @type {AbortController | null} Set while the files are being uploaded. */
  uploading = null;
  /** @type {WeakMap<File, string>} A table is uploaded early, so that its rows can be counted. */
  tablePaths = new WeakMap();
  timer = 0;

  /** @param {{ open: boolean, onresults: (file: File) => unknown }} options */
  constructor({ open, onresults }) {
    const onchange = () => this.changed();
    this.updatePlan = coalesce(() => this.fetchPlan());
    this.files = new BatchFiles({ onchange, onresults, notice: this.notice });
    this.settings = new BatchSettings(onchange);
    this.start = button(
      "Start the batch",
      this.notice.guard(() => this.begin()),
    );
    this.start.classList.add("dl-primary");
    this.cancel = button("Cancel the upload", () => this.uploading?.abort(), { hidden: true });
    this.question.value = tab.get("batch-question") ?? "";
    this.question.oninput = () => tab.set("batch-question", this.question.value);
    this.columns.element.oninput = onchange;
    this.element = h("details.section", { open, ontoggle: onchange }, [
      h("summary", "New batch"),
      h(".batch-form", [
        h(".batch-column", this.files.element, this.columns.element),
        h(".batch-column", [
          this.questionField,
          h("label.field", h("span", "Name of the batch"), this.title),
          this.plan,
          this.settings.element,
          h(".batch-buttons", this.start, this.cancel),
          this.notice.element,
        ]),
      ]),
    ]);
  }

  changed() {
    this.questionField.hidden = Boolean(this.files.table);
    this.notice.clear();
    clearTimeout(this.timer);
    if (this.element.open) this.timer = setTimeout(this.updatePlan, TYPING_MS);
  }

  async fetchPlan() {
    const { order } = this.settings;
    const { media, clips, table } = this.files;
    const destination = served.sentence(order.models);
    let lines = [];
    try {
      // The plan request contacts a served model, so it waits until the address is approved.
      if (served.isApproved(order.models)) {
        const input = { table: table && (await this.uploadTable(table)), clips };
        const counts = { images: media.size - clips, columns: this.columns.values() };
        lines = describePlan(await ask("batch-plan", { ...order, ...input, ...counts }), order);
      }
    } catch (error) {
      lines = [h("p.warning", error.message)];
    }
    fill(this.plan, lines, destination && h("p.hint", destination));
  }

  /** @param {File} table */
  async uploadTable(table) {
    const known = this.tablePaths.get(table);
    if (!known || !(await ask("keep", { file: known })))
      this.tablePaths.set(table, await upload(table));
    return this.tablePaths.get(table);
  }

  async begin() {
    const { media, table } = this.files;
    const prompt = table ? "" : this.question.value;
    if (!media.size && !table) throw new Error("Add pictures or clips first.");
    if (!table && !prompt.trim()) throw new Error("Type a question first, or add a table.");
    if (!table && media.size > catalogue.batch.most_items)
      throw new Error(`A batch holds up to ${catalogue.batch.most_items} items.`);
    live.checkIdle();
    const order = { ...this.settings.order, prompt, title: this.title.value };
    const columns = table ? this.columns.values() : {};
    served.approve(order.models);
    this.start.disabled = true;
    try {
      const files = await this.uploadAll(this.files.toUpload());
      if (!files) return this.notice.say("The upload was cancelled, and nothing was run.");
      const job = live.create("evaluation", { ...order, files, columns });
      await batches.notice.guard(() => batches.follow(job))();
    } finally {
      this.start.disabled = false;
    }
  }

  /** Resolves to the files' paths on the server, or to null if the upload is cancelled.
   * @param {File[]} files */
  async uploadAll(files) {
    this.uploading = new AbortController();
    const { signal } = this.uploading;
    const paths = [];
    this.cancel.hidden = false;
    try {
      for (const [index, file] of files.entries()) {
        this.notice.say(`Uploading file ${index + 1} of ${files.length}`, index / files.length);
        paths.push(await upload(file, signal));
      }
      return paths;
    } catch (error) {
      if (signal.aborted) return null;
      throw error;
    } finally {
      this.cancel.hidden = true;
      this.notice.say("");
    }
  }
}

function describePlan(plan, { check, preset }) {
  const { items, seconds, requests, to_load, waiting } = plan;
  const methods = list(plan.methods.map((name) => catalogue.methods[name].title));
  const before = [
    waiting > 0 && `${count(waiting, "run")} ahead of it`,
    to_load > 0 && `loading ${count(to_load, "model")}`,
  ].filter(Boolean);
  const time =
    seconds === null
      ? `depends on the server${requests ? `, which gets up to ${count(requests, "request")}` : ""}`
      : `up to about ${duration(seconds)}${before.length ? `, after ${list(before)}` : ""}`;
  const row = (term, text) => [h("dt", term), h("dd", text)];
  const checked = check ? ", with their claims checked" : "";
  return [
    h("dl.terms-list", [
      row("Methods", `${methods}${preset === "paper" ? "" : ` (${preset} preset)`}`),
      row("Models", list(plan.models.map((model) => shortName(model)))),
      row("Answers", `up to ${count(plan.max_new_tokens, "token")}${checked}`),
      row("Time", items ? `${count(items, "item")}: ${time}` : "shown once there are files"),
    ]),
    plan.labelled &&
      h("p.hint", `Answers are graded against the table's. Each prompt ends “${plan.suffix}”`),
    plan.note && h("p.hint", plan.note),
  ];
}
