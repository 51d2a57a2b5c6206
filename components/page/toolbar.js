// The toolbar above the answers: the run's origin, and the Pin, History, Open and Export buttons.
import { button, download, fill, h, picker } from "./dom.js";
import { captionPanel, checkbox, fileStem, saveExport, WIDTHS } from "./figurefiles.js";
import { whyNotInForm } from "./form.js";
import { historyMenu } from "./historymenu.js";
import { menu } from "./menu.js";
import { ask, catalogue, checkSize } from "./server.js";
import { session } from "./session.js";

const ORIGINS = {
  recorded: "Recorded run",
  live: "Your run",
  opened: "Opened from a file",
  benchmark: "From a benchmark",
};
const EXPORTS = [
  ["json", "Run as JSON"],
  ["html", "Offline HTML report"],
  ["svg", "Figure as SVG"],
  ["png", "Figure as PNG"],
  ["pdf", "Figure as PDF"],
];
const FIGURES = ["svg", "png", "pdf"];
/** @type {[string[], string][]} The choices of what to export while a run is pinned. */
const SUBJECTS = [
  [["shown"], "This run, without the pinned one"],
  [["pinned"], "The pinned run alone"],
  [["shown", "pinned"], "Both runs, in one figure"],
];

const guard = (action) => session.notice.guard(action);

/** Two runs can only go into a figure. `figure` holds the options that only a figure takes. */
async function save(runs, kind, figure, caption) {
  const [run] = runs;
  const name = `decodelens-${run.media?.name.replace(/\.\w+$/, "") || "run"}`;
  if (kind === "json") {
    const file = new Blob([JSON.stringify(run)], { type: "application/json" });
    return download(`${name}.json`, file);
  }
  const stem = fileStem(name);
  const query = { kind, name: stem, ...(FIGURES.includes(kind) && figure) };
  const reply = await ask("export", runs.length > 1 ? runs : run, query);
  const warning = saveExport(reply, stem, kind, caption);
  if (warning) session.notice.fail(warning);
}

async function open(file) {
  checkSize(file, catalogue.limits.run_megabytes);
  await session.open(await ask("open", file, { name: file.name }), "opened");
}

function exportMenu() {
  const { element, summary, panel, close } = menu("Export");
  const charts = checkbox("Add weights and posteriors");
  const maps = checkbox("Show where the models looked");
  const caption = captionPanel();
  let [waiting, slots, width] = [0, ["shown"], WIDTHS[0][0]];
  const count = (by) => {
    waiting += by;
    summary.textContent = waiting ? "Exporting…" : "Export";
  };
  const start = guard(async (kind) => {
    close();
    count(1);
    const runs = slots.map((slot) => session[slot].run);
    const figure = { width, charts: charts.input.checked, maps: maps.input.checked };
    await save(runs, kind, figure, caption).finally(() => count(-1));
  });
  summary.ariaLive = "polite";
  const buttons = EXPORTS.map(([kind, label]) => button(label, () => start(kind)));
  const choose = (chosen) => {
    slots = chosen;
    for (const [index, [kind]] of EXPORTS.entries())
      buttons[index].disabled = slots.length > 1 && !FIGURES.includes(kind);
  };
  const subject = h("div");
  let drawn = [];
  session.listeners.push(() => {
    const { shown, pinned } = session;
    if (drawn[0] === shown && drawn[1] === pinned) return;
    drawn = [shown, pinned];
    caption.element.hidden = true;
    choose(SUBJECTS[0][0]);
    fill(subject, pinned && pinned !== shown && picker("What to export", SUBJECTS, slots, choose));
  });
  const widths = picker("Figure width", WIDTHS, width, (inches) => (width = inches));
  fill(panel, subject, buttons, widths, charts.element, maps.element);
  const anchor = h(".figure-anchor", element, caption.element);
  // The caption covers part of the page, so it closes as a menu does.
  document.addEventListener("click", (event) => {
    if (!event.composedPath().includes(caption.element)) caption.element.hidden = true;
  });
  anchor.addEventListener("keydown", (event) => {
    if (event.key === "Escape") caption.element.hidden = true;
  });
  return anchor;
}

/** `runLive` copies a run to the form and starts it. `edit` only copies it. */
export function toolbar({ runLive, edit }) {
  const origin = h(".origin");
  const pin = button("Pin", () => session.togglePin(), {
    title: "Keep this run beside the next one",
  });
  const input = h("input", {
    type: "file",
    accept: ".json",
    hidden: true,
    "data-opens": "run",
    onchange: guard(async () => {
      const [file] = input.files;
      if (file) await open(file).finally(() => (input.value = ""));
    }),
  });

  session.listeners.push(() => {
    const { shown, latest, pinned } = session;
    const { run } = shown;
    const repeatButton =
      shown.origin === "recorded"
        ? button("Run it live", () => runLive(run))
        : // After a follow-up the form has moved on to the next question.
          (shown !== latest || run.messages?.some(({ role }) => role === "assistant")) &&
          button(
            "Copy to the form",
            guard(() => edit(run)),
          );
    fill(
      origin,
      h("span.badge", ORIGINS[shown.origin]),
      !whyNotInForm(run) && repeatButton,
      latest && latest !== shown && button("Back to your run", () => session.show(latest)),
    );
    pin.textContent = pinned ? "Unpin" : "Pin";
    pin.setAttribute("aria-pressed", String(Boolean(pinned)));
  });
  return h(
    ".toolbar",
    origin,
    pin,
    historyMenu(),
    button("Open a run", () => input.click()),
    input,
    exportMenu(),
  );
}
