// One answer with its cost, and a panel on the claim or the token that was clicked.
import { claimGroups, commonNote, doubtCount } from "./claims.js";
import { all, button, count, fill, fixed, h, link, refill, stepper } from "./dom.js";
import { mostDependent, tokenGrounding } from "./grounding.js";
import { mediaOf } from "./input.js";
import { segments, selectedIn, withMark } from "./marks.js";
import { agreement, isPasted, modelChip, titleOf, tokenLabel } from "./runs.js";
import { outcomeBadge } from "./stopping.js";
import { claimDetails } from "./votes.js";

/** @import { ClaimGroup } from "./claims.js" */
/** @import { Claim, Mark, Result, Run } from "./records.js" */

const ENDINGS = {
  eos: "",
  length: "token limit",
  cancelled: "stopped",
  deadline: "out of time",
  error: "failed",
};
// Until then a click may become a double click, whose word must stay under the pointer.
const DOUBLE_CLICK_MS = 500;

export class Card {
  /** @type {number | null} The token that the inspector is on. */
  selected = null;
  /** @type {number | null} The token that was clicked. */
  token = null;
  /** @type {number | null} Where the open claim starts. Its votes stand in place of the token. */
  claim = null;
  /** @type {[number, number] | null} The words that the user has selected. */
  span = null;
  /** @type {ClaimGroup[]} */
  groups = [];
  note = "waiting";
  revealing = 0;

  /**
   * @param {Run} run
   * @param {Result} result
   * @param {object} actions
   * @param {(at: number) => void} [actions.token] A token was chosen.
   * @param {(at: number) => void} [actions.step] Goes to its step in the inspector.
   * @param {() => void} [actions.rounds]
   * @param {() => void} [actions.marked]
   * @param {() => void} [actions.followUp]
   * @param {() => void} [actions.remove]
   */
  constructor(run, result, actions = {}) {
    this.run = run;
    this.result = result;
    this.actions = actions;
    this.text = h("p.answer", { dir: "auto" });
    this.text.addEventListener("click", (event) => this.pick(event));
    this.text.addEventListener("mousedown", () => clearTimeout(this.revealing));
    this.text.addEventListener("dblclick", () => this.open(null, null));
    this.details = h(".details", { hidden: true, role: "group" });
    this.title = h("h3");
    this.state = h("span.state");
    this.footer = h("footer");
    this.marker = h(".marker", { hidden: true }, [
      this.markButton("Hallucinated", "hallucinated"),
      this.markButton("Correct", "correct"),
      this.markButton("Clear", null),
    ]);
    this.element = h(
      "article.card",
      { "data-method": result.method, "data-branch": Boolean(result.branch) },
      h("header", this.title, this.state),
      h(".models", result.models.map(modelChip)),
      h(".words", this.text, this.marker),
      this.details,
      this.footer,
    );
    this.element.addEventListener("keydown", (event) => this.key(event));
    this.render();
  }

  render() {
    const { run, result } = this;
    const branched = run.results.some((each) => each.branch);
    this.title.textContent = branched ? titleOf(run, result) : result.title || result.method;
    this.element.dataset.finish = result.finish ?? "";
    this.state.textContent = result.finish ? ENDINGS[result.finish] : this.note || "writing";
    this.drawText();
    this.open(this.token, this.claim);
    this.select(this.selected);
    this.drawFooter();
  }

  drawText() {
    const { result } = this;
    this.groups = claimGroups(result);
    const [spans, claims] = [/** @type {HTMLElement[]} */ ([]), new Map()];
    for (const { text, step, label, group, doubted } of segments(result, this.groups)) {
      const data = {
        "data-step": step,
        "data-mark": label,
        "data-kept": result.branch && step !== null && step < result.branch.step,
        "data-forced": result.branch && step === result.branch.step,
      };
      const span = h("span", { ...data, "data-doubted": doubted, title: label }, text);
      if (group && !claims.has(group)) spans.push(claims.set(group, claimButton(group)).get(group));
      if (group) claims.get(group).append(span);
      else spans.push(span);
    }
    const focused = this.text.querySelector(":focus")?.getAttribute("data-start");
    fill(this.text, spans);
    if (focused) this.claimAt(Number(focused))?.focus({ preventScroll: true });
  }

