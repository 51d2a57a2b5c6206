// The shell command that reproduces a run.

const quote = (text) => (/^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`);

/** One line, unless the run holds a method under several settings, as an evaluation's may. */
export function command(run) {
  const groups = [];
  for (const result of run.results.filter((each) => !each.branch)) {
    const clashes = (other) =>
      other.method === result.method && JSON.stringify(other.settings) !== JSON.stringify(result.settings);
    const group = groups.find((each) => !each.some(clashes));
    if (group) group.push(result);
    else groups.push([result]);
  }
  return groups.map((results) => line(run, results)).join("\n\n");
}

/** Whether the run says all that is needed to make it again. */
export const reproducible = (run) => Boolean(run.media.name && run.preset && run.models.length && !run.withheld);

function line(run, results) {
  const settings = results.flatMap((result) =>
    result.changed.map((name) => `${result.method}.${name}=${result.settings[name] ?? "none"}`));
  const options = [
    ["methods", [...new Set(results.map((result) => result.method))].join(",")],
    ["models", run.models.map((model) => model.id).join(",")],
    ["preset", run.preset],
    ...[...new Set(settings)].map((setting) => ["set", setting]),
    ["seed", run.seed],
    ["max-new-tokens", run.max_new_tokens],
    ["frames", run.media.kind === "video" ? run.frames : null],
    ["detail", run.detail],
    ["processor", run.processor],
    ["template", run.template],
  ];
  const flags = options.filter(([, value]) => value != null).map(([name, value]) => `--${name}=${quote(String(value))}`);
  const inputs = [run.media.name, run.prompt];
  const words = inputs.some((text) => text.startsWith("-"))
    ? [...flags, "--", ...inputs.map(quote)]
    : [...inputs.map(quote), ...flags];
  return ["decodelens", "run", ...words].join(" ");
}
