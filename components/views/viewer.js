// A whole run: the same view in the page and in an offline report. It never calls a model.
import { Card } from "./cards.js";
import { checkLegend, doubtSummary } from "./claims.js";
import { CommandSection } from "./command.js";
import { Comparison } from "./compare.js";
import { conversation } from "./conversation.js";
import { fill, h, link } from "./dom.js";
import { isConversation, mediaOf } from "./input.js";
import { markLegend } from "./marks.js";
import { againstPinned } from "./pinned.js";
import { RoundInspector } from "./rounds.js";
import { isPasted, titleOf } from "./runs.js";
import { frames, videoNotes, whatModelsSaw } from "./seen.js";
import { summary } from "./summary.js";
import { TokenInspector } from "./tokens.js";
import { remove, restore } from "./whatifs.js";

/** @import { Choice, Result, Run } from "./records.js" */
/** @typedef {{ title: string, removed: import("./whatifs.js").Parents }} Removal */

// Charts share the visitor's cores with decoding when the page runs locally.
const LIVE_CHARTS_MS = 1500;

export class Viewer {
  /** @type {Run} */
  run;
  /** @type {Run | null} */
  pinned = null;
  /** @type {WeakMap<Result[], Removal[]>} By a run's results, which another tab may replace. */
  removals = new WeakMap();
  branching = 0;

  /**
   * @param {object} actions What the page can do with a run. A report has none of them.
   * @param {(index: number, step: number, choice: Choice) => unknown} [actions.branch]
   * @param {() => void} [actions.marked] Called when the user has changed the run.
   * @param {(index: number) => void} [actions.followUp] Continues from a finished answer.
   */
  constructor(actions = {}) {
    this.actions = actions;
    /** @type {Card[]} */
    this.cards = [];
    /** @type {Set<Card>} */
    this.stale = new Set();
    this.charted = 0;
    /** @type {Run | null} The run whose events are still arriving. */
    this.running = null;
    /** @type {(index: number, step: number) => void} */
    const selected = (index, step) => {
      for (const [i, card] of this.cards.entries()) card.select(i === index ? step : null);
    };
    this.tokens = new TokenInspector({
      selected,
      branch: actions.branch && this.branch.bind(this),
    });
    this.rounds = new RoundInspector();
    this.comparison = new Comparison((index, step) => this.inspect(this.tokens, index, step));
    /** @type {TokenInspector | RoundInspector | Card} What the arrow keys move through. */
    this.active = this.tokens;
    this.head = h(".head");
    this.sentence = h("p.summary", { "aria-live": "polite" });
    this.grid = h(".cards");
    this.pinnedCards = h(".pinned");
    this.seen = h("div");
    this.command = new CommandSection();
    this.legend = h(".check-legend");
    this.advice = h("p.hint");
    this.removal = h("p.removal", { role: "status" });
    this.saw = h("details.section", h("summary", "What the models saw"), this.seen);
    this.element = h(".run", { hidden: true }, [
      this.head,
      this.grid,
      this.removal,
      this.legend,
      actions.marked && this.advice,
      this.pinnedCards,
      this.tokens.element,
      this.rounds.element,
      this.comparison.element,
      this.saw,
      this.command.element,
    ]);
    for (const inspector of [this.tokens, this.rounds]) {
      for (const type of ["pointerdown", "focusin"]) {
        inspector.element.addEventListener(type, () => (this.active = inspector), true);
      }
    }
    document.addEventListener("keydown", (event) => this.key(event));
    document.addEventListener("selectionchange", () => {
      for (const card of this.cards) card.offerMarks();
    });
  }

  /**
   * @param {Run} run
   * @param {Run | null} pinned
   */
  show(run, pinned = null) {
    this.run = run;
    this.pinned = pinned;
    this.element.hidden = false;
    this.stale.clear();
    this.cards = run.results.map((_, index) => this.card(index));
    // A what-if stands right after the answer that it branches from.
    /** @type {(parent: number | null) => HTMLElement[]} */
    const withBranches = (parent) =>
      [...run.results.keys()]
        .filter((index) => (run.results[index].branch?.parent ?? null) === parent)
        .flatMap((index) => [this.cards[index].element, ...withBranches(index)]);
    fill(this.grid, withBranches(null)).dataset.count = String(this.cards.length);
    const decoded = !run.results.some(isPasted);
    this.advice.textContent = `${decoded ? "Click a word to inspect it. " : ""}Select words to mark them as hallucinated or correct.`;
    const facts = [
      ...mediaOf(run).map((media) => media.name),
      run.preset && `${run.preset} preset`,
      decoded && `seed ${run.seed}`,
    ];
    const several = isConversation(run);
    fill(
      this.head,
      !several && run.media && frames(run.media),
      h("div", [
        several ? conversation(run) : h("h2.prompt", { dir: "auto" }, run.prompt),
        this.sentence,
        h("p.hint", facts.filter(Boolean).join(" · ")),
        videoNotes(run, "sheet"),
      ]),
    );
    fill(
      this.pinnedCards,
      pinned && [
        h("h3", "Pinned: ", h("bdi", pinned.prompt)),
        h(
          ".cards",
          { "data-count": pinned.results.length },
          pinned.results.map((r) => new Card(pinned, r).element),
        ),
        checkLegend(pinned),
        markLegend(pinned),
      ],
    );
    this.tokens.show(run);
    this.rounds.show(run);
    this.comparison.show(run, pinned);
    this.drawRemoval();
    this.drawRest();
  }

