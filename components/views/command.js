// The shell command that reproduces a run.

const quote = (text) => (/^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`);

export function command(run) {
  const results = run.results.filter((result) => !result.branch);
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
