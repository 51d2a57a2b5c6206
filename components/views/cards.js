// One answer with its cost.
import { claimGroups, doubtCount } from "./claims.js";
import { all, button, count, fill, fixed, h, refill } from "./dom.js";
import { segments, selectedIn, withMark } from "./marks.js";
import { agreement, decisionBadge, isPasted, modelChip, titleOf } from "./runs.js";
import { claimDetails } from "./votes.js";

/** @import { Result, Run } from "./records.js" */

const ENDINGS = {
  length: "token limit",
  cancelled: "stopped",
  deadline: "out of time",
  error: "failed",
};

export class Card {
  /**
   * @param {Run} run
   * @param {Result} result
   * @param {object} actions
   * @param {(at: number, scroll: boolean) => void} [actions.step]
   * @param {() => void} [actions.rounds]
   * @param {() => void} [actions.marked]
   * @param {() => void} [actions.followUp]
   */
  constructor(run, result, actions = {}) {
    this.run = run;
    this.result = result;
    this.actions = actions;
    this.note = "waiting";
    this.selected = null;
    this.opened = null;
    this.text = h("p.answer", { dir: "auto", onclick: (event) => this.pick(event) });
    this.details = h(".details", {
      hidden: true,
      role: "group",
      "aria-label": "The claim's votes",
    });
    this.state = h("span.state");
    this.footer = h("footer");
    this.marker = h(".marker", { hidden: true }, [
      this.markButton("Hallucinated", "hallucinated"),
      this.markButton("Correct", "correct"),
      this.markButton("Clear", null),
    ]);
    const title = run.results.some((r) => r.branch)
      ? titleOf(run, result)
      : result.title || result.method;
    this.element = h(
      "article.card",
      {
        "data-method": result.method,
        "data-branch": Boolean(result.branch),
        onkeydown: (event) => this.key(event),
      },
      h("header", h("h3", title), this.state),
      h(".models", result.models.map(modelChip)),
      this.text,
      this.details,
      this.marker,
      this.footer,
    );
    this.render();
  }

  render() {
    const { result } = this;
    this.groups = claimGroups(result);
    const [spans, claims] = [[], new Map()];
    for (const { text, step, label, group, doubted } of segments(result, this.groups)) {
      const kept = result.branch && step !== null && step < result.branch.step;
      const chosen = result.branch && step === result.branch.step;
      const data = {
        "data-step": step,
        "data-mark": label,
        "data-kept": kept,
        "data-forced": chosen,
      };
      const span = h("span", { ...data, "data-doubted": doubted, title: label }, text);
      if (group && !claims.has(group)) spans.push(claims.set(group, claimButton(group)).get(group));
      if (group) claims.get(group).append(span);
      else spans.push(span);
    }
    const focused =
      this.text.contains(document.activeElement) &&
      document.activeElement.getAttribute("data-start");
    fill(this.text, spans);
    if (focused) this.claimAt(focused)?.focus({ preventScroll: true });
    this.open(this.opened);
    this.select(this.selected);
    this.element.dataset.finish = result.finish ?? "";
    this.state.textContent = result.finish
      ? (ENDINGS[result.finish] ?? "")
      : this.note || "writing";
    const { seconds, tokens, forward_passes: passes } = result.cost;
    const doubts = doubtCount(result);
    const last = result.rounds.at(-1);
    fill(this.footer, [
      result.error && h("p.problem", result.error),
      result.remark && h("p.hint", result.remark),
      doubts && h("p.doubts", doubts),
      result.claims_note && h("p.hint", result.claims_note),
      last &&
        h(
          "button.agreement",
          { type: "button", onclick: () => this.actions.rounds?.() },
          h("b", agreement(result)),
          decisionBadge(last),
        ),
      !isPasted(result) &&
        h(
          "p.cost",
          { title: "What this method would cost alone, with shared work counted in full" },
          `${fixed(seconds, 1)} s · ${count(tokens, "token")} · ${count(passes, "pass", "passes")}`,
        ),
      this.actions.followUp &&
        result.finish &&
        result.text &&
        !isPasted(result) &&
        h(
          "button.link",
          { type: "button", onclick: () => this.actions.followUp() },
          "Ask a follow-up",
        ),
    ]);
  }

  select(step) {
    this.selected = step;
    for (const span of all(this.text, "[data-step]")) {
      // A claim cuts off its first token's leading space, which needs no outline of its own.
      const space =
        span.textContent === " " &&
        span.nextElementSibling?.firstElementChild?.getAttribute("data-step") === span.dataset.step;
      span.classList.toggle("dl-selected", span.dataset.step === String(step) && !space);
    }
  }

  pick({ target }) {
    if (!getSelection().isCollapsed) return;
    const claim = target.closest(".dl-claim");
    // Scrolling to the token's charts would take the votes out of sight.
    if (target.dataset.step !== undefined) this.actions.step?.(Number(target.dataset.step), !claim);
    if (!claim) return;
    this.open(Number(claim.dataset.start));
    claim.focus({ preventScroll: true });
    // No sooner than needed: the second half of a double click would land on other words.
    if (this.details.getBoundingClientRect().top > innerHeight - 140)
      this.details.scrollIntoView({ block: "nearest" });
  }

  key(event) {
    if (event.key === "Escape") this.close();
    if (!["Enter", " "].includes(event.key) || !event.target.matches(".dl-claim")) return;
    event.preventDefault();
    this.open(Number(event.target.dataset.start));
    this.details.querySelector("button").focus();
  }

  claimAt(start) {
    return all(this.text, `.dl-claim[data-start="${start}"]`).at(0);
  }

  /** Shows the votes on the claims that begin at `start`, or with null on none. */
  open(start) {
    this.opened = start;
    const group = this.groups.find((each) => each.start === start);
    for (const claim of all(this.text, ".dl-claim")) {
      claim.setAttribute("aria-expanded", String(claim.dataset.start === String(start)));
    }
    const accept =
      this.actions.marked && ((claim) => this.mark([claim.start, claim.end], "hallucinated"));
    this.details.hidden = !group;
    refill(
      this.details,
      group && [
        button("×", () => this.close(), { "aria-label": "Close the votes" }),
        group.claims.map((claim) => claimDetails(this.run, this.result, claim, accept)),
      ],
    );
  }

  close() {
    this.claimAt(this.opened)?.focus();
    this.open(null);
  }

  mark(span, label) {
    this.result.marks = withMark(this.result.marks, span, label);
    getSelection().removeAllRanges();
    this.render();
    this.actions.marked();
  }

  /** Called whenever the page's selection changes. */
  offerMarks() {
    this.span = this.actions.marked && this.result.finish ? selectedIn(this.text) : null;
    this.marker.hidden = !this.span;
  }

  markButton(text, label) {
    const mark = () => this.mark(this.span, label);
    // Pressing a button would otherwise drop the selection before the click arrives.
    return button(text, mark, {
      onmousedown: (event) => event.preventDefault(),
      "data-mark": label,
    });
  }
}

/** Not a real button, whose words could be neither selected nor wrapped with the line. */
function claimButton({ start, claims }) {
  const title = claims.some((claim) => claim.doubted)
    ? "Doubted: see the votes"
    : "Not doubted: see the votes";
  // In Chromium, taking the focus cancels a selection that starts at the claim's first letter.
  const onmousedown = ({ currentTarget: claim }) => {
    claim.removeAttribute("tabindex");
    setTimeout(() => (claim.tabIndex = 0));
  };
  return h("span.claim", { role: "button", tabindex: 0, title, "data-start": start, onmousedown });
}