  drawFooter() {
    const { result } = this;
    const { followUp, remove, rounds } = this.actions;
    const { seconds, tokens, forward_passes: passes } = result.cost;
    const doubts = doubtCount(result);
    const answered = result.finish && result.text && !isPasted(result);
    const look = () => {
      this.choose(mostDependent(result));
      this.details.scrollIntoView({ block: "nearest" });
    };
    refill(this.footer, [
      result.error && h("p.problem", result.error),
      result.remark && h("p.hint", result.remark),
      doubts && h("p.doubts", doubts),
      result.claims_note && !commonNote(this.run) && h("p.hint", result.claims_note),
      result.rounds.length > 0 &&
        h(
          "button.agreement",
          { type: "button", onclick: rounds },
          h("b", agreement(result)),
          outcomeBadge(result),
        ),
      !isPasted(result) &&
        h(
          "p.cost",
          { title: "What this method would cost alone, with shared work counted in full" },
          `${seconds ? `${fixed(seconds, 1)} s · ` : ""}${count(tokens, "token")} · ${count(passes, "pass", "passes")}`,
        ),
      h(".links", [
        answered && Boolean(result.grounding?.length) && link("Where it looked", look),
        answered && followUp && link("Ask a follow-up", followUp),
        result.finish && remove && link("Remove this what-if", remove),
      ]),
    ]);
  }

  /** Follows the inspector.
   * @param {number | null} step */
  select(step) {
    this.selected = step;
    if (step !== null && this.showsToken && step !== this.token) this.open(step, null);
    this.highlight("dl-selected", step);
  }

  get showsToken() {
    return this.token !== null && this.claim === null;
  }

  /** @type {(name: string, step: number | null) => void} */
  highlight(name, step) {
    for (const span of all(this.text, "[data-step]")) {
      // A claim cuts off its first token's leading space, which needs no outline of its own.
      const next = span.nextElementSibling?.firstElementChild;
      const space =
        span.textContent === " " && next?.getAttribute("data-step") === span.dataset.step;
      span.classList.toggle(name, span.dataset.step === String(step) && !space);
    }
  }

  /** @param {MouseEvent} event */
  pick({ target }) {
    if (!getSelection()?.isCollapsed || !(target instanceof HTMLElement)) return;
    const claim = /** @type {HTMLElement | null} */ (target.closest(".dl-claim"));
    const token = target.dataset.step === undefined ? null : Number(target.dataset.step);
    if (token === null && !claim) return;
    this.choose(token, claim && Number(claim.dataset.start));
    claim?.focus({ preventScroll: true });
    this.revealing = setTimeout(() => {
      if (this.details.getBoundingClientRect().top > innerHeight - 140)
        this.details.scrollIntoView({ block: "nearest" });
    }, DOUBLE_CLICK_MS);
  }

  /** @type {(token: number | null, claim?: number | null) => void} */
  choose(token, claim = null) {
    this.open(token, claim);
    if (token !== null) this.actions.token?.(token);
  }

  /** @param {number} by */
  move(by) {
    const to = (this.token ?? 0) + by;
    if (to in this.result.pieces) this.choose(to);
  }

  /** @param {KeyboardEvent} event */
  key(event) {
    if (event.key === "Escape") this.close();
    const { target } = event;
    if (!["Enter", " "].includes(event.key)) return;
    if (!(target instanceof HTMLElement && target.matches(".dl-claim"))) return;
    event.preventDefault();
    this.open(null, Number(target.dataset.start));
    this.details.querySelector("button")?.focus();
  }

