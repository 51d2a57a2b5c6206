// Has the server load the models and encode the pictures while the visitor types.
import { form } from "./form.js";
import { live } from "./live.js";
import { ask } from "./server.js";
import { mediaIn, toInput } from "./turns.js";

// A run's pictures come before its question, so any question will do.
const QUESTION = "?";
let touched = false;
let sent = "";

/** Looking at the examples is no sign of a run to come, and must not start a download. */
export function onFirstTouch(callback) {
  const touch = (event) => {
    const { target, clipboardData } = event;
    const inForm = target.closest?.("#dl-form") && !target.closest(".dl-gallery");
    if (touched || !(inForm || clipboardData?.files.length)) return;
    touched = true;
    callback();
  };
  for (const type of ["pointerdown", "input", "change", "drop", "paste"]) {
    document.addEventListener(type, touch, true);
  }
}

/** After a run, which may have cut the work short, it is asked for again. */
export function forgetPrefetch() {
  sent = "";
}

export async function prefetch() {
  if (!touched) return;
  const turns = form.turns();
  turns.at(-1).content.splice(-1, 1, QUESTION);
  const options = form.options();
  const wanted = JSON.stringify([options, turns], (_, value) => value?.sha256 ?? value);
  if (wanted === sent) return;
  sent = wanted;
  try {
    const input = mediaIn(turns).length ? await toInput(turns).catch(() => ({})) : {};
    if (wanted === sent && !live.job) await ask("prefetch", { ...options, ...input });
  } catch {} // The estimate, or else the run, says what is wrong.
}
