// Starts runs and what-ifs, and folds their events into the run that is shown and saved.
import { duration } from "./dom.js";
import { dropzone } from "./dropzone.js";
import { checkSupport } from "./estimate.js";
import { form } from "./form.js";
import { history } from "./history.js";
import { live } from "./live.js";
import { notice } from "./notice.js";
import { ended, fold } from "./runs.js";
import { served } from "./served.js";
import { catalogue } from "./server.js";
import { session } from "./session.js";
import { changesOf } from "./settings.js";
import { toInput, turnsOf } from "./turns.js";

const SAVE_EVERY_MS = 1000;
// Drawing and saving a long answer is slow, so each waits this many times its duration before it is
// repeated.
const IDLE_FACTOR = 8;
// Most servers send the disagreement just after the last answer. On ZeroGPU it must be asked for.
const DISAGREEMENT_WAIT_MS = 2000;
const INHERITED_OPTIONS = [
  "preset",
  "seed",
  "max_new_tokens",
  "frames",
  "detail",
  "processor",
  "template",
  "thinking",
];

const addCosts = (a, b) =>
  Object.fromEntries(["seconds", "tokens", "forward_passes"].map((key) => [key, a[key] + b[key]]));

export async function startRun() {
  served.approve(form.options().models);
  await checkSupport();
  const order = await form.order();
  const conversation = form.conversation();
  if (!live.job) await follow(live.create("run", order, { key: Date.now(), conversation }));
}

export async function startCheck() {
  const order = await form.orderForText();
  served.approve(order.models);
  live.checkIdle();
  notice.element.scrollIntoView({ block: "center" }); // Progress and Stop are far above the text.
  await follow(live.create("run", order, { key: Date.now() }));
}

export async function startWhatIf(index, step, choice) {
  live.checkIdle();
  const { shown } = session;
  const { run } = shown;
  const parent = run.results[index];
  served.checkApproved(run);
  await dropzone.arriving;
  const order = {
    ...Object.fromEntries(INHERITED_OPTIONS.map((name) => [name, run[name]])),
    ...(await toInput(turnsOf(run))),
    methods: [parent.method],
    models: parent.models.join(","),
    settings: { [parent.method]: changesOf(run, parent) },
    forced: [...parent.token_ids.slice(0, step), choice.token_id],
    check: Boolean(run.check),
    checkers: run.check?.models.join(","),
  };
  await session.keep(shown);
  const branch = { parent: index, step };
  await follow(live.create("run", order, { key: shown.key, branch }), shown);
}

/** Resumes a job after a reload. Resolves to a function that reads its remaining events. */
export async function pickUp(job) {
  const shown = await history.get(job.key);
  const jobNotice = job.branch ? session.notice : notice;
  // The job is done if its run has all its events, or if a what-if's parent run was deleted.
  const isDone = shown ? shown.ended === job.id : job.branch;
  if (shown && !isDone) session.viewer.running = shown.run; // A what-if may still be in the queue.
  return isDone ? live.forget : jobNotice.guard(() => follow(job, shown));
}

const follow = (job, shown = null) => live.follow(job, new RunReader(job, shown));

/**
 * Folds a job's events into its run. `shown.job` is saved with the run, and records the progress.
 */
class RunReader {
  constructor(job, shown) {
    this.job = job;
    this.shown = shown;
    this.notice = job.branch ? session.notice : notice;
    this.read = this.hasStarted ? shown.job.read : 0;
    this.nextSave = 0;
    this.nextDraw = 0;
    addEventListener("pagehide", this.save);
  }

  get hasStarted() {
    return this.shown?.job?.id === this.job.id;
  }

  get onShow() {
    return session.shown.run === this.shown.run;
  }

  receive = (events, read) => {
    for (const event of events) {
      if (event.run) this.begin(event.run);
      else if (this.hasStarted) this.fold(event);
    }
    if (!this.hasStarted) return;
    const now = performance.now();
    if (
      this.onShow &&
      (now >= this.nextDraw || events.some(({ type }) => type !== "edit" && type !== "progress"))
    ) {
      session.viewer.flush();
      this.nextDraw = now + IDLE_FACTOR * (performance.now() - now);
    }
    this.unsaved ||= events.length > 0;
    this.shown.job.read = read;
    if (now >= this.nextSave) this.save();
  };

  save = () => {
    if (!this.unsaved) return;
    this.unsaved = false;
    const start = performance.now();
    this.nextSave = Infinity;
    history.put(this.shown).finally(() => {
      this.nextSave = start + Math.max(SAVE_EVERY_MS, IDLE_FACTOR * (performance.now() - start));
    });
  };

  begin(run) {
    const { id, key, branch } = this.job;
    const { viewer } = session;
    if (branch) {
      const { results } = this.shown.run;
      results.push({ ...run.results[0], title: results[branch.parent].title, branch });
    } else {
      session.latest = { run, origin: "live", key };
      this.shown = session.latest;
    }
    const first = branch ? this.shown.run.results.length - 1 : 0;
    this.shown.job = { id, first, read: 0, began: Date.now(), cost: this.shown.run.check?.cost };
    viewer.running = this.shown.run;
    session.show(this.shown);
    if (branch) viewer.cards[first].element.scrollIntoView({ block: "center" });
    else if (viewer.element.getBoundingClientRect().top > innerHeight / 2)
      viewer.element.scrollIntoView();
  }

  fold(event) {
    const { run, job } = this.shown;
    if (event.type === "progress") this.showProgress(event.seconds_left);
    if (this.job.branch && event.index === undefined) return;
    if (event.type === "done") run.seconds = event.seconds;
    const shifted = { ...event, index: event.index + job.first };
    // A run has one cost for its check, to which a what-if adds.
    if (event.check && this.job.branch && job.cost)
      shifted.check = { ...event.check, cost: addCosts(job.cost, event.check.cost) };
    fold(run, shifted);
    const answered = event.type === "finished" && run.results.every((result) => result.finish);
    if (answered) setTimeout(() => session.findDisagreement(this.shown), DISAGREEMENT_WAIT_MS);
    if (answered && this.job.order.check)
      live.say("Asking the models about each thing that the answers name", null);
    if (this.onShow) session.viewer.changed(shifted);
  }

  showProgress(estimate) {
    const elapsed = (Date.now() - this.shown.job.began) / 1000;
    const remaining = Math.min(estimate, Math.max((catalogue.deadline ?? Infinity) - elapsed, 0));
    live.say(`Up to about ${duration(remaining)} left`, elapsed / (elapsed + remaining || 1));
  }

  async end() {
    const { shown, job } = this;
    const { viewer } = session;
    removeEventListener("pagehide", this.save);
    viewer.running = null;
    if (!this.hasStarted) return;
    const { first } = shown.job;
    delete shown.job;
    shown.ended = job.id;
    const { results } = ended(shown.run);
    session.findDisagreement(shown);
    if (this.onShow) {
      for (const index of results.keys()) viewer.changed({ type: "finished", index });
      viewer.flush();
      if (job.branch && results[first].steps.length) viewer.select(first, job.branch.step);
    }
    form.appendAnswer(shown.run, job.conversation);
    await session.keep(shown);
  }
}
