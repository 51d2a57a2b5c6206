// The wait to expect, under the Run button.
import { count, duration, h, list } from "./dom.js";
import { form } from "./form.js";
import { live } from "./live.js";
import { notice } from "./notice.js";
import { ask, catalogue } from "./server.js";
import { mediaIn } from "./turns.js";

let timer;

export function estimateSoon() {
  clearTimeout(timer);
  timer = setTimeout(estimate, 300);
}

async function estimate() {
  if (live.job || !form.values) return;
  const mine = timer;
  const options = form.options();
  const pictures = mediaIn(form.turns())
    .map(({ kind }) => (kind === "video" ? (options.frames ?? 4) : 1))
    .reduce((sum, frames) => sum + frames, 0);
  const said = await ask("estimate", { ...options, pictures }).then(sentence, (error) =>
    notice.problem.textContent ? "" : error.message,
  );
  if (!live.job && mine === timer) notice.say(said);
}

function sentence({ seconds, to_load, waiting }) {
  const first = [
    waiting > 0 && `${count(waiting, "run")} ahead of yours`,
    to_load.length > 0 && `loading ${count(to_load.length, "model")}`,
  ].filter(Boolean);
  const { deadline } = catalogue;
  const warning =
    deadline &&
    seconds > deadline &&
    `This server ends a run after ${duration(deadline)}, so long answers may be cut short: choose fewer methods or tokens.`;
  return [
    `Up to about ${duration(seconds)}${first.length ? `, after ${list(first)}` : ""}. `,
    warning ? h("strong.warning", warning) : "Short answers take less.",
  ];
}
