// Which run is on show, which is pinned, and the runs and what-ifs that fill them.
import { duration } from "./dom.js";
import { dropzone } from "./dropzone.js";
import { changesOf, form } from "./form.js";
import { history } from "./history.js";
import { live } from "./live.js";
import { Notice, notice } from "./notice.js";
import { ended, fold } from "./runs.js";
import { Viewer } from "./viewer.js";

const sum = (a, b) =>
  Object.fromEntries(["seconds", "tokens", "forward_passes"].map((key) => [key, a[key] + b[key]]));

export const session = {
  // { run, origin, key }: origin is "recorded", "live", "opened" or "benchmark"; key is its place in the history.
  shown: null,
  latest: null, // The last live run, to come back to.
  pinned: null,
  notice: new Notice(), // Above the answers, for what is started from there.
  onchange() {},

  show(shown) {
    this.shown = shown;
    viewer.show(shown.run, this.pinned === shown.run ? null : this.pinned);
    this.onchange();
  },

  togglePin() {
    this.pinned = this.pinned ? null : this.shown.run;
    this.show(this.shown);
  },

  async keep(shown) {
    shown.key ??= Date.now();
    await history.put(shown);
    this.onchange();
  },

  async run() {
    await dropzone.ready();
    if (!live.job) await this.begin(form.order());
  },

  async checkText(text) {
    await dropzone.ready();
    live.checkIdle();
    const { file, models, frames, detail } = form.order();
    notice.element.scrollIntoView({ block: "center" }); // Progress and Stop are far above the text.
    await this.begin({ file, models, frames, detail, text });
  },

  begin(order) {
    return this.follow(order, notice, (run) => {
      this.latest = { run, origin: "live" };
      this.show(this.latest);
      this.keep(this.latest);
      if (viewer.element.getBoundingClientRect().top > innerHeight / 2)
        viewer.element.scrollIntoView();
      return [this.shown, 0];
    });
  },

  async branch(index, step, choice) {
    live.checkIdle();
    const { shown } = this;
    const {
      prompt,
      preset,
      seed,
      max_new_tokens,
      frames,
      detail,
      processor,
      template,
      media,
      check,
    } = shown.run;
    const parent = shown.run.results[index];
    const order = {
      prompt,
      preset,
      seed,
      max_new_tokens,
      frames,
      detail,
      processor,
      template,
      file: await dropzone.ready(),
      sha256: media.sha256,
      file_name: media.name,
      methods: [parent.method],
      models: parent.models.join(","),
      settings: { [parent.method]: changesOf(parent) },
      forced: [...parent.token_ids.slice(0, step), choice.token_id],
      check: Boolean(check),
      checkers: check?.models.join(","),
    };
    const first = shown.run.results.length;
    const branching = this.follow(order, this.notice, ({ results: [result] }) => {
      shown.run.results.push({ ...result, title: parent.title, branch: { parent: index, step } });
      this.show(shown);
      viewer.cards[first].element.scrollIntoView({ block: "center" });
      return [shown, first];
    });
    this.notice.element.scrollIntoView({ block: "nearest" });
    await branching;
    const made = shown.run.results[first]?.steps.length;
    if (made && this.shown === shown) viewer.tokens.select(first, step);
  },

  /** `begin(run)` says where the events go: [a shown run, the index of their first result]. */
  async follow(order, where, begin) {
    let [target, first] = [null, 0];
    let started, earlier;
    const handle = (event) => {
      if (event.type === "status") where.say(event.message, event.fraction);
      if (event.type === "progress") {
        started ??= performance.now();
        const spent = (performance.now() - started) / 1000;
        where.say(
          `Up to about ${duration(event.seconds_left)} left`,
          spent / (spent + event.seconds_left || 1),
        );
      }
      if (event.run) {
        [target, first] = begin(event.run);
        [viewer.running, earlier] = [target.run, target.run.check?.cost];
      }
      if (!target || (first && event.index === undefined)) return;
      if (event.type === "done") target.run.seconds = event.seconds ?? 0;
      const placed = { ...event, index: event.index + first };
      // A run has one cost for its check, to which a what-if adds.
      if (event.check && first && earlier)
        placed.check = { ...event.check, cost: sum(earlier, event.check.cost) };
      fold(target.run, placed);
      const answered =
        event.type === "finished" && target.run.results.every((result) => result.finish);
      if (answered && order.check)
        where.say("Asking the models about each thing that the answers name", null);
      if (this.shown.run === target.run) viewer.changed(placed);
    };
    where.say("Starting", null);
    try {
      await live.start(order, (events) => {
        events.forEach(handle);
        if (target && this.shown.run === target.run) viewer.flush();
      });
    } finally {
      where.say("");
      viewer.running = null;
      if (target) await this.settle(target);
    }
  },

  settle(shown) {
    ended(shown.run).results.forEach((_, index) => {
      if (this.shown.run === shown.run) viewer.changed({ type: "finished", index });
    });
    viewer.flush();
    return this.keep(shown);
  },
};

export const viewer = new Viewer({
  branch: session.notice.guard((...where) => session.branch(...where)),
  marked: () => session.keep(session.shown),
});
