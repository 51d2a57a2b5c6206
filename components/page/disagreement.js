// Asks the server, in the background, what a run's answers disagree about.
import { isPasted } from "./runs.js";
import { ask } from "./server.js";

const RETRY_DELAYS_MS = [0, 2000, 8000]; // A busy server refuses the request, so it is retried.
// One request at a time, since a browser has few connections and a run's events need one.
let queue = Promise.resolve(false);

/** Adds the disagreement to the run unless `isNeeded()` turns false. Resolves to whether it did. */
export function addDisagreement(run, isNeeded) {
  const answers = run.results.filter((result) => !result.branch);
  if (!answers.every((result) => result.finish && !isPasted(result))) return false;
  queue = queue.then(() => request(run, isNeeded));
  return queue;
}

async function request(run, isNeeded) {
  for (const wait of RETRY_DELAYS_MS) {
    await new Promise((resolve) => setTimeout(resolve, wait));
    if (run.disagreement || !isNeeded()) return false;
    const disagreement = await ask("differences", run).catch(() => null);
    if (!disagreement) continue;
    run.disagreement = disagreement;
    return true;
  }
  return false; // The answers have no headline until the run is shown again.
}
