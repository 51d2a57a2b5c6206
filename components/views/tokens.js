// The token inspector. One selected step is shared by the text, the charts and the panel.
import { band, Chart } from "./charts.js";
import { complete } from "./command.js";
import { all, fill, h, picker, refill, stepper } from "./dom.js";
import { equation, stepLines } from "./equations.js";
import { tokenGrounding } from "./grounding.js";
import { whyNotOnPage } from "./input.js";
import { labelOf, look, modelChip, titleOf } from "./runs.js";
import { distribution, stepTables, unlikelyToken } from "./step.js";
import { drawEntropies, drawSearch, drawWeights } from "./tokencharts.js";

/** @import { Choice, Result, Run, Step } from "./records.js" */

export class TokenInspector {
  /** @type {Run} */
  run;
  index = -1;
  at = 0;
  touched = false;
  /** @type {Step | undefined} The last step in the charts. */
  drawn;
  offered = "";

  /**
   * @param {object} actions
   * @param {(index: number, step: number) => void} actions.selected
   * @param {(index: number, step: number, choice: Choice) => void} [actions.branch]
   */
  constructor(actions) {
    this.actions = actions;
    /** @param {{ x: number }} point */
    const onpoint = (point) => this.select(this.index, point.x - 1);
    this.weights = new Chart("weights", onpoint);
    this.entropies = new Chart("entropies", onpoint);
    this.search = new Chart("search");
    this.chooser = h("span");
    this.controls = h(".stepper");
    this.legend = h(".legend");
    this.strip = h(".strip", {
      dir: "auto",
      tabindex: 0,
      "aria-label": "The answer's tokens; arrow keys move the selection",
    });
    this.strip.addEventListener("click", ({ target }) => {
      if (target instanceof HTMLElement && target.dataset.step)
        this.select(this.index, Number(target.dataset.step));
    });
    this.grounding = h(".step-grounding");
    this.remark = h("p.hint");
    this.working = h(".working");
    this.outcome = h(".outcome");
    this.tables = h(".members");
    this.element = h("section.section.tokens", [
      h("header", h("h2", "Token by token"), this.chooser, this.controls),
      this.legend,
      this.strip,
      h(".pair", this.weights.element, this.entropies.element),
      this.remark,
      h(
        ".panel",
        h(".pair.trio", this.working, this.outcome, this.search.element),
        this.tables,
        this.grounding,
      ),
    ]);
  }

  /** @param {Run} run */
  show(run) {
    this.run = run;
    Object.assign(this, { index: -1, at: 0, touched: false, drawn: undefined, offered: "" });
    this.refresh();
  }

  /** After new events. Until the user chooses, it follows the ensemble. */
  refresh() {
    const { results } = this.run;
    const able = [...results.keys()].filter((index) => results[index].steps.length);
    this.element.hidden = !able.length;
    if (!able.length) return;
    if (!this.touched || !able.includes(this.index)) {
      this.index = able.find((index) => results[index].steps[0].weights.length) ?? able[0];
      const blended = results[this.index].steps.findIndex(
        (step) => Math.max(0, ...step.weights) < 0.9 && step.weights.length,
      );
      this.at = Math.max(blended, 0);
    }
    const choices = able.map((index) => [index, titleOf(this.run, results[index])]);
    if (this.offered !== `${choices} ${this.index}`) {
      this.offered = `${choices} ${this.index}`;
      refill(
        this.chooser,
        picker("Answer to inspect", choices, this.index, (index) => this.select(index, this.at)),
      );
    }
    const result = results[this.index];
    if (this.drawn !== result.steps.at(-1)) this.drawAnswer(result);
    this.drawStep(result);
  }

  /** @type {(index: number, at: number) => void} */
  select(index, at) {
    Object.assign(this, { index, at });
    this.touched = true;
    this.refresh();
    const token = all(this.strip, "[data-step]")[this.at];
    const { scrollTop, clientHeight } = this.strip;
    if (token.offsetTop < scrollTop || token.offsetTop > scrollTop + clientHeight - 30) {
      this.strip.scrollTop = token.offsetTop - clientHeight / 2;
    }
  }

  /** @param {number} by */
  move(by) {
    this.select(this.index, this.at + by);
  }

  /** @param {Result} result */
  drawAnswer(result) {
    this.drawn = result.steps.at(-1);
    fill(
      this.strip,
      result.steps.map((step, at) => token(result, step, at)),
    );
    const fused = result.steps[0].weights.length > 1;
    fill(
      this.legend,
      fused
        ? ["Coloured by the model with most weight:", result.models.map(modelChip)]
        : "The darker a token, the higher the entropy it was chosen under.",
    );
    const flat = fused && result.steps.every((step) => Math.max(...step.weights) > 0.999);
    this.remark.hidden = !flat;
    this.remark.textContent =
      "One model has all the weight at every step. That is expected with two live outcomes, such " +
      "as yes and no, and when probabilities are mixed: no blend is then surer than its surest member.";
    drawWeights(this.weights, result);
    drawEntropies(this.entropies, result);
  }

  /** @param {Result} result */
  drawStep(result) {
    this.at = Math.min(Math.max(this.at, 0), result.steps.length - 1);
    const { at } = this;
    const step = result.steps[at];
    this.strip.querySelector(".dl-selected")?.classList.remove("dl-selected");
    this.strip.children[at].classList.add("dl-selected");
    for (const chart of [this.weights, this.entropies]) chart.mark([band(at + 1)]);
    refill(
      this.controls,
      stepper("step", at, result.steps.length, (to) => this.select(this.index, to)),
    );
    const { branch } = this.actions;
    const wanted = branch && result.stepwise && complete(this.run);
    const refusal = wanted && whyNotOnPage(this.run);
    /** @type {import("./step.js").OnPick} */
    const onpick = wanted && !refusal ? (choice) => branch(this.index, at, choice) : null;
    const forced = result.branch?.step === at && "You chose this token.";
    fill(this.working, [
      h("h3", `Step ${at + 1}: `, h("bdi.token", labelOf(step))),
      (forced || step.reason) && h("p.reason", forced || step.reason),
      !forced && unlikelyToken(result, step),
      stepLines(result, step).map(equation),
    ]);
    fill(this.outcome, [
      step.top.length > 0 &&
        distribution(
          result,
          step,
          { title: step.weights.length ? "fused" : "chosen from", top: step.top, model: null },
          onpick,
        ),
      onpick && h("p.hint", "What if? Click another token to continue the answer from it."),
      refusal && h("p.hint", refusal),
    ]);
    fill(this.grounding, tokenGrounding(this.run, result, at));
    fill(this.tables, stepTables(result, step, onpick));
    drawSearch(this.search, result, step);
    this.actions.selected(this.index, at);
  }
}

/** @type {(result: Result, step: Step, at: number) => HTMLElement} */
function token(result, step, at) {
  const piece = result.pieces[at];
  const leader = step.weights.indexOf(Math.max(...step.weights));
  const model = step.weights.length > 1 && look(result.models[leader]);
  const style = model
    ? `--model: ${model.colour}; --tint: ${6 + 26 * step.weights[leader]}%; border-bottom-style: ${model.underline}`
    : `--tint: ${Math.min(step.entropy * 14, 55)}%; border-bottom-style: none`;
  const title = `${labelOf(step)}${model ? `, led by ${model.letter}` : ""}`;
  // The end token, and the first bytes of a split character, add no text of their own.
  const text = piece ? piece.replaceAll("\n", "↵\n") : labelOf(step);
  return h("span", { "data-step": String(at), "data-silent": !piece, style, title }, text);
}
