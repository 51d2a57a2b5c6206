// Calls to app/server/routes.py.

const address = (path) => new URL(`../${path}`, import.meta.url);

/** Resolves to the response, or throws the server's sentence. */
export async function post(route, body = {}, query = {}) {
  const sent = body instanceof Blob ? body : JSON.stringify(body);
  const url = address(`${route}?${new URLSearchParams(query)}`);
  const response = await fetch(url, {
    method: "POST",
    body: sent,
    keepalive: route === "stop",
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

/** Through Gradio's own `upload`. Resolves to the file's name on the server. */
export async function send(upload, file) {
  checkSize(file, catalogue.limits.megabytes);
  if (!file.size) throw new Error(`${file.name} is empty.`);
  const sent = await upload(file).catch(() => {
    throw new Error(`${file.name} could not be uploaded; please try again.`);
  });
  return sent.path;
}
