// A whole run: the same view in the page and in an offline report. It never calls a model.
import { Card } from "./cards.js";
import { checkLegend, doubtSummary } from "./claims.js";
import { command, reproducible } from "./command.js";
import { Comparison } from "./compare.js";
import { conversation } from "./conversation.js";
import { button, copy, fill, h } from "./dom.js";
import { isConversation, mediaOf } from "./input.js";
import { RoundInspector } from "./rounds.js";
import { isPasted } from "./runs.js";
import { frames, videoNotes, whatModelsSaw } from "./seen.js";
import { againstPinned, summary } from "./summary.js";
import { TokenInspector } from "./tokens.js";

/** @import { Choice, Run } from "./records.js" */

// Charts share the visitor's cores with decoding when the page runs locally.
const LIVE_CHARTS_MS = 1500;

export class Viewer {
  /**
   * @param {object} actions What the page can do with a run. A report has none of them.
   * @param {(index: number, step: number, choice: Choice) => void} [actions.branch]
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
    const selected = (index, step) => {
      for (const [i, card] of this.cards.entries()) card.select(i === index ? step : null);
    };
    this.tokens = new TokenInspector({ selected, branch: actions.branch });
    this.rounds = new RoundInspector();
    this.comparison = new Comparison((index, step) => this.inspect(this.tokens, index, step));
    /** @type {TokenInspector | RoundInspector} */
    this.active = this.tokens;
    this.head = h(".head");
    this.sentence = h("p.summary", { "aria-live": "polite" });
    this.grid = h(".cards");
    this.pinnedCards = h(".pinned");
    this.seen = h("div");
    this.command = h("pre");
    this.legend = h(".check-legend");
    this.advice = h("p.hint");
    this.saw = h("details.section", h("summary", "What the models saw"), this.seen);
    this.element = h(".run", { hidden: true }, [
      this.head,
      this.grid,
      this.legend,
      actions.marked && this.advice,
      this.pinnedCards,
      this.tokens.element,
      this.rounds.element,
      this.comparison.element,
      this.saw,
      h(
        "details.section.command",
        h("summary", "The command that reproduces this run"),
        this.command,
        button("Copy", () => copy(this.command)),
      ),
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
    const { followUp } = this.actions;
    this.element.hidden = false;
    this.stale.clear();
    this.cards = run.results.map(
      (result, index) =>
        new Card(run, result, {
          step: (at, scroll) => this.inspect(this.tokens, index, at, scroll),
          rounds: () => this.inspect(this.rounds, index, Infinity),
          marked: this.actions.marked,
          followUp: followUp && (() => followUp(index)),
        }),
    );
    // A what-if stands right after the answer that it branches from.
    const withBranches = (parent) =>
      [...run.results.keys()]
        .filter((index) => (run.results[index].branch?.parent ?? null) === parent)
        .flatMap((index) => [this.cards[index].element, ...withBranches(index)]);
    fill(this.grid, withBranches(null)).dataset.count = String(this.cards.length);
    const decoded = !run.results.some(isPasted);
    this.advice.textContent = `${decoded ? "Click a token to inspect it. " : ""}Select words to mark them as hallucinated or correct.`;
    const facts = [
      ...mediaOf(run).map((media) => media.name),
      run.preset && `${run.preset} preset`,
      decoded && `seed ${run.seed}`,
    ];
    const several = isConversation(run);
    fill(
      this.head,
      !several && frames(run.media),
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
      ],
    );
    this.tokens.show(run);
    this.rounds.show(run);
    this.comparison.show(run, pinned);
    this.drawRest();
  }

  /** Notes an event that has been folded into the run. `flush` draws. */
  changed(event) {
    const card = this.cards[event.index];
    if (!card) return;
    if (event.type === "progress") card.note = event.note;
    if (["finished", "checked", "grounded"].includes(event.type)) this.charted = 0;
    this.stale.add(card);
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
    fill(this.legend, checkLegend(run));
    const line = command(run);
    if (this.command.textContent !== line) this.command.textContent = line; // Keeps a selection.
    this.command.parentElement.hidden = !reproducible(run);
    this.saw.hidden = !run.seen.length;
    fill(this.seen, whatModelsSaw(run));
  }

  inspect(inspector, index, at, scroll = true) {
    this.active = inspector;
    inspector.select(index, at);
    const { top } = inspector.element.getBoundingClientRect();
    if (scroll && (top < 0 || top > innerHeight - 160))
      inspector.element.scrollIntoView({ block: "start" });
  }

  key(event) {
    const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const taken = event.target.closest?.("input, textarea, select, [role=tab]");
    const held = event.altKey || event.ctrlKey || event.metaKey || event.shiftKey;
    const inspector = [this.active, this.tokens, this.rounds].find(
      (each) => each.element.offsetParent,
    );
    if (!by || taken || held || !inspector) return;
    event.preventDefault();
    inspector.move(by);
  }
}
