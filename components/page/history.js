// Stores the visitor's runs in IndexedDB. Nothing is deleted unless the visitor asks. A run that
// cannot be stored stays in memory until a reload, and the visitor is warned.
import { fingerprint } from "./fingerprint.js";
import { mediaOf, messagesOf } from "./input.js";
import { openDatabase } from "./storage.js";

const transact = openDatabase("decodelens", ["labels", "runs"]);
const otherTabs = new BroadcastChannel("decodelens");
/** The runs that this tab has open, by key. */
const memory = new Map();
/** The keys of the runs that the browser refused to store. */
const unsaved = new Set();
/** The examples and imported runs that this tab has open, by source. */
const bySource = new Map();

/** Identifies the example or file that a run came from. Its copies share one entry in History. */
export const sourceOf = ({ run, origin, source }) =>
  origin === "recorded" ? `${run.created} ${run.prompt}` : (source ?? null);

const labelOf = (shown) => ({
  key: shown.key,
  prompt: shown.run.prompt,
  name: mediaOf(shown.run)
    .map((media) => media.name)
    .join(", "),
  turn: messagesOf(shown.run).filter(({ role }) => role === "user").length,
  marked: shown.run.results.some((result) => result.marks?.length > 0),
  hashes: mediaOf(shown.run).map((media) => media.sha256),
  source: sourceOf(shown),
});

const read = (key) => transact("readonly", (_, runs) => runs.get(key));

/** Older releases stored labels with fewer fields. Those are rebuilt from their runs. */
async function completeLabel(label) {
  const shown = !("source" in label) && (await read(label.key));
  if (!shown) return { hashes: [], ...label };
  await transact("readwrite", (labels) => labels.put(labelOf(shown), shown.key));
  return labelOf(shown);
}

export const history = {
  onchange() {},
  /** Called when another tab has saved a run that this tab has open. */
  onsaved(_openCopy, _savedCopy) {},

  /** Resolves to the runs' labels, newest first. A key is the time at which the run began. */
  async list() {
    const stored = (await transact("readonly", (labels) => labels.getAll())) ?? [];
    const labels = await Promise.all(
      stored.filter(({ key }) => !unsaved.has(key)).map(completeLabel),
    );
    for (const key of unsaved) labels.push({ ...labelOf(memory.get(key)), unsaved: true });
    return labels.sort((a, b) => b.key - a.key);
  },

  /** Resolves to the entry that `put` stored under this key. */
  async get(key) {
    const stored = memory.has(key) ? null : await read(key);
    if (stored && !memory.has(key)) memory.set(key, stored);
    return memory.get(key);
  },

  /** Finds the copy of a source: its entry in History, or else the one that this tab has open. */
  async copyOf(source) {
    const label = (await this.list()).find((candidate) => candidate.source === source);
    const open = bySource.get(source);
    // An open copy that has a key but no label was deleted.
    return label ? this.get(label.key) : open?.key ? null : open;
  },

  /** Resolves to the existing copy of an example or imported run, or else registers this one. */
  async share(shown) {
    const source = sourceOf(shown);
    const copy = (await this.copyOf(source)) ?? shown;
    bySource.set(source, copy);
    return copy;
  },

  /** Finds the entry that holds exactly this run, such as the one that a file was exported from. */
  async findByRun(run) {
    const target = fingerprint(run);
    for (const { key, prompt } of await this.list()) {
      const stored = prompt === run.prompt && (memory.get(key) ?? (await read(key)));
      if (stored && fingerprint(stored.run) === target) return this.get(key);
    }
    return null;
  },

  async put(shown) {
    const { key } = shown;
    memory.set(key, shown);
    const saved = await transact("readwrite", (labels, runs) => {
      runs.put(shown, key);
      return labels.put(labelOf(shown), key);
    });
    if (saved !== undefined) {
      unsaved.delete(key);
      otherTabs.postMessage({ key, source: sourceOf(shown) });
    } else if (memory.has(key)) unsaved.add(key);
    this.onchange();
  },

  /** Resolves to the removed entries, which `put` can restore. */
  async remove(keys) {
    const removed = await Promise.all(keys.map((key) => this.get(key)));
    await transact("readwrite", (...stores) => {
      for (const store of stores) for (const key of keys) store.delete(key);
    });
    for (const key of keys) for (const collection of [memory, unsaved]) collection.delete(key);
    otherTabs.postMessage(null);
    for (const key of [...unsaved]) await this.put(memory.get(key)); // There may be room now.
    this.onchange();
    return removed.filter(Boolean);
  },
};

otherTabs.onmessage = async ({ data }) => {
  const { key, source } = data ?? {};
  // The other tab has created the entry for a run that this tab also shows.
  const open = bySource.get(source);
  if (open && !open.key) memory.set(key, Object.assign(open, { key }));
  const savedCopy = memory.has(key) && (await read(key));
  if (savedCopy && memory.has(key)) history.onsaved(memory.get(key), savedCopy);
  history.onchange();
};
