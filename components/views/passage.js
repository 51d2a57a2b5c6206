// Draws a range of an answer as one paragraph, styled by leading model, disputed words, claims and
// the user's marks. In a long passage, only the tokens near the focus get their own elements.
import { all, fill, h } from "./dom.js";
import { offsetIn, segments, selectedIn } from "./marks.js";
import { look } from "./runs.js";
import { leaderOf } from "./stepsentence.js";

/** @import { ClaimGroup } from "./claims.js" */
/** @import { Result } from "./records.js" */
/** @typedef {[number, number]} Span */
/** @typedef {(token: number | null, claim: number | null, word: HTMLElement) => void} Pick */
/**
 * @typedef {object} Content
 * @property {Span} range The passage, in code points of the answer's text.
 * @property {Span[]} tokens Every token's offsets in that text.
 * @property {ClaimGroup[]} groups
 * @property {Span[]} disputed
 */

const DETAILED_TOKENS = 1000;

export class Passage {
  /** @type {Content} */
  content = { range: [0, 0], tokens: [], groups: [], disputed: [] };
  /** @type {Span} The range of tokens in the passage. */
  tokenRange = [0, 0];
  /** @type {Span} The tokens that have their own elements. */
  detailed = [0, 0];
  focus = 0;

  /**
   * @param {Result} result
   * @param {HTMLElement} element
   * @param {Pick} pick Its `claim` is an index into the answer's claim groups.
   */
  constructor(result, element, pick) {
    this.result = result;
    this.element = element;
    this.pick = pick;
    element.addEventListener("click", (event) => this.click(event));
    element.addEventListener("keydown", (event) => this.key(event));
  }

  /** @param {Content} content */
  draw(content) {
    const { result, element } = this;
    const { range, tokens, groups, disputed } = content;
    const first = tokens.findIndex(([, end]) => end > range[0]);
    const last = tokens.findLastIndex(([start]) => start < range[1]) + 1;
    this.content = content;
    this.tokenRange = first < 0 ? [0, 0] : [first, last];
    const idealStart = result.finish ? this.focus - DETAILED_TOKENS / 2 : Infinity;
    const from = Math.max(Math.min(idealStart, last - DETAILED_TOKENS), this.tokenRange[0]);
    this.detailed = [from, Math.min(from + DETAILED_TOKENS, last)];
    // A streaming answer is redrawn constantly, so only its tail is laid out.
    const tailOnly = !result.finish && from > this.tokenRange[0];
    /** @type {Span} */
    const drawn = tailOnly ? [tokens[from][0], range[1]] : range;
    /** @type {HTMLElement[]} */
    const spans = [];
    /** @type {Map<ClaimGroup, HTMLElement>} */
    const claims = new Map();
    for (const segment of segments(result, groups, disputed, drawn, this.detailed)) {
      const { step, group } = segment;
      const data = {
        "data-step": step,
        "data-mark": segment.label,
        "data-doubted": segment.doubted,
        "data-disputed": segment.disputed,
        "data-later": step === null && segment.start >= tokens[this.detailed[1]]?.[0],
        "data-kept": result.branch && step !== null && step < result.branch.step,
        "data-forced": result.branch && step === result.branch.step,
      };
      const attributes = { ...data, ...leadingModel(result, step), title: segment.label };
      const span = h("span", attributes, segment.text);
      if (group && !claims.has(group)) {
        const claim = claimButton(group, groups.indexOf(group));
        claims.set(group, claim);
        spans.push(claim);
      }
      if (group) claims.get(group)?.append(span);
      else spans.push(span);
    }
    const focused = element.querySelector(":focus")?.getAttribute("data-claim");
    element.toggleAttribute("data-tail-only", tailOnly);
    fill(element, spans);
    all(element, `[data-claim="${focused}"]`)[0]?.focus({ preventScroll: true });
  }

