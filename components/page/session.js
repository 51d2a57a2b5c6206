// Tracks which run is shown and which is pinned. Both survive a reload, and the URL hash identifies
// the shown run.
import { addDisagreement } from "./disagreement.js";
import { clip } from "./dom.js";
import { fingerprint } from "./fingerprint.js";
import { history } from "./history.js";
import { Notice } from "./notice.js";
import { placeInAddress, samePlace, writePlace } from "./place.js";
import { ended } from "./runs.js";
import { catalogue, recording } from "./server.js";
import { tab } from "./storage.js";

/**
 * @typedef {object} Shown
 * @property {import("./records.js").Run} run
 * @property {"recorded" | "live" | "opened" | "benchmark"} origin
 * @property {number} [key] Its key in History.
 * @property {string} [example] The name of its recording.
 * @property {string} [source] The original fingerprint of a run from a file or a benchmark.
 * @property {object} [job] The progress of the running job whose events are folded into it.
 * @property {string} [ended] The id of the last job whose events it has in full.
 */

const SLOTS = ["latest", "pinned", "shown"];
// A running job is saved about once a second. After this long with no save, its tab is assumed to
// be closed.
const SILENCE_MS = 15_000;
const silenceTimers = new WeakMap();
/** The examples of this version. History may hold older recordings under the same names. */
const examples = new WeakSet();

/** @type {(shown: Shown) => import("./place.js").Place} */
const placeOf = (shown) =>
  examples.has(shown) ? { example: shown.example } : { run: String(shown.key ?? shown.source) };

/** @param {import("./place.js").Place} place */
const notFound = ({ example }) =>
  example
    ? `The address names the example “${clip(example, 40)}”, which this page does not have.`
    : "The address names a run that is not in this browser's History.";

export const session = {
  /** @type {Shown | null} */
  shown: null,
  /** @type {Shown | null} The last live run, to come back to. */
  latest: null,
  /** @type {Shown | null} */
  pinned: null,
  /** @type {import("./viewer.js").Viewer} */
  viewer: null,
  notice: new Notice(), // The notice above the answers, for actions that start there.
  /** @type {(() => void)[]} */
  listeners: [],

  /** @param {Shown} shown */
  show(shown) {
    const previous = this.shown;
    this.shown = shown;
    // Redrawing the same run keeps its address, even if the run has since been given a key.
    if (shown !== previous) writePlace(placeOf(shown), !previous);
    const pinned = this.pinned?.run;
    this.viewer.show(shown.run, pinned === shown.run ? null : pinned);
    this.changed();
    for (const visible of [shown, this.pinned]) if (visible) this.findDisagreement(visible);
  },

  /** Shows a run from a file or a benchmark, with any marks that it was given here before. */
  async open(run, origin) {
    const arrived = { run: ended(run), origin, source: fingerprint(run) };
    const shown = (await history.findByRun(run)) ?? (await history.share(arrived));
    if (origin === "opened") await this.keep(shown);
    this.show(shown);
  },

  /** @param {Shown} shown */
  async findDisagreement(shown) {
    // If another tab is still running this job, that tab fetches the disagreement.
    if (shown.job && shown.run !== this.viewer.running) return;
    const isNeeded = () => SLOTS.some((slot) => this[slot] === shown);
    if (!(await addDisagreement(shown.run, isNeeded))) return;
    if (shown === this.shown) this.viewer.redraw();
    else if (shown === this.pinned) this.show(this.shown);
    if (shown === this.latest && (await history.get(shown.key))) await history.put(shown);
  },

  changed() {
    for (const slot of SLOTS) {
      const { key, example } = this[slot] ?? {};
      tab.set(slot, { key, example });
    }
    for (const listener of this.listeners) listener();
  },

  /** Finds a run in History, or an example with the visitor's changes to it. */
  async find({ key = null, example = null }) {
    let shown = key && (await history.get(key));
    if (!shown && catalogue.gallery.some(({ name }) => name === example)) {
      shown = await history.share({ run: await recording(example), origin: "recorded", example });
      examples.add(shown);
    }
    if (shown && shown.run !== this.viewer.running) ended(shown.run);
    return shown;
  },

  /** The run that the address names, if this page or this browser has it. */
  async findAddressed() {
    const { example, run } = placeInAddress() ?? {};
    return (await this.find({ example, key: Number(run) })) || (run && history.copyOf(run));
  },

  /**
   * Shows the run in the address, or else the one shown before a reload, or else the first example.
   * Resolves to an error message if the address names a run that cannot be found.
   */
  async restore() {
    const stored = SLOTS.map((slot) => this.find(tab.get(slot) ?? {}).catch(() => null));
    const [latest, pinned, shown] = await Promise.all(stored);
    Object.assign(this, { latest, pinned });
    const [place, addressed] = [placeInAddress(), await this.findAddressed()];
    const first = addressed || shown || (await this.find({ example: catalogue.gallery[0].name }));
    if (!this.shown) this.show(first);
    return place && !addressed ? notFound(place) : "";
  },

  /** Shows the run in the address, after Back, Forward or a link has changed it. */
  async followAddress() {
    const [place, shown] = [placeInAddress(), await this.findAddressed()];
    if (!place || !samePlace(place, placeInAddress())) return;
    if (!shown) throw new Error(notFound(place));
    if (shown === this.shown) return;
    this.shown = shown; // So that `show` leaves the address as it is.
    this.show(shown);
  },

  async togglePin() {
    this.pinned = this.pinned ? null : this.shown;
    this.show(this.shown);
    if (this.pinned && !this.pinned.key && !this.pinned.example) await this.keep(this.pinned);
  },

  /** Saves a run in History.
   * @param {Shown} shown */
  async keep(shown) {
    shown.key ??= Date.now();
    this.changed();
    await history.put(shown);
  },
};

// Each tab adopts the other's changes as they are saved, so that neither overwrites them.
history.onsaved = ({ run }, savedCopy) => {
  const before = JSON.stringify(run.results.map((result) => result.marks));
  if (run === session.viewer.running) {
    for (const [index, result] of run.results.entries()) {
      const counterpart = savedCopy.run.results[index];
      if (counterpart?.text === result.text) result.marks = counterpart.marks;
    }
    if (before === JSON.stringify(run.results.map((result) => result.marks))) return;
  } else {
    Object.assign(run, savedCopy.job ? savedCopy.run : ended(savedCopy.run));
    clearTimeout(silenceTimers.get(run));
    if (savedCopy.job)
      silenceTimers.set(
        run,
        setTimeout(() => redraw(ended(run)), SILENCE_MS),
      );
  }
  redraw(run);
};

function redraw(run) {
  if ([session.shown?.run, session.pinned?.run].includes(run)) session.show(session.shown);
}
