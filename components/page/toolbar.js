// Above the answers: where the run came from, and pin, history, open and export.

import { button, clip, download, fill, h, picker } from "./dom.js";
import { history } from "./history.js";
import { whyNotOnPage } from "./input.js";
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

async function save(kind) {
  const { run } = session.shown;
  const blob =
    kind === "json"
      ? new Blob([JSON.stringify(run)], { type: "application/json" })
      : await (await post("export", run, { kind })).blob();
  download(`decodelens-${run.media?.name.replace(/\.\w+$/, "") || "run"}.${kind}`, blob);
}

async function open(file) {
  checkSize(file, catalogue.limits.run_megabytes);
  session.show({ run: ended(await ask("open", file, { name: file.name })), origin: "opened" });
  await session.keep(session.shown);
}

async function recall(key) {
  if (key === "clear") {
    await history.remove(await history.list());
    return session.onchange();
  }
  const shown = await history.get(key);
  if (shown) session.show(shown);
}

export function toolbar(runLive) {
  const guard = (action) => session.notice.guard(action);
  const [origin, past] = [h(".origin"), h("span")];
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
  const menu = h(
    "details.menu",
    h("summary.button", "Export"),
    h(
      "div",
      { onclick: () => (menu.open = false) },
      EXPORTS.map(([kind, label]) =>
        button(
          label,
          guard(() => save(kind)),
        ),
      ),
    ),
  );
  document.addEventListener("click", (event) => {
    if (!event.composedPath().includes(menu)) menu.open = false;
  });

  session.onchange = async () => {
    const { shown } = session;
    fill(
      origin,
      shown && [
        h("span.badge", ORIGINS[shown.origin]),
        shown.origin === "recorded" &&
          !whyNotOnPage(shown.run) &&
          button(
            "Run it live",
            guard(() => runLive(shown.run)),
          ),
        session.latest &&
          session.latest !== shown &&
          button("Back to your run", () => session.show(session.latest)),
      ],
    );
    pin.textContent = session.pinned ? "Unpin" : "Pin";
    pin.setAttribute("aria-pressed", String(Boolean(session.pinned)));
    const entries = await history.list();
    const time = (key) => new Date(key).toLocaleTimeString([], { timeStyle: "short" });
    const choices = entries.map(({ key, prompt, name }) => [
      key,
      `${time(key)}${name && " "}${clip(name, 24)}: ${clip(prompt, 48)}`,
    ]);
    const all = [[0, `History (${entries.length})`], ...choices, ["clear", "Clear the history"]];
    fill(past, entries.length > 0 && picker("History", all, 0, guard(recall)));
  };
  return h(
    ".toolbar",
    origin,
    pin,
    past,
    button("Open a run", () => input.click()),
    input,
    menu,
  );
}
