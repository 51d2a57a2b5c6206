// Small evaluations of the user's own files: start one, and open, resume or delete earlier ones.
import { button, clip, count, download, fill, h } from "./dom.js";
import { files } from "./files.js";
import { form } from "./form.js";
import { live } from "./live.js";
import { Notice } from "./notice.js";
import { ask, post } from "./server.js";

const notice = new Notice();
const saved = h("ul.evaluations");
const chosen = h("input", { type: "file", multiple: true, "aria-label": "Files to evaluate" });
const question = h("input", {
  type: "text",
  "aria-label": "Question for every file",
  placeholder: "With no table: one question for every file",
});
let mounted;
/** Resolves to the tab's function that draws results. */
const drawing = new Promise((resolve) => (mounted = resolve));
const dates = new Map(); // Of the saved evaluations, by name.
const show = async (name) => (await drawing)(name, dates.get(name) ?? "the last evaluation");
const start = button("Evaluate", notice.guard(begin));
const stop = button("Stop evaluating", () => halt(), { disabled: true });
let halt = () => {};

/** While `work` lasts, Stop calls `onstop`. At other times it must not stop a run of Compare's. */
async function stoppable(onstop, work) {
  if (start.disabled) throw new Error("An evaluation is in progress; wait for it, or stop it.");
  live.checkIdle();
  [halt, start.disabled, stop.disabled] = [onstop, true, false];
  try {
    return await work();
  } finally {
    [start.disabled, stop.disabled] = [false, true];
  }
}

async function follow(job) {
  let source;
  const receive = (events) => {
    source ??= events.find(({ type }) => type === "evaluated")?.source;
  };
  try {
    await stoppable(
      () => live.stop(),
      () => live.follow(job, { notice, receive }),
    );
  } finally {
    await list().catch(() => {});
    if (source) await show(source);
  }
}

/** Resolves to the files' names on the server, or to null at once if Stop is pressed. */
async function upload(all) {
  let giveUp;
  const stopped = new Promise((resolve) => (giveUp = () => resolve(null)));
  const paths = [];
  try {
    return await stoppable(giveUp, async () => {
      for (const file of all) {
        notice.say(
          `Uploading file ${paths.length + 1} of ${all.length}`,
          paths.length / all.length,
        );
        paths.push(await Promise.race([files.send(file), stopped]));
        if (!paths.at(-1)) return null;
      }
      return paths;
    });
  } finally {
    notice.say("");
  }
}

async function begin() {
  const paths = await upload([...chosen.files]);
  if (!paths) return notice.say("Stopped before anything was evaluated.");
  const { frames, system } = form.values;
  const order = { ...form.options(), frames, system: system?.trim() ? system : null, check: false };
  await follow(live.create("evaluation", { ...order, prompt: question.value, files: paths }));
}

async function list() {
  fill(saved, (await ask("evaluations")).map(row));
}

function row({ name, created, files, items, done, open }) {
  const when = new Date(created).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  dates.set(name, when);
  const action = (label, work) => button(label, notice.guard(work));
  const remove = action("Delete", async () => {
    if (remove.textContent === "Delete") return fill(remove, "Delete for good?");
    live.checkIdle();
    await ask("delete-evaluation", {}, { name });
    await list();
  });
  remove.onblur = () => fill(remove, "Delete");
  const save = async () =>
    download("results.jsonl", await (await post("download", {}, { source: name })).blob());
  const resume = () => follow(live.create("evaluation", { evaluation: name }));
  return h(
    "li.toolbar",
    h(
      "span",
      `${when}: ${done} of ${count(items, "item")} `,
      h("span.hint", clip(files.join(", "), 50)),
    ),
    open && action(done < items ? "Resume" : "Try the failed items again", resume),
    done > 0 && [action("Show", () => show(name)), action("Download the results", save)],
    remove,
  );
}

const section = h(
  "details.section",
  { ontoggle: notice.guard(list) },
  h("summary", "Run a small set of your own"),
  h(
    "p.hint",
    "Choose images or videos, with a table (CSV, xlsx, JSON Lines or parquet) of media, question and answers if you have one. The line-up, methods and settings are those of the Compare tab. Each finished item is kept on this computer, so an evaluation that is cut short can be resumed.",
  ),
  h(".toolbar", chosen, question, start, stop),
  notice.element,
  saved,
);

/** `draw(source, name)` shows an evaluation's results. */
export function smallSet(draw) {
  mounted(draw);
  return section;
}

/** Goes on with the evaluation that was under way before a reload. */
export function pickUpEvaluation(job) {
  section.open = true;
  /** @type {HTMLElement} */ (document.querySelectorAll("[role=tab]")[1])?.click();
  return notice.guard(follow)(job);
}
