// Which run is on show, which is pinned, and the runs and what-ifs that fill them.
import { duration } from "./dom.js";
import { dropzone } from "./dropzone.js";
import { changesOf, form } from "./form.js";
import { history } from "./history.js";
import { live } from "./live.js";
import { Notice, notice } from "./notice.js";
import { fold } from "./runs.js";
import { Viewer } from "./viewer.js";

export const desk = {
  // { run, origin, key }: origin is "recorded", "live", "opened" or "benchmark"; key is its place in the history.
  shown: null,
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
    await history.put((shown.key ??= Date.now()), shown.run);
    this.onchange();
  },

  async run() {
    await dropzone.ready();
    if (live.job) return;
    await this.follow(form.order(), notice, (run) => {
      this.show({ run, origin: "live", key: Date.now() });
      if (viewer.element.getBoundingClientRect().top > innerHeight / 2) viewer.element.scrollIntoView();
      return [this.shown, 0];
    });
  },

  async branch(index, step, choice) {
    const { shown } = this;
    const { prompt, preset, seed, max_new_tokens, frames, detail, processor, template, media } = shown.run;
    const parent = shown.run.results[index];
    const order = {
      prompt, preset, seed, max_new_tokens, frames, detail, processor, template,
      file: await dropzone.ready(), sha256: media.sha256, file_name: media.name,
      methods: [parent.method], models: parent.models.join(","), settings: { [parent.method]: changesOf(parent) },
      forced: [...parent.token_ids.slice(0, step), choice.token_id],
    };
    const branching = this.follow(order, this.notice, ({ results: [result] }) => {
      const at = shown.run.results.push({ ...result, title: parent.title, branch: { parent: index, step } }) - 1;
      this.show(shown);
      viewer.cards[at].element.scrollIntoView({ block: "center" });
      return [shown, at];
    });
    this.notice.element.scrollIntoView({ block: "nearest" });
    await branching;
    if (this.shown === shown) viewer.tokens.select(shown.run.results.at(-1).steps.length ? shown.run.results.length - 1 : index, step);
  },

  /** `begin(run)` says where the events go: [a shown run, the index of their first result]. */
  async follow(order, where, begin) {
    let [target, first] = [null, 0];
    let started;
    const handle = (event) => {
      if (event.type === "status") where.say(event.message, event.fraction);
      if (event.type === "progress") {
        const spent = (performance.now() - (started ??= performance.now())) / 1000;
        where.say(`Up to about ${duration(event.seconds_left)} left`, spent / (spent + event.seconds_left || 1));
      }
      if (event.run) [target, first] = begin(event.run);
      if (!target || (first && event.index === undefined)) return;
      if (event.type === "done") target.run.seconds = event.seconds ?? 0;
      const placed = { ...event, index: event.index + first };
      fold(target.run, placed);
      if (this.shown.run === target.run) viewer.changed(placed);
    };
    if (!live.job) where.say("Starting", null);
    try {
      await live.start(order, (events) => {
        events.forEach(handle);
        if (target && this.shown.run === target.run) viewer.flush();
      });
    } finally {
      where.say("");
      if (target) await this.settle(target);
    }
  },

  /** Whatever a lost connection left unfinished counts as stopped. */
  settle(shown) {
    shown.run.results.forEach((result, index) => {
      result.finish ??= "cancelled";
      if (this.shown.run === shown.run) viewer.changed({ type: "finished", index });
    });
    viewer.flush();
    return this.keep(shown);
  },
};

export const viewer = new Viewer({
  branch: desk.notice.guard((...where) => desk.branch(...where)),
  marked: () => desk.keep(desk.shown),
});
