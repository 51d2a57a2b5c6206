// Writes the sentence on which settings and which answers changed since the pinned run.
import { count, list } from "./dom.js";
import { mediaOf, messagesOf } from "./input.js";
import { isPasted, isWhole, shortName, titleOf } from "./runs.js";

/** @import { Result, Run } from "./records.js" */

// Longer values are not quoted, because two different ones could look equal once truncated.
const MAX_VALUE_LENGTH = 40;
const OPTIONS = /** @type {const} */ ([
  "preset",
  "seed",
  "max_new_tokens",
  "frames",
  "detail",
  "processor",
]);

/** @type {(run: Run, pinned: Run) => string} */
export function againstPinned(run, pinned) {
  if ([...run.results, ...pinned.results].some(isPasted)) return "";
  const pairs = counterparts(run, pinned);
  const changes = new Set([
    ...inputChanges(run, pinned),
    ...OPTIONS.flatMap((name) => change(name.replaceAll("_", " "), pinned[name], run[name])),
    ...change("thinking", pinned.thinking ? "on" : "off", run.thinking ? "on" : "off"),
    ...precisionChange(run, pinned),
    ...lineUpChanges(run, pinned),
    ...(methodsOf(run) === methodsOf(pinned) ? [] : ["other methods"]),
    ...pairs.flatMap(([now, before]) =>
      Object.keys(now.settings)
        .filter((name) => name in before.settings)
        .flatMap((name) =>
          change(`${now.method}.${name}`, before.settings[name], now.settings[name]),
        ),
    ),
  ]);
  const opening = `Since the pinned run (${[...changes].join(", ") || "same settings"})`;
  const compared = pairs.filter((pair) => pair.every(isWhole));
  if (!compared.length) return `${opening}, nothing can be compared: no method finished in both.`;
  const changed = compared.filter(([now, before]) => now.text !== before.text);
  const uncompared = answersOf(run).length - compared.length;
  const rest = uncompared
    ? ` ${count(uncompared, "answer was", "answers were")} not compared.`
    : "";
  /** @param {[Result, Result][]} selectedPairs */
  const names = (selectedPairs) => list(selectedPairs.map(([now]) => titleOf(run, now)));
  if (changed.length) return `${opening}, ${names(changed)} answered differently.${rest}`;
  return `${opening}, ${uncompared ? `${names(compared)} answered the same` : "no answer changed"}.${rest}`;
}

/** @param {Run} run */
const answersOf = (run) => run.results.filter((result) => !result.branch);

/** @param {Run} run */
const methodsOf = (run) => String([...new Set(run.results.map(({ method }) => method))].sort());

/**
 * Pairs each answer with a pinned answer of the same method, using each pinned answer once. Answers
 * with the same models are paired first, and the rest in order.
 * @type {(run: Run, pinned: Run) => [Result, Result][]}
 */
function counterparts(run, pinned) {
  const [unmatched, matches] = [new Set(answersOf(pinned)), new Map()];
  for (const sameModels of [true, false]) {
    for (const now of answersOf(run).filter((result) => !matches.has(result))) {
      const before = [...unmatched].find(
        ({ method, models }) =>
          method === now.method && (!sameModels || String(models) === String(now.models)),
      );
      if (before && unmatched.delete(before)) matches.set(now, before);
    }
  }
  return answersOf(run).flatMap((now) => (matches.has(now) ? [[now, matches.get(now)]] : []));
}

/** @type {(name: string, before: unknown, after: unknown) => string[]} */
function change(name, before, after) {
  const [from, to] = [before, after].map((value) => String(value ?? "") || "none");
  if (from === to) return [];
  return [
    Math.max(from.length, to.length) > MAX_VALUE_LENGTH
      ? `another ${name}`
      : `${name} ${from} → ${to}`,
  ];
}

/** Older runs and runs on served models do not record their precision.
 * @type {(run: Run, pinned: Run) => string[]} */
function precisionChange(run, pinned) {
  const recorded = [run, pinned].every(({ precision = "auto" }) => precision !== "auto");
  return recorded ? change("precision", pinned.precision, run.precision) : [];
}

/** @type {(run: Run, pinned: Run) => string[]} */
function lineUpChanges(run, pinned) {
  const [now, before] = [run, pinned].map(({ models }) => models.map(({ id }) => id));
  if (String(now) === String(before)) return [];
  const added = now.filter((id) => !before.includes(id));
  const dropped = before.filter((id) => !now.includes(id));
  /** @param {string} id */
  const name = (id) =>
    [...now, ...before].some((other) => other !== id && shortName(other) === shortName(id))
      ? id
      : shortName(id);
  const changes = [
    ...added.map((id) => `with ${name(id)}`),
    ...dropped.map((id) => `without ${name(id)}`),
  ];
  if (changes.length) return changes;
  return [now.length === before.length ? "the models in another order" : "another line-up"];
}

/** @type {(run: Run, pinned: Run) => string[]} */
function inputChanges(run, pinned) {
  const changes = [];
  /** @param {(each: Run) => unknown} read */
  const differs = (read) => JSON.stringify(read(run)) !== JSON.stringify(read(pinned));
  /** @param {Run} someRun */
  const system = (someRun) => messagesOf(someRun).filter(({ role }) => role === "system");
  /** @param {Run} someRun */
  const turns = (someRun) => messagesOf(someRun).filter(({ role }) => role !== "system");
  if (differs((someRun) => mediaOf(someRun).map((media) => media.sha256)))
    changes.push(["no file", "another file"][mediaOf(run).length] ?? "other files");
  if (differs(system))
    changes.push(system(run).length ? "another system prompt" : "no system prompt");
  if (differs((someRun) => turns(someRun).slice(0, -1)))
    changes.push(turns(run).length > 1 ? "other earlier turns" : "no earlier turns");
  if (run.prompt !== pinned.prompt) changes.push("another question");
  if (!changes.length && differs(turns)) changes.push("the question's parts in another order");
  if (
    differs((someRun) =>
      [someRun.template, ...someRun.models.map((m) => m.template)].filter(Boolean),
    )
  )
    changes.push("another template");
  return changes;
}
