// The plain sentence on top: what differed, and what it cost.
import { firstDifference, wordsOf } from "./diff.js";
import { clip, fixed, list } from "./dom.js";
import { mediaOf, messagesOf } from "./input.js";
import { isPasted, shortName, titleOf } from "./runs.js";

const whole = (result) => ["eos", "length"].includes(result.finish) && !result.branch;

export function summary(run) {
  if (run.results.some(isPasted)) return "";
  const done = run.results.filter(whole);
  const cut = run.results.some((result) => !result.branch && !whole(result))
    ? " The rest did not finish."
    : "";
  if (!done.length) return "No answer was finished; the cards show how far each one got.";
  const base = done.find((result) => result.method === "greedy") ?? done[0];
  const name = (result) => titleOf(run, result);
  const methods = done.filter((result) => result.method !== base.method);
  const others = methods.length ? methods : done.filter((result) => result !== base);
  if (!others.length) return `${name(base)} answered in ${fixed(base.cost.seconds, 1)} s.${cut}`;
  const parts = (result) => firstDifference(wordsOf(base.text), wordsOf(result.text));
  const times = (result) => result.cost.seconds / (base.cost.seconds || Infinity);
  if (others.length > 3) {
    const changed = others.filter((result) => parts(result) >= 0).length;
    const range = `${fixed(Math.min(...others.map(times)), 1)} to ${fixed(Math.max(...others.map(times)), 1)}`;
    return `Against ${name(base)}, ${changed} of ${others.length} methods changed the answer, at ${range} times its time.${cut}`;
  }
  const clauses = others.map((result) => {
    const short = Math.max(base.text.length, result.text.length) <= 24;
    const change = short
      ? `said “${result.text}” for “${base.text}”`
      : `departs at word ${parts(result) + 1}`;
    const cost = times(result) ? ` at ${fixed(times(result), 1)}× the time` : "";
    return `${name(result)} ${parts(result) < 0 ? "changed nothing" : change}${cost}`;
  });
  return `Against ${name(base)}, ${list(clauses)}.${cut}`;
}

/** What was changed since the pinned run, and which answers changed with it. */
export function againstPinned(run, pinned) {
  const changes = [];
  const note = (name, before, after) => {
    if (String(before) !== String(after))
      changes.push(`${name} ${clip(String(before), 40)} → ${clip(String(after), 40)}`);
  };
  const differs = (read) => JSON.stringify(read(run)) !== JSON.stringify(read(pinned));
  const files = (each) => mediaOf(each).map((media) => media.sha256);
  const system = (each) => messagesOf(each).filter(({ role }) => role === "system");
  const turns = (each) => messagesOf(each).filter(({ role }) => role !== "system");
  if (differs(files)) changes.push(["no file", "another file"][files(run).length] ?? "other files");
  if (differs(system))
    changes.push(system(run).length ? "another system prompt" : "no system prompt");
  if (differs((each) => turns(each).slice(0, -1)))
    changes.push(turns(run).length > 1 ? "other earlier turns" : "no earlier turns");
  if (run.prompt !== pinned.prompt) changes.push("another question");
  if (!changes.length && differs(turns)) changes.push("the question's parts in another order");
  if (
    differs((each) =>
      [each.template, ...each.models.map((model) => model.template)].filter(Boolean),
    )
  )
    changes.push("another template");
  for (const name of ["preset", "seed", "max_new_tokens", "frames", "detail"]) {
    note(name.replaceAll("_", " "), pinned[name], run[name]);
  }
  note("models", ...[pinned, run].map((each) => each.models.map((model) => shortName(model.id))));
  const moved = [];
  for (const result of run.results.filter((each) => !each.branch)) {
    const alike = pinned.results.filter((other) => other.method === result.method && !other.branch);
    const twin = alike.find((other) => String(other.models) === String(result.models)) ?? alike[0];
    if (!twin) continue;
    for (const [name, value] of Object.entries(result.settings)) {
      note(`${result.method}.${name}`, twin.settings[name], value);
    }
    if (twin.text !== result.text) moved.push(titleOf(run, result));
  }
  const effect = moved.length ? `${list(moved)} answered differently` : "no answer changed";
  return `Since the pinned run (${changes.join(", ") || "same settings"}), ${effect}.`;
}
