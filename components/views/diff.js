// Word-level differences between two answers.

/** @import { Result } from "./records.js" */
/** @typedef {"same" | "del" | "ins"} Kind */

/** @param {string} text */
export const wordsOf = (text) => text.split(/\s+/).filter(Boolean);

/** The index of the first item at which two lists differ, or -1.
 * @type {(a: string[], b: string[]) => number} */
export function firstDifference(a, b) {
  const at = a.findIndex((item, i) => item !== b[i]);
  return at < 0 && a.length !== b.length ? a.length : at;
}

/**
 * The token of `result` at which its text leaves that of `base`, or -1 if the run does not say.
 * It goes by text, since two models may number and cut the same words differently.
 * @type {(base: Result, result: Result) => number}
 */
export function firstDivergence(base, result) {
  const joined = result.pieces.join("");
  const [theirs, ours] = [(base.pieces.join("") || base.text).trimStart(), joined.trimStart()];
  const shared = firstDifference(theirs.split(""), ours.split(""));
  if (shared < 0 || !result.pieces.length) return -1;
  let left = shared + joined.length - ours.length;
  for (const [at, piece] of result.pieces.entries()) {
    // An empty piece is the end token, or the first bytes of the character that follows.
    if (left < Math.max(piece.length, 1)) return at;
    left -= piece.length;
  }
  return result.pieces.length;
}

const MOST_CELLS = 4e6;

/** Runs of words as [kind, text].
 * @type {(before: string, after: string) => [Kind, string][]} */
export function wordDiff(before, after) {
  const [a, b] = [wordsOf(before), wordsOf(after)];
  if (a.length * b.length > MOST_CELLS)
    return [
      ["del", before],
      ["ins", after],
    ];
  // common[i][j]: the longest common subsequence of a from i on and b from j on.
  const common = Array.from({ length: a.length + 1 }, () => new Uint16Array(b.length + 1));
  for (let i = a.length - 1; i >= 0; i--) {
    for (let j = b.length - 1; j >= 0; j--) {
      common[i][j] =
        a[i] === b[j] ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
    }
  }
  /** @type {[Kind, string][]} */
  const runs = [];
  /** @type {(kind: Kind, word: string) => void} */
  const add = (kind, word) => {
    const last = runs.at(-1);
    if (last?.[0] === kind) last[1] += ` ${word}`;
    else runs.push([kind, word]);
  };
  for (let i = 0, j = 0; i < a.length || j < b.length; ) {
    if (a[i] === b[j]) {
      add("same", a[i++]);
      j++;
    } else if (j === b.length || (i < a.length && common[i + 1][j] >= common[i][j + 1]))
      add("del", a[i++]);
    else add("ins", b[j++]);
  }
  return runs;
}
