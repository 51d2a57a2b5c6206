// One answer with its cost.
import { button, count, fill, fixed, h } from "./dom.js";
import { segments, selectedIn, withMark } from "./marks.js";
import { agreement, decisionBadge, modelChip, titleOf } from "./runs.js";

const ENDINGS = {
  length: "token limit",
  cancelled: "stopped",
  deadline: "out of time",
  error: "failed",
};

export class Card {
  /** `actions` may have `step(at)`, `rounds()` and `marked()`. */
  constructor(run, result, actions = {}) {
    Object.assign(this, { run, result, actions, note: "waiting", selected: null });
    this.text = h("p.answer", { dir: "auto", onclick: (event) => this.pick(event) });
    this.state = h("span.state");
    this.footer = h("footer");
    this.marker = h(".marker", { hidden: true }, [
      this.markButton("Hallucinated", "hallucinated"),
      this.markButton("Correct", "correct"),
      this.markButton("Clear", null),
    ]);
    const title = run.results.some((r) => r.branch) ? titleOf(run, result) : result.title || result.method;
    this.element = h(
      "article.card",
      { "data-method": result.method, "data-branch": Boolean(result.branch) },
      h("header", h("h3", title), this.state),
      h(".models", result.models.map(modelChip)),
      this.text,
      this.marker,
      this.footer,
    );
    this.render();
  }

  render() {
    const { result } = this;
    const spans = segments(result).map(({ text, step, label }) => {
      const kept = result.branch && step !== null && step < result.branch.step;
      const chosen = result.branch && step === result.branch.step;
      const data = { "data-step": step, "data-mark": label, "data-kept": kept, "data-forced": chosen };
      return h("span", { ...data, title: label }, text);
    });
    fill(this.text, spans);
    this.select(this.selected);
    this.element.dataset.finish = result.finish ?? "";
    this.state.textContent = result.finish ? (ENDINGS[result.finish] ?? "") : this.note || "writing";
    const { seconds, tokens, forward_passes: passes } = result.cost;
    const last = result.rounds.at(-1);
    fill(this.footer, [
      result.error && h("p.problem", result.error),
      result.remark && h("p.hint", result.remark),
      last && h("button.agreement", { type: "button", onclick: () => this.actions.rounds?.() },
        h("b", agreement(result)), decisionBadge(last)),
      h("p.cost", { title: "What this method would cost alone, with shared work counted in full" },
        `${fixed(seconds, 1)} s · ${count(tokens, "token")} · ${count(passes, "pass", "passes")}`),
    ]);
  }

  select(step) {
    this.selected = step;
    for (const span of this.text.children) {
      span.classList.toggle("dl-selected", span.dataset.step === String(step));
    }
  }

  pick(event) {
    const step = event.target.dataset?.step;
    if (step !== undefined && getSelection().isCollapsed) this.actions.step?.(Number(step));
  }

  /** Called whenever the page's selection changes. */
  offerMarks() {
    this.span = this.actions.marked && this.result.finish ? selectedIn(this.text) : null;
    this.marker.hidden = !this.span;
  }

  markButton(text, label) {
    const mark = () => {
      this.result.marks = withMark(this.result.marks, this.span, label);
      getSelection().removeAllRanges();
      this.render();
      this.actions.marked();
    };
    // Pressing a button would otherwise drop the selection before the click arrives.
    return button(text, mark, { onmousedown: (event) => event.preventDefault(), "data-mark": label });
  }
}
