// The wait to expect, under the Run button.
import { count, duration, h, list } from "./dom.js";
import { form } from "./form.js";
import { live } from "./live.js";
import { notice } from "./notice.js";
import { prefetch } from "./prefetch.js";
import { ask, catalogue } from "./server.js";
import { mediaIn } from "./turns.js";

const [TYPING_MS, POLL_MS] = [300, 1000];
let timer;

export function estimateSoon(wait = TYPING_MS) {
  clearTimeout(timer);
  timer = setTimeout(estimate, wait);
}

async function estimate() {
  if (live.job || !form.values) return;
  const mine = timer;
  await prefetch();
  const pictures = mediaIn(form.turns())
    .map(({ kind }) => (kind === "video" ? (form.options().frames ?? 4) : 1))
    .reduce((sum, frames) => sum + frames, 0);
  const answer = await ask("estimate", { ...form.options(), pictures }).catch((error) => error);
  if (live.job || mine !== timer) return;
  if (answer instanceof Error) return notice.say(notice.problem.textContent ? "" : answer.message);
  const [message, fraction] = (answer.to_load.length > 0 && answer.progress) || [];
  if (message) notice.say(`${message}. You can press Run meanwhile.`, fraction);
  else notice.say(sentence(answer));
  if (answer.prefetching && answer.to_load.length > 0) estimateSoon(POLL_MS);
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
