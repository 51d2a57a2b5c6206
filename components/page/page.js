// The entry point: what app/page/layout.py mounts and calls.
import { mountBenchmarks } from "./benchmarks.js";
import { fill, h } from "./dom.js";
import { dropzone } from "./dropzone.js";
import { form } from "./form.js";
import { gallery, howItWorks } from "./gallery.js";
import { live } from "./live.js";
import { notice } from "./notice.js";
import { catalogue, recording } from "./server.js";
import { session, viewer } from "./session.js";
import { settings } from "./settings.js";
import { toolbar } from "./toolbar.js";

let pushForm = () => {};

function adopt(run) {
  form.adopt(run);
  pushForm();
}

const replay = async (example) =>
  session.show({ run: await recording(example.name), origin: "recorded" });

const start = notice.guard(() => session.run());

live.onbusy = (busy) => {
  form.busy = busy;
  document.getElementById("dl-run").toggleAttribute("disabled", busy);
  document.getElementById("dl-stop").toggleAttribute("disabled", !busy);
  document.body.dataset.decodelens = busy ? "busy" : "ready";
  if (!busy) form.estimateSoon();
};

const WIDGETS = {
  dropzone: (element, gradio) => dropzone.mount(element, gradio),
  notice: (element) => fill(element, notice.element),
  settings: (element) => fill(element, settings.element),
  feed: (_, gradio) => live.mount(gradio),
  benchmarks: mountBenchmarks,
  gallery: (element) =>
    fill(
      element,
      gallery(
        notice.guard(async (example) => {
          await replay(example);
          if (!live.job) adopt(session.shown.run); // Looking around during a run leaves its form alone.
          if (viewer.element.getBoundingClientRect().top > innerHeight / 2)
            viewer.element.scrollIntoView();
        }),
      ),
    ),
  async viewer(element, { trigger }) {
    pushForm = () => trigger("select");
    const runLive = (run) => {
      live.checkIdle();
      adopt(run);
      start();
    };
    fill(
      element,
      h(".session", toolbar(runLive), session.notice.element, viewer.element, howItWorks()),
    );
    const run = await recording(catalogue.gallery[0].name);
    if (!session.shown) session.show({ run, origin: "recorded" });
  },
};

export const mount = (name, element, gradio) => WIDGETS[name](element, gradio);
export const formChanged = (values) => form.read(values);
export const formValues = () => form.list();
export const stop = () => live.stop();
export const connectionLost = () => live.lost();

/** The form's values, and then the text. */
export function checkText(values) {
  form.read(values);
  notice.guard(() => session.checkText(values.at(-1) ?? ""))();
}

export function run(values) {
  form.read(values);
  start();
}
