// Spans that the user marks as hallucinated or correct. Offsets count code points, as Python does.

/** The selected part of `element`'s text as [start, end], or null. */
export function selectedIn(element) {
  const selection = getSelection();
  if (selection.isCollapsed || !element.contains(selection.anchorNode)) return null;
  const range = selection.getRangeAt(0);
  const offset = (node, at, outside) => {
    if (!element.contains(node)) return outside;
    const before = document.createRange();
    before.setStart(element, 0);
    before.setEnd(node, at);
    return [...before.toString()].length;
  };
  const start = offset(range.startContainer, range.startOffset, 0);
  const end = offset(range.endContainer, range.endOffset, [...element.textContent].length);
  return start < end ? [start, end] : null;
}

/** A new mark replaces whatever it covers. With no label it only clears. */
export function withMark(marks, [start, end], label) {
  const kept = marks.flatMap((mark) => [
    { ...mark, end: Math.min(mark.end, start) },
    { ...mark, start: Math.max(mark.start, end) },
  ]);
  if (label) kept.push({ start, end, label });
  return kept.filter((mark) => mark.start < mark.end).sort((a, b) => a.start - b.start);
}

/** The answer cut wherever a token, a mark or a claim begins: [{ text, step, label, group, doubted }]. */
export function segments(result, groups) {
  const letters = [...result.text];
  const steps = letters.map(() => null);
  const joined = result.pieces.join("");
  if (result.steps.length && joined.includes(result.text)) {
    let at = -[...joined.slice(0, joined.indexOf(result.text))].length;
    result.pieces.forEach((piece, step) => {
      const end = at + [...piece].length;
      steps.fill(step, Math.max(at, 0), Math.max(end, 0));
      at = end;
    });
  }
  const labels = letters.map(() => null);
  for (const mark of result.marks) labels.fill(mark.label, mark.start, mark.end);
  const [owners, doubts] = [letters.map(() => null), letters.map(() => false)];
  for (const group of groups) {
    owners.fill(group, group.start, group.end);
    for (const claim of group.claims) if (claim.doubted) doubts.fill(true, claim.start, claim.end);
  }
  const found = [];
  letters.forEach((text, at) => {
    const last = found.at(-1);
    const here = { step: steps[at], label: labels[at], group: owners[at], doubted: doubts[at] };
    if (last && Object.keys(here).every((key) => last[key] === here[key])) last.text += text;
    else found.push({ text, ...here });
  });
  return found;
}
