// The settings of a new batch. They are separate from those of the Compare tab, which change when
// the user opens an example, but they have the same labels (see app/page/layout.py).
import { fill, h, link, picker } from "./dom.js";
import { form } from "./form.js";
import { served } from "./served.js";
import { catalogue } from "./server.js";
import { makeSettings } from "./settings.js";
import { tab } from "./storage.js";

const DEFAULTS = {
  lineup: Object.keys(catalogue.lineups)[0],
  typedModels: "",
  methods: catalogue.chosen,
  preset: "paper",
  changes: {},
  system: "",
  max_new_tokens: null,
  seed: 0,
  frames: 4,
  detail: null,
  thinking: false,
  check: true,
};
const PRESETS = [
  ["paper", "Paper"],
  ["tuned", "Tuned"],
];
const DETAILS = [
  [null, "Automatic"],
  ["low", "One tile"],
  ["high", "Many tiles"],
];

export class BatchSettings {
  methodSettings = makeSettings();
  body = h(".batch-settings");
  element = h("details.batch-more", h("summary", "Methods, models and settings"), this.body);

  /** @param {() => void} onchange */
  constructor(onchange) {
    this.onchange = onchange;
    this.methodSettings.onchange = () => this.set({ changes: this.methodSettings.changes });
    this.load(tab.get("batch-settings"));
  }

  /** These settings as fields of the request that starts a job. */
  get order() {
    const { lineup, typedModels, methods, changes, system, ...others } = this.values;
    return {
      ...others,
      models: typedModels.trim() || lineup,
      methods,
      settings: this.methodSettings.chosen(methods),
      system: system.trim() ? system : null,
    };
  }

  /** A line-up or a method that this server does not offer is dropped. */
  load(saved) {
    const values = structuredClone({ ...DEFAULTS, ...saved });
    if (!(values.lineup in catalogue.lineups)) values.lineup = DEFAULTS.lineup;
    const methods = values.methods.filter((name) => name in catalogue.methods);
    this.values = { ...values, methods: [...new Set(["greedy", ...methods])] };
    const { changes, preset } = this.values;
    Object.assign(this.methodSettings, { changes, preset, methods: this.values.methods });
    this.methodSettings.draw();
    this.draw();
  }

  set(changes) {
    Object.assign(this.values, changes);
    this.methodSettings.show(this.values.methods, this.values.preset);
    tab.set("batch-settings", this.values);
    this.onchange();
  }

  copyFromCompare() {
    const { models, settings, ...options } = form.options();
    const choice = models in catalogue.lineups ? { lineup: models } : { typedModels: models };
    this.load({ ...options, ...choice, changes: settings, system: form.values.system ?? "" });
    this.set({});
  }

  draw() {
    const { values } = this;
    const field = (label, control) => h("label.field", h("span", label), control);
    const choice = (label, name, choices) =>
      field(
        label,
        picker(label, choices, values[name], (value) => this.set({ [name]: value })),
      );
    const text = (name, tag, attributes = {}) => {
      const input = /** @type {HTMLInputElement} */ (h(tag, attributes));
      input.value = values[name] ?? "";
      const number = () => (input.value === "" ? null : Number(input.value));
      input.oninput = () => this.set({ [name]: input.type === "number" ? number() : input.value });
      return input;
    };
    const number = (label, name) =>
      field(label, text(name, "input", { type: "number", placeholder: "automatic" }));
    const toggle = (label, name) =>
      checkbox(label, values[name], (checked) => this.set({ [name]: checked }));
    const typed = text("typedModels", "input", {
      type: "text",
      placeholder: "Hub id, folder or URL, …",
      title: "They replace the line-up.",
    });
    // An address may be contacted once the owner has left the field, and so finished typing it.
    typed.onchange = () => {
      served.approve(typed.value);
      this.onchange();
    };
    fill(this.body, [
      h(
        "fieldset",
        h("legend", "Methods"),
        h(
          ".boxes",
          Object.keys(catalogue.methods).map((name) => this.methodBox(name)),
        ),
      ),
      h(".fields", [
        choice("Line-up", "lineup", Object.entries(catalogue.lineups)),
        field("Your own models", typed),
        choice("Preset", "preset", PRESETS),
        choice("Detail", "detail", DETAILS),
        number("New tokens", "max_new_tokens"),
        number("Seed", "seed"),
        number("Frames", "frames"),
        field("System prompt", text("system", "textarea", { rows: 1 })),
      ]),
      h(".boxes", toggle("Check the answers", "check"), toggle("Thinking", "thinking")),
      h("details", h("summary", "Each method's settings"), this.methodSettings.element),
      link("Copy the Compare tab's settings", () => this.copyFromCompare()),
    ]);
  }

  methodBox(name) {
    const { title, summary } = catalogue.methods[name];
    const box = checkbox(title, this.values.methods.includes(name), (checked) => {
      const others = this.values.methods.filter((other) => other !== name);
      this.set({ methods: checked ? [...others, name] : others });
    });
    box.title = name === "greedy" ? "Greedy always runs, since it is the baseline." : summary;
    box.querySelector("input").disabled = name === "greedy";
    return box;
  }
}

/** @type {(label: string, checked: boolean, onchange: (checked: boolean) => void) => HTMLElement} */
function checkbox(label, checked, onchange) {
  const input = h("input", { type: "checkbox", checked });
  input.onchange = () => onchange(input.checked);
  return h("label", input, label);
}
