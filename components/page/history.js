// This visitor's runs, kept in the browser. Where storage is denied they last until a reload.
import { ended } from "./runs.js";

const KEPT = 30;
const memory = new Map();

const database = new Promise((resolve) => {
  const request = indexedDB.open("decodelens", 1);
  request.onupgradeneeded = () => {
    for (const name of ["labels", "runs"]) request.result.createObjectStore(name);
  };
  request.onsuccess = () => resolve(request.result);
  request.onerror = () => resolve(null);
}).catch(() => null);

/** `work` gets both stores, and may return a request whose result is wanted. */
async function transact(mode, work) {
  const transaction = (await database)?.transaction(["labels", "runs"], mode);
  if (!transaction) return undefined;
  const request = work(transaction.objectStore("labels"), transaction.objectStore("runs"));
  return new Promise((resolve) => {
    transaction.oncomplete = () => resolve(request?.result);
    transaction.onabort = () => resolve(undefined);
  });
}

export const history = {
  /** Newest first, as { key, prompt, name }. A key is the time at which the run began. */
  async list() {
    const stored = (await transact("readonly", (labels) => labels.getAll())) ?? [];
    const unsaved = [...memory.values()]
      .map(({ label }) => label)
      .filter(({ key }) => !stored.some((s) => s.key === key));
    return [...stored, ...unsaved].sort((a, b) => b.key - a.key);
  },

  /** What `put` was given. A run from before a reload is no longer running. */
  async get(key) {
    if (memory.has(key)) return memory.get(key).shown;
    const shown = await transact("readonly", (_, runs) => runs.get(key));
    return shown && { ...shown, run: ended(shown.run) };
  },

  async put(shown) {
    const { key, run } = shown;
    const label = { key, prompt: run.prompt, name: run.media?.name ?? "" };
    memory.set(key, { label, shown });
    await transact("readwrite", (labels, runs) => labels.put(label, key) && runs.put(shown, key));
    await this.remove((await this.list()).slice(KEPT));
  },

  async remove(entries) {
    for (const { key } of entries) {
      memory.delete(key);
      await transact("readwrite", (...stores) => {
        for (const store of stores) store.delete(key);
      });
    }
  },
};
