// This visitor's runs, kept in the browser. Where storage is denied they last until a reload.
import { mediaOf, messagesOf } from "./input.js";
import { openDatabase } from "./storage.js";

export const KEPT = 30;
const transact = openDatabase("decodelens", ["labels", "runs"]);
const otherTabs = new BroadcastChannel("decodelens");
const memory = new Map(); // What this tab has open, by key.
const unsaved = new Set();

const recordingOf = (run) => `${run.created} ${run.prompt}`;

const labelOf = ({ key, run, origin }) => ({
  key,
  prompt: run.prompt,
  name: mediaOf(run)
    .map((media) => media.name)
    .join(", "),
  turn: messagesOf(run).filter(({ role }) => role === "user").length,
  marked: run.results.some((result) => result.marks?.length > 0),
  hashes: mediaOf(run).map((media) => media.sha256),
  recording: origin === "recorded" ? recordingOf(run) : null,
});

const read = (key) => transact("readonly", (_, runs) => runs.get(key));

/** Version 0.1 labelled a run with its key, prompt and name alone. Its runs stay as they are. */
async function completeLabel(label) {
  const shown = !("marked" in label) && (await read(label.key));
  if (!shown) return { hashes: [], ...label };
  await transact("readwrite", (labels) => labels.put(labelOf(shown), shown.key));
  return labelOf(shown);
}

export const history = {
  onchange() {},
  /** Another tab has saved a run that this one has open. */
  onsaved(_ours, _theirs) {},

  /** Labels, newest first. A key is the time at which the run began. */
  async list() {
    const stored = (await transact("readonly", (labels) => labels.getAll())) ?? [];
    const labels = await Promise.all(
      stored.filter(({ key }) => !unsaved.has(key)).map(completeLabel),
    );
    for (const key of unsaved) labels.push({ ...labelOf(memory.get(key)), unsaved: true });
    return labels.sort((a, b) => b.key - a.key);
  },

  /** What `put` was given. */
  async get(key) {
    const stored = memory.has(key) ? null : await read(key);
    if (stored && !memory.has(key)) memory.set(key, stored);
    return memory.get(key);
  },

  /** The visitor's own copy of a recorded example, if they have marked or branched it. */
  async copyOf(run) {
    const label = (await this.list()).find(({ recording }) => recording === recordingOf(run));
    return label && this.get(label.key);
  },

  async put(shown) {
    const { key } = shown;
    memory.set(key, shown);
    const saved = await transact("readwrite", (labels, runs) => {
      runs.put(shown, key);
      return labels.put(labelOf(shown), key);
    });
    if (saved === undefined && memory.has(key)) unsaved.add(key);
    else unsaved.delete(key);
    otherTabs.postMessage(key);
    this.onchange();
  },

  /** Drops the oldest runs beyond the limit. Marked ones, and those `spared`, stay. */
  async trim(spared) {
    const old = (await this.list()).filter(({ marked }) => !marked).slice(KEPT);
    await this.remove(old.map(({ key }) => key).filter((key) => !spared.includes(key)));
  },

  /** Resolves to what was removed, which `put` takes back. */
  async remove(keys) {
    if (!keys.length) return [];
    const removed = await Promise.all(keys.map((key) => this.get(key)));
    await transact("readwrite", (...stores) => {
      for (const store of stores) for (const key of keys) store.delete(key);
    });
    for (const key of keys) for (const place of [memory, unsaved]) place.delete(key);
    otherTabs.postMessage(null);
    this.onchange();
    return removed.filter(Boolean);
  },
};

otherTabs.onmessage = async ({ data: key }) => {
  const theirs = memory.has(key) && (await read(key));
  if (theirs && memory.has(key)) history.onsaved(memory.get(key), theirs);
  history.onchange();
};
