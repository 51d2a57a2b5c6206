// The entry point: what app/page/layout.py mounts and calls.
import { mountBatch } from "./batch.js";
import { batches } from "./batches.js";
import { mountBenchmarks } from "./benchmarks.js";
import { shell } from "./command.js";
import { fill, h } from "./dom.js";
import { dropzone } from "./dropzone.js";
import { estimateSoon } from "./estimate.js";
import { files } from "./files.js";
import { form, mayRun, whyNotInForm } from "./form.js";
import { gallery, howItWorks } from "./gallery.js";
import { history } from "./history.js";
import { storageWarning } from "./historymenu.js";
import { whyNotOnPage } from "./input.js";
import { mountJobBar } from "./jobbar.js";
import { live } from "./live.js";
import { methodsElement } from "./methods.js";
import { notice } from "./notice.js";
import { ownerHint } from "./owner.js";
import { forgetPrefetch, onFirstTouch } from "./prefetch.js";
import { pickUp, startCheck, startRun, startWhatIf } from "./running.js";
import { served } from "./served.js";
import { ask, catalogue } from "./server.js";
import { session } from "./session.js";
import { settings } from "./settings.js";
import { restoreTab } from "./tabs.js";
import { drawThread, thread } from "./thread.js";
import { toolbar } from "./toolbar.js";
import { Viewer } from "./viewer.js";

/** Ignores a second call for the same run while the first lasts, as after a double click. */
function once(action) {
  const pending = new Set();
  return async (run, ...rest) => {
    if (pending.has(run)) return;
    pending.add(run);
    await session.notice.guard(action)(run, ...rest);
    pending.delete(run);
  };
}

const viewer = new Viewer({
  address: true,
  branch: session.notice.guard(startWhatIf),
  marked: (run) => session.keep(run === session.pinned?.run ? session.pinned : session.shown),
  moreTokens: once(async (run, tokens) => {
    live.checkIdle();
    if (whyNotInForm(run)) throw new Error(whyNotInForm(run));
    if (!mayRun(run)) throw new Error("This server does not offer the models of this run.");
    served.checkApproved(run);
    form.adopt({ ...run, max_new_tokens: tokens }, true, [form.sent]);
    await notice.guard(startRun)();
  }),
  followUp: session.notice.guard((index) => {
    const { run } = session.shown;
    if (whyNotOnPage(run)) throw new Error(whyNotOnPage(run));
    form.continueFrom(run, run.results[index]);
    toQuestion();
  }),
});
session.viewer = viewer;
document.body.toggleAttribute("data-owner", catalogue.owner);
shell.stored = (sha256) => files.stored(sha256);

function toQuestion() {
  const question = document.querySelector("#dl-prompt textarea");
  /** @type {HTMLElement} */ (question).focus({ preventScroll: true });
  requestAnimationFrame(() => question.scrollIntoView({ block: "center" }));
}

async function showExample({ name }) {
  session.show(await session.find({ example: name }));
  if (!live.job) form.adopt(session.shown.run); // During a run, the form is left as it is.
  if (viewer.element.getBoundingClientRect().top > innerHeight / 2) viewer.element.scrollIntoView();
}

const actions = {
  runLive: once(async (run) => {
    live.checkIdle();
    form.adopt(run);
    await notice.guard(startRun)();
  }),
  edit(run) {
    form.adopt(run, true);
    toQuestion();
  },
};

live.onbusy = (busy) => {
  document.getElementById("dl-run").toggleAttribute("disabled", busy);
  document.getElementById("dl-stop").toggleAttribute("disabled", !busy);
  document.body.dataset.decodelens = busy ? "busy" : "ready";
  if (busy) return;
  forgetPrefetch();
  estimateSoon();
  askShell().catch(() => {}); // A run may have named another model folder.
};

async function askShell() {
  Object.assign(shell, await ask("shell"));
  viewer.command.show(session.shown.run);
}

form.onchange = (edited) => {
  if (edited) for (const line of [notice, session.notice]) line.clear(); // The edit may fix it.
  drawThread();
  served.show(form.options().models);
  estimateSoon();
};

served.onapprove = () => form.changed();
// Leaving the field after an edit shows that the owner has finished typing the address.
document.addEventListener("change", ({ target }) => {
  const field = /** @type {HTMLInputElement} */ (target);
  if (field.closest?.("#dl-own-models")) served.approve(field.value);
});

// Gradio delivers the feed and the form's values in either order.
let [gotFeed, gotValues] = [(_feed) => {}, (_values) => {}];
const started = Promise.all([
  new Promise((resolve) => (gotFeed = resolve)),
  new Promise((resolve) => (gotValues = resolve)),
]).then(([{ trigger }, values]) => {
  live.submit = (order) => trigger("submit", order);
  form.push = () => trigger("select");
  form.start(values);
  mountJobBar();
  onFirstTouch(estimateSoon);
});

const followBatch = batches.notice.guard((job) => batches.follow(job));

/** Restores the run, the job and the tab after a reload. */
async function restore() {
  const job = live.interruptedJob();
  const resume = job?.kind === "run" ? await pickUp(job) : job && (() => followBatch(job));
  const problem = await session.restore();
  addEventListener(
    "hashchange",
    session.notice.guard(() => session.followAddress()),
  );
  await started;
  live.onbusy(Boolean(live.job));
  if (problem) session.notice.fail(problem);
  resume?.();
  restoreTab();
  const labels = await history.list();
  await files.keepOnly([...form.hashes(), ...labels.flatMap(({ hashes }) => hashes)]);
}

const deviceLabel = (device) => [
  h("p", "Local models run on: ", h("span.device", device)),
  catalogue.device_hint &&
    h("details.device-hint", h("summary", "GPU not in use"), h("p", catalogue.device_hint)),
];

const WIDGETS = {
  thread: (element) => fill(element, thread),
  dropzone: (element) => dropzone.mount(element),
  notice: (element) => fill(element, served.element, notice.element),
  gallery: (element) => fill(element, gallery(notice.guard(showExample))),
  methods: (element) => fill(element, methodsElement),
  settings: (element) => fill(element, settings.element),
  "owner-hint": (element) => fill(element, !catalogue.owner && ownerHint("name other models")),
  "device-label": (element, { props }) => fill(element, deviceLabel(props.device)),
  feed: (_, gradio) => gotFeed(gradio),
  batch: mountBatch,
  benchmarks: mountBenchmarks,
  viewer(element) {
    const parts = [
      toolbar(actions),
      storageWarning,
      session.notice.element,
      viewer.element,
      howItWorks(),
    ];
    fill(element, h(".session", parts));
    session.notice.guard(restore)();
  },
};

export const mount = (name, element, gradio) => WIDGETS[name](element, gradio);
export const formValues = () => form.fetch();
export const stop = () => live.stop();

export async function formChanged(values) {
  gotValues(values);
  await started;
  form.read(values);
}

export async function checkText(values) {
  await formChanged(values);
  notice.guard(startCheck)();
}

export async function run(values) {
  await formChanged(values);
  notice.guard(startRun)();
}