  /**
   * @param {number | null} token The selected token.
   * @param {number | null} claim The selected group of claims.
   * @param {number} shown During playback, later tokens are invisible but keep their space.
   */
  highlight(token, claim, shown) {
    if (this.result.finish) this.bringIntoDetail(shown < Infinity ? shown : token);
    const spans = all(this.element, "[data-step]");
    const parts = spans.filter((span) => span.dataset.step === String(token));
    // A claim or a highlight can split off a token's leading space, which is not outlined.
    const outlined = parts.filter((span) => parts.length === 1 || span.textContent.trim());
    for (const span of spans) {
      span.classList.toggle("dl-selected", outlined.includes(span));
      span.classList.toggle("dl-future", Number(span.dataset.step) >= shown);
    }
    for (const span of all(this.element, "[data-later]"))
      span.classList.toggle("dl-future", shown < this.tokenRange[1]);
    for (const group of all(this.element, "[data-claim]"))
      group.setAttribute("aria-pressed", String(group.dataset.claim === String(claim)));
    if (outlined.length) this.scrollTo(outlined[0]);
  }

  /** @param {number | null} token */
  bringIntoDetail(token) {
    const [first, last] = this.tokenRange;
    if (token === null || first >= last) return;
    this.focus = Math.min(Math.max(token, first), last - 1);
    if (this.focus < this.detailed[0] || this.focus >= this.detailed[1]) this.draw(this.content);
  }

  /** Scrolls a long answer inside its card, and never the page.
   * @param {HTMLElement} word */
  scrollTo({ offsetTop, offsetHeight }) {
    const { scrollTop, clientHeight } = this.element;
    if (offsetTop + offsetHeight < scrollTop + 8 || offsetTop > scrollTop + clientHeight - 8)
      this.element.scrollTop = offsetTop - clientHeight / 2;
  }

  /** The words that the user has selected here, in code points of the whole answer.
   * @returns {Span | null} */
  selected() {
    const [span, [start]] = [selectedIn(this.element), this.content.range];
    return span && [start + span[0], start + span[1]];
  }

  /** @param {MouseEvent} event */
  click({ target }) {
    if (!getSelection()?.isCollapsed || !(target instanceof HTMLElement)) return;
    const { step } = target.dataset;
    const token = step !== undefined ? Number(step) : this.tokenAtCaret(target);
    const claim = target.closest("[data-claim]");
    if (token === null && !claim) return;
    // A click on a doubted claim opens its votes. Any other click explains the token.
    const opensClaim = claim && (token === null || claim.querySelector("[data-doubted]"));
    const word = step !== undefined || claim ? target : this.element;
    this.pick(token, opensClaim ? Number(claim.getAttribute("data-claim")) : null, word);
  }

  /** Finds the clicked token from the caret, in text that has no element per token.
   * @param {HTMLElement} target */
  tokenAtCaret(target) {
    const { anchorNode, anchorOffset = 0 } = getSelection() ?? {};
    if (target === this.element || !anchorNode || !target.contains(anchorNode)) return null;
    const offset = this.content.range[0] + offsetIn(this.element, anchorNode, anchorOffset);
    const token = this.content.tokens.findIndex(([, end]) => end > offset);
    return token < 0 ? null : token;
  }

  /** @param {KeyboardEvent} event */
  key(event) {
    const { target, key } = event;
    if (!["Enter", " "].includes(key) || !(target instanceof HTMLElement)) return;
    event.preventDefault();
    const { claim } = target.dataset;
    this.pick(null, claim === undefined ? null : Number(claim), target);
  }
}

/** The attributes that colour a token by the model with the most weight. A tie has no leader.
 * @type {(result: Result, step: number | null) => Record<string, string>} */
function leadingModel(result, step) {
  const leader = step !== null && step in result.steps ? leaderOf(result.steps[step]) : -1;
  if (leader < 0) return {};
  const { letter, colour, underline } = look(result.models[leader]);
  return { "data-leader": letter, style: `--model: ${colour}; --underline: ${underline}` };
}

/** A span with a button's role, since a real button's words cannot be selected or line-wrapped.
 * @type {(group: ClaimGroup, index: number) => HTMLElement} */
function claimButton({ claims }, index) {
  const title = claims.some((claim) => claim.doubted) ? "Doubted: see the claim check" : null;
  const element = h("span.claim", { role: "button", tabindex: 0, title, "data-claim": index });
  // In Chromium, taking the focus cancels a selection that starts at the claim's first letter.
  element.addEventListener("mousedown", () => {
    element.removeAttribute("tabindex");
    setTimeout(() => element.setAttribute("tabindex", "0"));
  });
  return element;
}