  /** @param {number} index */
  card(index) {
    const { run } = this;
    const { marked, followUp } = this.actions;
    const result = run.results[index];
    return new Card(run, result, {
      token: (at) => {
        if (at in result.steps) this.inspect(this.tokens, index, at, false);
        else this.active = this.cards[index];
      },
      step: (at) => this.inspect(this.tokens, index, at),
      rounds: () => this.inspect(this.rounds, index, Infinity),
      marked:
        marked &&
        (() => {
          this.drawLegend();
          marked();
        }),
      followUp: followUp && (() => followUp(index)),
      remove: marked && result.branch ? () => this.remove(index) : undefined,
    });
  }

  /** @type {(index: number, step: number, choice: Choice) => Promise<void>} */
  async branch(index, step, choice) {
    this.branching++;
    try {
      await this.actions.branch?.(index, step, choice);
    } finally {
      this.branching--;
    }
  }

  /** @param {number} index */
  remove(index) {
    const title = titleOf(this.run, this.run.results[index]);
    this.rearrange((removals) => removals.push({ title, removed: remove(this.run, index) }));
    this.removal.querySelector("button")?.focus();
  }

  undo() {
    this.rearrange((removals) => {
      for (const { removed } of removals.splice(-1)) restore(this.run, removed);
    });
  }

  /** @param {(removals: Removal[]) => void} change */
  rearrange(change) {
    // Events name a result by its place in the run.
    if (this.branching || this.running === this.run) {
      this.drawRemoval("Wait for the what-if in progress, or press Stop, and then try again.");
      return;
    }
    const removals = this.removals.get(this.run.results) ?? [];
    this.removals.set(this.run.results, removals);
    change(removals);
    this.show(this.run, this.pinned);
    this.actions.marked?.();
  }

  drawRemoval(refusal = "") {
    const last = this.removals.get(this.run.results)?.at(-1);
    const more = last && last.removed.size > 1 ? ", and what branched from it" : "";
    fill(this.removal, [
      last && [h("span", `Removed “${last.title}”${more}.`), link("Undo", () => this.undo())],
      refusal && h("span", refusal),
    ]);
  }

  drawLegend() {
    fill(this.legend, checkLegend(this.run), markLegend(this.run));
  }

  /** Notes an event that has been folded into the run. `flush` draws.
   * @param {{ type: string, index?: number, note?: string }} event */
  changed(event) {
    const card = this.cards[event.index ?? -1];
    if (!card) return;
    if (event.type === "progress") card.note = event.note ?? "";
    if (["finished", "checked", "grounded"].includes(event.type)) this.charted = 0;
    // One answer's note decides whether the others repeat theirs.
    for (const each of event.type === "checked" ? this.cards : [card]) this.stale.add(each);
  }

  flush() {
    for (const card of this.stale) card.render();
    this.stale.clear();
    if (this.charted && performance.now() - this.charted < LIVE_CHARTS_MS) return;
    this.charted = performance.now();
    for (const view of [this.tokens, this.rounds, this.comparison]) view.refresh();
    this.drawRest();
  }

  drawRest() {
    const { run, pinned } = this;
    const ended = run.results.every((result) => result.finish || result.branch);
    const sentences = ended
      ? [
          summary(run),
          doubtSummary(run, this.running === run),
          pinned && againstPinned(run, pinned),
        ]
      : [];
    this.sentence.textContent = sentences.filter(Boolean).join(" ");
    this.drawLegend();
    this.command.show(run);
    this.saw.hidden = !run.seen.length;
    fill(this.seen, whatModelsSaw(run));
  }

  /** @type {(inspector: TokenInspector | RoundInspector, index: number, at: number, scroll?: boolean) => void} */
  inspect(inspector, index, at, scroll = true) {
    this.active = inspector;
    inspector.select(index, at);
    const { top } = inspector.element.getBoundingClientRect();
    if (scroll && (top < 0 || top > innerHeight - 160))
      inspector.element.scrollIntoView({ block: "start" });
  }

  /** @param {KeyboardEvent} event */
  key(event) {
    const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const taken =
      event.target instanceof Element &&
      event.target.closest("input, textarea, select, [role=tab]");
    const held = event.altKey || event.ctrlKey || event.metaKey || event.shiftKey;
    const inspector = [this.active, this.tokens, this.rounds].find(
      (each) => (each instanceof Card ? each.details : each.element).offsetParent,
    );
    if (!by || taken || held || !inspector) return;
    event.preventDefault();
    inspector.move(by);
  }
}
