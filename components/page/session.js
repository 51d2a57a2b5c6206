// Which run is on show and which is pinned. Both outlast a reload.
import { history } from "./history.js";
import { Notice } from "./notice.js";
import { ended } from "./runs.js";
import { recording } from "./server.js";
import { tab } from "./storage.js";

/**
 * @typedef {object} Shown
 * @property {import("./records.js").Run} run
 * @property {"recorded" | "live" | "opened" | "benchmark"} origin
 * @property {number} [key] Its place in the history.
 * @property {string} [example] The name of its recording.
 * @property {object} [job] How far a job under way has been folded into it.
 * @property {string} [ended] The id of the last job that it has all of.
 */

const PLACES = ["latest", "pinned", "shown"];
// A run under way is saved every second or so. After this much silence its tab has been closed.
const SILENCE_MS = 15_000;
const silences = new WeakMap();

export const session = {
  /** @type {Shown | null} */
  shown: null,
  /** @type {Shown | null} The last live run, to come back to. */
  latest: null,
  /** @type {Shown | null} */
  pinned: null,
  /** @type {import("./viewer.js").Viewer} */
  viewer: null,
  notice: new Notice(), // Above the answers, for what is started from there.
  onchange() {},

  show(shown) {
    this.shown = shown;
    const pinned = this.pinned?.run;
    this.viewer.show(shown.run, pinned === shown.run ? null : pinned);
    this.changed();
  },

  changed() {
    for (const place of PLACES) {
      const { key, example } = this[place] ?? {};
      tab.set(place, { key, example });
    }
    this.onchange();
  },

  /** A run from the history, or an example as the visitor left it. */
  async find({ key = null, example = null }) {
    let shown = key && (await history.get(key));
    if (!shown && example) {
      const run = await recording(example);
      shown = (await history.copyOf(run)) ?? { run, origin: "recorded", example };
    }
    if (shown && shown.run !== this.viewer.running) ended(shown.run);
    return shown;
  },

  /** What was there before a reload, or else the example. */
  async restore(example) {
    const places = PLACES.map((place) => this.find(tab.get(place) ?? {}).catch(() => null));
    const [latest, pinned, shown] = await Promise.all(places);
    const same = pinned && !pinned.key && pinned.example === shown?.example;
    Object.assign(this, { latest, pinned });
    const first = (same ? pinned : shown) ?? (await this.find({ example }));
    if (!this.shown) this.show(first);
  },

  async togglePin() {
    this.pinned = this.pinned ? null : this.shown;
    this.show(this.shown);
    if (this.pinned && !this.pinned.key && !this.pinned.example) await this.keep(this.pinned);
  },

  async keep(shown) {
    shown.key ??= Date.now();
    this.changed();
    await history.put(shown);
    await history.trim(PLACES.map((place) => this[place]?.key));
  },
};

// Each tab takes over the other's changes as they are made, so that neither saves over them.
history.onsaved = ({ run }, theirs) => {
  const before = JSON.stringify(run.results.map((result) => result.marks));
  if (run === session.viewer.running) {
    for (const [index, result] of run.results.entries()) {
      const twin = theirs.run.results[index];
      if (twin?.text === result.text) result.marks = twin.marks;
    }
    if (before === JSON.stringify(run.results.map((result) => result.marks))) return;
  } else {
    Object.assign(run, theirs.job ? theirs.run : ended(theirs.run));
    clearTimeout(silences.get(run));
    if (theirs.job)
      silences.set(
        run,
        setTimeout(() => redraw(ended(run)), SILENCE_MS),
      );
  }
  redraw(run);
};

function redraw(run) {
  if ([session.shown?.run, session.pinned?.run].includes(run)) session.show(session.shown);
}
