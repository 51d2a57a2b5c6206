// The buttons that stop, resume, rename and delete the displayed batch.
import { batches } from "./batches.js";
import { button, count, fill, h } from "./dom.js";
import { live } from "./live.js";
import { Notice } from "./notice.js";
import { ask } from "./server.js";

export class BatchControls {
  /** The batch's entry in `batches.list`, or null while a results file is displayed. */
  batch = null;
  stop = action("Stop this batch", () => batches.stop(this.batch.job));
  resume = action("Resume", () =>
    batches.follow(live.create("evaluation", { evaluation: this.batch.name })),
  );
  rename = action("Rename", () => this.askForName());
  delete = action("Delete", () => this.askToDelete());
  buttons = h("span.batch-buttons", { hidden: true }, [
    this.stop,
    this.resume,
    this.rename,
    this.delete,
  ]);
  /** The rename or delete prompt. On its own line, it cannot catch a repeated click or key. */
  question = h(".batch-question");
  /** The progress of a batch that another tab started. */
  progress = new Notice();
  element = h(".batch-status", this.question, this.progress.element);

  show(batch) {
    if (batch?.name !== this.batch?.name || batch?.running !== this.batch?.running)
      fill(this.question);
    this.batch = batch;
    this.buttons.hidden = !batch;
    const { items, done, open, running, job } = batch ?? {};
    this.stop.hidden = !job;
    this.resume.hidden = !open || running;
    this.resume.textContent = done < items ? "Resume" : "Try the failed items again";
    this.delete.hidden = running;
    if (running && job !== live.job?.id)
      this.progress.say(`${done} of ${count(items, "item")} done`, done / items);
    else this.progress.say("");
  }

  /** @param {HTMLElement} opener Gets the focus back. */
  closeQuestion(opener) {
    fill(this.question);
    opener.focus();
  }

  askForName() {
    const { name, title } = this.batch;
    const input = h("input", {
      type: "text",
      value: title,
      maxlength: 80,
      "aria-label": "New name",
      onkeydown: ({ key }) => key === "Enter" && save.click(),
    });
    const save = action("Save the name", async () => {
      await ask("rename-evaluation", { title: input.value }, { name });
      this.closeQuestion(this.rename);
      await batches.refresh();
    });
    fill(
      this.question,
      input,
      save,
      action("Cancel", () => this.closeQuestion(this.rename)),
    );
    input.focus();
    input.select();
  }

  askToDelete() {
    const { name, title, done } = this.batch;
    const remove = async () => {
      await ask("delete-evaluation", {}, { name });
      await batches.refresh();
    };
    const lost = `the results of ${count(done, "item")}, its stars and its blind votes`;
    fill(
      this.question,
      h("span", { role: "alert" }, `Deleting “${title}” removes ${lost}.`),
      action("Delete for good?", remove),
      action("Keep it", () => this.closeQuestion(this.delete)),
    );
  }
}

/** Ignores the second click of a double click, since another button may lie under it by then. */
function action(label, work) {
  const guarded = batches.notice.guard(work);
  return button(label, (event) => event.detail < 2 && guarded());
}
