// Above the answers: where the run came from, and pin, history, open and export.
import { button, download, fill, h } from "./dom.js";
import { historyMenu } from "./historymenu.js";
import { whyNotOnPage } from "./input.js";
import { menu } from "./menu.js";
import { ended } from "./runs.js";
import { ask, catalogue, checkSize, post } from "./server.js";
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

const guard = (action) => session.notice.guard(action);

async function save(kind, withMaps) {
  const { run } = session.shown;
  const name = `decodelens-${run.media?.name.replace(/\.\w+$/, "") || "run"}.${kind}`;
  if (kind === "json") {
    return download(name, new Blob([JSON.stringify(run)], { type: "application/json" }));
  }
  const response = await post("export", run, withMaps ? { kind, maps: 1 } : { kind });
  download(name, await response.blob());
  const warning = response.headers.get("X-Warning");
  if (warning) session.notice.fail(decodeURIComponent(warning));
}

async function open(file) {
  checkSize(file, catalogue.limits.run_megabytes);
  session.show({ run: ended(await ask("open", file, { name: file.name })), origin: "opened" });
  await session.keep(session.shown);
}

function exportMenu() {
  const { element, summary, panel } = menu("Export");
  const maps = h("input", { type: "checkbox" });
  let waiting = 0;
  const count = (by) => {
    waiting += by;
    summary.textContent = waiting ? "Exporting…" : "Export";
  };
  const start = guard(async (kind) => {
    element.open = false;
    count(1);
    await save(kind, maps.checked).finally(() => count(-1));
  });
  summary.ariaLive = "polite";
  fill(
    panel,
    EXPORTS.map(([kind, label]) => button(label, () => start(kind))),
    h("label.hint", maps, "Show where the models looked"),
  );
  return element;
}

/** `runLive` and `edit` take a run into the form, to start it or to change it. */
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

  session.onchange = () => {
    const { shown, latest, pinned } = session;
    const { run } = shown;
    // The form has no place for a processor or a template, and a pasted text has no preset.
    const repeatable = run.preset && !whyNotOnPage(run) && !run.processor && !run.template;
    const again =
      shown.origin === "recorded"
        ? button(
            "Run it live",
            guard(() => runLive(run)),
          )
        : shown !== latest &&
          button(
            "Copy to the form",
            guard(() => edit(run)),
          );
    fill(
      origin,
      h("span.badge", ORIGINS[shown.origin]),
      repeatable && again,
      latest && latest !== shown && button("Back to your run", () => session.show(latest)),
    );
    pin.textContent = pinned ? "Unpin" : "Pin";
    pin.setAttribute("aria-pressed", String(Boolean(pinned)));
  };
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