  /** @param {number | null} start */
  claimAt(start) {
    return all(this.text, `.dl-claim[data-start="${start}"]`).at(0);
  }

  /** Shows the votes on the claims that begin at `claim`, or else a token, or with nulls nothing.
   * @type {(token: number | null, claim: number | null) => void} */
  open(token, claim) {
    const { run, result, actions } = this;
    const group = this.groups.find((each) => each.start === claim);
    // An answer that is still being written may have lost the token.
    this.token = token !== null && token in result.pieces ? token : null;
    this.claim = group ? claim : null;
    for (const each of all(this.text, ".dl-claim")) {
      each.setAttribute("aria-expanded", String(each.dataset.start === String(claim)));
    }
    this.highlight("dl-opened", group ? null : this.token);
    this.details.hidden = !group && this.token === null;
    if (this.details.hidden) return this.details.replaceChildren();
    /** @param {Claim} doubted */
    const accept = ({ start, end }) => this.mark([start, end], "hallucinated");
    this.details.setAttribute("aria-label", group ? "The claim's votes" : "The token");
    refill(this.details, [
      button("×", () => this.close(), { "aria-label": `Close the ${group ? "votes" : "token"}` }),
      group?.claims.map((each) => claimDetails(run, result, each, actions.marked && accept)),
      this.token !== null && [!group && this.tokenDetails(this.token), this.whyLink(this.token)],
    ]);
  }

  /** @param {number} at */
  tokenDetails(at) {
    const { run, result } = this;
    const unchecked = !run.check && mediaOf(run).length > 0;
    return h(".token-details", [
      h("h4", h("bdi.token", tokenLabel(result, at))),
      h(
        ".stepper",
        stepper("token", at, result.pieces.length, (to) => this.move(to - at)),
      ),
      tokenGrounding(run, result, at) ??
        h("p.hint", `This answer has no maps.${unchecked ? " They come with a check." : ""}`),
    ]);
  }

  /** @param {number} at */
  whyLink(at) {
    const { step, rounds } = this.actions;
    if (at in this.result.steps)
      return step && link(`See why step ${at + 1} chose it`, () => step(at));
    return this.result.rounds.length > 0 && rounds && link("See how this answer won", rounds);
  }

  close() {
    const inside = this.details.contains(document.activeElement);
    (this.claimAt(this.claim) ?? (inside ? all(this.footer, ".dl-link")[0] : null))?.focus();
    this.open(null, null);
  }

  /** @type {(span: [number, number], label: Mark["label"] | null) => void} */
  mark(span, label) {
    this.result.marks = withMark(this.result.marks, span, label);
    getSelection()?.removeAllRanges();
    this.render();
    this.actions.marked?.();
  }

  /** Called whenever the page's selection changes. */
  offerMarks() {
    this.span = this.actions.marked && this.result.finish ? selectedIn(this.text) : null;
    this.marker.hidden = !this.span;
  }

  /** @type {(text: string, label: Mark["label"] | null) => HTMLElement} */
  markButton(text, label) {
    const control = button(text, () => this.span && this.mark(this.span, label), {
      "data-mark": label,
    });
    // Pressing a button would otherwise drop the selection before the click arrives.
    control.addEventListener("mousedown", (event) => event.preventDefault());
    return control;
  }
}

/** Not a real button, whose words could be neither selected nor wrapped with the line.
 * @param {ClaimGroup} group */
function claimButton({ start, claims }) {
  const title = claims.some((claim) => claim.doubted)
    ? "Doubted: see the votes"
    : "Not doubted: see the votes";
  const element = h("span.claim", { role: "button", tabindex: 0, title, "data-start": start });
  // In Chromium, taking the focus cancels a selection that starts at the claim's first letter.
  element.addEventListener("mousedown", () => {
    element.removeAttribute("tabindex");
    setTimeout(() => element.setAttribute("tabindex", "0"));
  });
  return element;
}
