// Follows this tab's one job on the server (see app/server/page_jobs.py). Its events are polled, so
// the job survives a dropped connection or a reload.
import { Notice } from "./notice.js";
import { ask, post } from "./server.js";
import { tab } from "./storage.js";

const RETRY_MS = 1000;
// Both count polls, of 2 s each, that find no such job.
const [ASK_AGAIN_EVERY, GIVE_UP_AFTER] = [4, 14];
const CONNECTION_LOST = "The connection was lost; trying again";
const STOP_PENDING = "The connection was lost; Stop will be sent when it is back";
const JOB_LOST = "The server was restarted, or no longer has this run; what had arrived is kept.";
const NOT_ACCEPTED = "The server did not accept the run. Reload the page: your form will be kept.";

/**
 * @typedef {object} Job The state that survives a reload.
 * @property {string} id
 * @property {"run" | "evaluation"} kind
 * @property {object} order
 * @property {boolean} [seen] Whether the server is known to have accepted it.
 * @property {boolean} [stopping]
 * @property {number} [key] Its run's key in History.
 * @property {{ parent: number, step: number }} [branch]
 *
 * @typedef {object} Reader
 * @property {Notice} notice
 * @property {number} [read] How many events it has already received.
 * @property {(events: any[], read: number) => void} receive Also called with no events.
 * @property {() => Promise<void>} [end] Called before the page is idle again.
 */

export const live = {
  /** @type {Job | null} */
  job: null,
  /** A second copy of the job's progress, for when its own notice is not visible. */
  echo: new Notice(),
  /** @type {Notice | null} */
  notice: null,
  /** Starts a job through Gradio. */
  submit(_order) {},
  onbusy(_busy) {},

  /** @returns {Job | null} The job that was under way when the page was reloaded. */
  interruptedJob: () => tab.get("job"),

  forget: () => tab.set("job", null),

  /** @returns {Job} */
  create(kind, order, fields = {}) {
    return { id: crypto.getRandomValues(new Uint32Array(4)).join("-"), kind, order, ...fields };
  },

  checkIdle() {
    if (this.job) throw new Error("A run is in progress; wait for it, or press Stop.");
  },

  /** Submits the job if necessary and reads its events. Resolves when it ends, or throws its error.
   * @param {Job} job
   * @param {Reader} reader */
  async follow(job, reader) {
    this.checkIdle();
    Object.assign(this, { job, notice: reader.notice });
    tab.set("job", job);
    this.onbusy(true);
    this.say(job.seen ? "Resuming" : "Starting", null);
    try {
      await this.poll(job, reader);
    } finally {
      await reader.end?.();
      this.forget();
      this.say("");
      this.job = null;
      this.onbusy(false);
    }
  },

  async poll(job, { read = 0, receive }) {
    let [misses, refusal] = [0, null];
    if (!job.seen) this.submit({ ...job.order, id: job.id });
    for (;;) {
      const events = await this.next(job, read, () => receive([], read));
      if (!events) {
        misses += 1;
        if (job.seen) throw new Error(JOB_LOST);
        if (job.stopping) return;
        if (misses >= GIVE_UP_AFTER) throw new Error(NOT_ACCEPTED);
        if (misses % ASK_AGAIN_EVERY === 0) this.submit({ ...job.order, id: job.id });
        continue;
      }
      if (!job.seen) tab.set("job", Object.assign(job, { seen: true }));
      for (const event of events) {
        if (event.type === "status") this.say(event.message, event.fraction);
        if (event.type === "refused") refusal = event.message;
      }
      const closed = events.at(-1)?.type === "closed";
      // The "closed" event is not counted as read, so that a reload at this moment still sees it.
      read += events.length - Number(closed);
      receive(events, read);
      if (closed && refusal) throw new Error(refusal);
      if (closed) return;
    }
  },

  /**
   * Resolves to the events after index `after`, or to null if the server has no such job. It
   * retries until the server answers.
   */
  async next(job, after, ondisconnect) {
    for (let disconnected = false; ; disconnected = true) {
      const stop = Boolean(job.stopping);
      try {
        const events = await ask("events", { id: job.id, after, stop });
        if (disconnected) this.say(...this.lastStatus);
        return events;
      } catch {
        const text = job.stopping ? STOP_PENDING : CONNECTION_LOST;
        for (const notice of [this.notice, this.echo]) notice.say(text, null);
        ondisconnect();
        await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      }
    }
  },

  /** @type {[string, number?]} */
  lastStatus: [""],

  say(text, fraction) {
    this.lastStatus = [this.job?.stopping && text ? "Stopping" : text, fraction];
    for (const notice of [this.notice, this.echo]) notice.say(...this.lastStatus);
  },

  stop() {
    if (!this.job) return;
    tab.set("job", Object.assign(this.job, { stopping: true }));
    this.say("Stopping", null);
    post("stop", { id: this.job.id }).catch(() => {}); // Every poll repeats the stop request.
  },
};
