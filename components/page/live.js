// The one job that this tab has on the server, and its stream of events (see app/server/event_stream.py).
import { post } from "./server.js";

const LOST = "The connection to the server was lost; what had arrived is kept.";

export const live = {
  job: null,
  onbusy(_busy) {},

  mount({ trigger, watch, props }) {
    this.trigger = trigger;
    watch("value", () => this.receive(props.value ?? ""));
    addEventListener("pagehide", () => this.stop());
    this.onbusy(false);
  },

  checkIdle() {
    if (this.job) throw new Error("A run is in progress; wait for it, or press Stop.");
  },

  /** Calls `onevents` with each batch. Resolves at the end, or throws the server's refusal. */
  async start(order, onevents) {
    this.checkIdle();
    const id = crypto.getRandomValues(new Uint32Array(4)).join("-");
    this.onbusy(true);
    try {
      await new Promise((resolve, reject) => {
        this.job = { id, onevents, resolve, reject, read: 0 };
        this.trigger("submit", { ...order, id });
      });
    } finally {
      this.job = null;
      this.onbusy(false);
    }
  },

  receive(text) {
    const { job } = this;
    if (!job || !text.slice(0, 100).includes(job.id)) return;
    const events = text
      .slice(job.read)
      .split("\n")
      .filter(Boolean)
      .map((line) => JSON.parse(line));
    job.read = text.length;
    if (job.stopping) this.stop(); // The first request may have come before the server knew the job.
    job.onevents(events);
    job.refusal ??= events.find((event) => event.type === "refused")?.message;
    if (events.at(-1)?.type === "closed")
      job.refusal ? job.reject(new Error(job.refusal)) : job.resolve();
  },

  stop() {
    if (!this.job) return;
    this.job.stopping = true;
    post("stop", { id: this.job.id }).catch(() => this.lost());
  },

  lost() {
    this.job?.reject(new Error(LOST));
  },
};
