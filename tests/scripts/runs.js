// Small runs, written by hand.

export const step = (fields) => ({
  token_id: 1,
  label: "a",
  entropy: 0.5,
  entropies: [],
  weights: [],
  top: [],
  tables: [],
  values: {},
  ...fields,
});

export const result = (method, fields) => ({
  method,
  title: method,
  models: ["x/one"],
  settings: {},
  text: "Yes",
  pieces: [],
  finish: "eos",
  cost: { seconds: 2 },
  steps: [],
  rounds: [],
  branch: null,
  marks: [],
  ...fields,
});

export const run = (results, fields) => ({
  prompt: "Is it?",
  seed: 0,
  media: { sha256: "f" },
  models: [...new Set(results.flatMap(({ models }) => models))].map((id) => ({ id })),
  results,
  ...fields,
});
