// Calls to app/server/routes.py.

const POLL_TIMEOUT_MS = 15_000;
const address = (path) => new URL(`../${path}`, import.meta.url);

/** Resolves to the response, or throws the server's sentence. */
export async function post(route, body = {}, query = {}) {
  const sent = body instanceof Blob ? body : JSON.stringify(body);
  const url = address(`${route}?${new URLSearchParams(query)}`);
  const response = await fetch(url, {
    method: "POST",
    body: sent,
    // A connection may die without a word.
    signal: route === "events" ? AbortSignal.timeout(POLL_TIMEOUT_MS) : null,
  }).catch(() => {
    throw new Error("The server cannot be reached; check that it is running and try again.");
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  throw new Error(error ?? `The server failed with status ${response.status}.`);
}

export const ask = async (...call) => (await post(...call)).json();
export const recording = async (name) => (await fetch(address(`static/${name}.json`))).json();
export const catalogue = await ask("catalogue");

export function checkSize(file, megabytes) {
  if (file.size > megabytes * 1e6) {
    throw new Error(
      `${file.name} is ${(file.size / 1e6).toFixed(1)} MB; the limit is ${megabytes} MB.`,
    );
  }
}
