// Gradio's fields and our own widgets, as one order for the server; and back again from a run.
import { count, duration } from "./dom.js";
import { dropzone } from "./dropzone.js";
import { notice } from "./notice.js";
import { ask, catalogue } from "./server.js";
import { settings } from "./settings.js";

// In the order of `_form` in app/page/layout.py.
const FIELDS = [
  "prompt",
  "lineup",
  "methods",
  "preset",
  "own",
  "max_new_tokens",
  "seed",
  "frames",
  "detail",
  "check",
];

export const form = {
  values: null,
  busy: false,

  read(list) {
    this.values = Object.fromEntries(FIELDS.map((name, at) => [name, list[at]]));
    dropzone.showFrames(this.values.frames);
    settings.show(this.values.methods, this.values.preset);
    this.estimateSoon();
  },

  list() {
    return FIELDS.map((name) => this.values[name]);
  },

  order() {
    const { lineup, own, ...rest } = this.values;
    return {
      ...rest,
      file: dropzone.file,
      models: own?.trim() || lineup,
      settings: settings.chosen(rest.methods),
    };
  },

  /** Takes over what a run was made with. Gradio then fetches the fields with `list`. */
  adopt(run) {
    const results = run.results.filter(
      (result) => result.method in catalogue.methods && !result.branch,
    );
    const ids = run.models.map((model) => model.id);
    const lineup = Object.keys(catalogue.members).find(
      (name) => String(catalogue.members[name]) === String(ids),
    );
    const { prompt, preset, max_new_tokens, seed, frames, detail } = run;
    Object.assign(this.values, { prompt, preset, max_new_tokens, seed, frames, detail });
    this.values.methods = [...new Set(results.map((result) => result.method))];
    // A server that was given its own line-up keeps it.
    if (lineup) Object.assign(this.values, { lineup, own: "" });
    settings.changes = Object.fromEntries(
      results.map((result) => [result.method, changesOf(result)]),
    );
    Object.assign(settings, { methods: this.values.methods, preset }).draw();
    if (catalogue.examples.includes(run.media?.sha256)) dropzone.set(run.media.sha256, run.media);
  },

  estimateSoon() {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.estimate(), 300);
  },

  async estimate() {
    if (this.busy || !this.values) return;
    const pictures = dropzone.media?.kind === "video" ? this.values.frames : 1;
    const found = await ask("estimate", { ...this.order(), pictures }).catch((error) => ({
      error,
    }));
    if (this.busy) return;
    if (found.error) return notice.say(notice.problem.textContent ? "" : found.error.message);
    const loading = found.to_load.length
      ? `, after loading ${count(found.to_load.length, "model")}`
      : "";
    const waiting = found.waiting ? ` and ${count(found.waiting, "run")} ahead of yours` : "";
    notice.say(
      `Up to about ${duration(found.seconds)}${loading}${waiting}. Short answers take less.`,
    );
  },
};

export const changesOf = (result) =>
  Object.fromEntries(result.changed.map((key) => [key, result.settings[key]]));

dropzone.onchange = settings.onchange = () => form.estimateSoon();
