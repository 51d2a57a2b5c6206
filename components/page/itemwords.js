// Wording for the results grid. Nothing here touches the page, so Node can test it.

/** The label and the kind of a credit from 0 to 1. Both are empty without a reference. */
export function judgement(credit, unclear = false) {
  if (unclear) return ["? unclear", "unclear"];
  if (credit === null) return ["", ""];
  if (credit >= 1) return ["✓ right", "right"];
  return credit > 0 ? [`${Math.round(100 * credit)}% right`, "partly"] : ["✗ wrong", "wrong"];
}

/** Lists the references with their counts, the most common first. */
export function references(truth) {
  const times = new Map();
  for (const text of truth) times.set(text, (times.get(text) ?? 0) + 1);
  return [...times]
    .sort((a, b) => b[1] - a[1])
    .map(([text, n]) => (n > 1 ? `${text} (${n}×)` : text))
    .join(" · ");
}

/**
 * The code-point spans of the objects that a CHAIR verdict calls invented. Results keep no
 * synonyms, so an object is found only where the text uses its class name.
 * @type {(text: string, verdict: string) => number[][]}
 */
export function inventedSpans(text, verdict) {
  const names = /^invents (?!nothing$)(.+)/.exec(verdict)?.[1].split(", ");
  if (!names) return [];
  const escaped = names.map((name) => name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  const pattern = new RegExp(`\\b(?:${escaped.join("|")})(?:e?s)?\\b`, "gi");
  return [...text.matchAll(pattern)].map(({ 0: word, index }) =>
    [index, index + word.length].map((end) => [...text.slice(0, end)].length),
  );
}

/**
 * Cuts a text at the ends of all spans, and names the layers that cover each piece.
 * @param {string} text
 * @param {Record<string, number[][]>} layers Spans in code points, by the layer's name.
 * @param {number} start The text before this offset is left out.
 * @returns {[string, string[]][]}
 */
export function layered(text, layers, start = 0) {
  const letters = [...text];
  const ends = Object.values(layers)
    .flat(2)
    .filter((end) => end > start && end < letters.length);
  const cuts = [...new Set([start, ...ends, letters.length])].sort((a, b) => a - b);
  return cuts
    .slice(1)
    .map((to, index) => [
      letters.slice(cuts[index], to).join(""),
      Object.keys(layers).filter((name) =>
        layers[name].some(([a, b]) => a < to && b > cuts[index]),
      ),
    ]);
}

/** @param {{ kind: string, subject: string }[]} differences */
export function describeDifferences(differences) {
  const list = (phrases) => new Intl.ListFormat("en-GB").format(phrases);
  const conflicts = differences
    .filter(({ kind }) => kind !== "mention")
    .map(({ kind, subject }) =>
      kind === "answer" ? "the final answer" : `the ${kind} of “${subject}”`,
    );
  const mentions = differences
    .filter(({ kind }) => kind === "mention")
    .map(({ subject }) => `“${subject}”`);
  const sentences = [
    conflicts.length > 0 && `The answers conflict on ${list(conflicts)}.`,
    mentions.length > 0 && `Only some mention ${list(mentions)}.`,
  ];
  return sentences.filter(Boolean).join(" ");
}

/** A name that is safe as a file's on any system, and in LaTeX's \includegraphics.
 * @param {string} title */
export function fileName(title) {
  const words = title.normalize("NFC").match(/[\p{L}\p{M}\p{N}_]+/gu) ?? ["results"];
  // 50 characters of 4 bytes leave room for an ending within the usual limit of 255 bytes.
  const name = [...words.join("-")].slice(0, 50).join("").replace(/-$/, "");
  return /^(con|prn|aux|nul|com\d|lpt\d)$/i.test(name) ? `${name}-results` : name;
}
