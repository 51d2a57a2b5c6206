// The Benchmarks tab's items: what was asked, what is right, and what each method said.
import { button, fill, h, picker } from "./dom.js";
import { inventedObjects, judgement, references, wordings } from "./itemwords.js";
import { Notice } from "./notice.js";
import { frames } from "./seen.js";
import { ask } from "./server.js";
import { session } from "./session.js";
import { Viewer } from "./viewer.js";

const FILTERS = {
  disagree: "The methods disagree",
  wrong: "Every method is wrong",
  right: "Every method is right",
  failed: "Failed",
  all: "All items",
};

export class ItemList {
  constructor() {
    this.notice = new Notice();
    this.list = h(".items");
    this.more = button(
      "Show more items",
      this.notice.guard(() => this.load()),
      { hidden: true },
    );
    this.element = h("section.section");
    /** @type {Viewer | null} One for all items, since each listens to the whole page. */
    this.viewer = null;
  }

  /** `board` is the server's overview of `source`. */
  show(source, board) {
    this.source = source;
    this.board = board;
    const choices = Object.entries(FILTERS)
      .filter(([name]) => board.items[name] || name === "all")
      .map(([name, label]) => [name, `${label} (${board.items[name].toLocaleString("en")})`]);
    const choose = this.notice.guard((which) => {
      this.query = { source, which, start: 0 };
      fill(this.list);
      return this.load();
    });
    fill(
      this.element,
      h("header", h("h2", "Items"), picker("Items", choices, choices[0][0], choose)),
      board.no_pictures && h("p.hint", board.no_pictures),
      this.list,
      this.notice.element,
      this.more,
    );
    return choose(choices[0][0]);
  }

  async load() {
    const { query } = this;
    const { start } = query;
    this.more.hidden = true;
    try {
      const items = await ask("items", {}, query);
      if (query !== this.query || start !== query.start) return;
      this.list.append(...items.map((item) => this.row(item)));
      query.start += items.length;
    } finally {
      if (query === this.query) this.more.hidden = query.start >= this.board.items[query.which];
    }
  }

  row(item) {
    const captions = this.board.kind === "chair";
    const facts = [item.media, item.subtask, `item ${item.id}`].filter(Boolean).join(" · ");
    const head = [
      item.pictures
        .map(frames)
        .filter(Boolean)
        .map((each) => h(".item-picture", each)),
      h(".item-text", [
        h("b", { dir: "auto" }, item.question),
        item.truth.length > 0 &&
          h("p", captions ? "In the picture: " : "Reference: ", h("bdi", references(item.truth))),
        item.error && h("p.problem", item.error),
        item.groups.map((group) => groupLine(group, captions)),
        h("p.hint", facts),
      ]),
    ];
    if (item.error) return h(".item", h(".item-head", head));
    const [body, notice] = [h(".item-body"), new Notice()];
    const summary = h("summary.item-head", head);
    const row = h("details.item", { name: "benchmark-item" }, summary, notice.element, body);
    row.ontoggle = notice.guard(async () => {
      if (!row.open) return fill(body);
      fill(body, (captions || !item.traced) && answers(item));
      // Closing the item above has moved this one.
      if (summary.getBoundingClientRect().top < 0) summary.scrollIntoView();
      if (!item.traced) return;
      const run = await ask("item", {}, { source: this.source, id: item.id });
      if (!row.open) return;
      this.viewer ??= new Viewer();
      body.append(
        button("Open in Compare", () => openInCompare(run)),
        this.viewer.element,
      );
      this.viewer.show(run);
      if (body.getBoundingClientRect().top > innerHeight - 200) summary.scrollIntoView();
    });
    return row;
  }
}

function groupLine({ verdict, credit, answers }, captions) {
  const [mark, kind] = judgement(credit);
  const misread = answers.filter((answer) => answer.official);
  return h("p.item-group", [
    mark && h("span.badge", { "data-mark": kind }, mark),
    h("bdi", captions ? verdict : wordings(answers)),
    h("span.hint", answers.map((answer) => answer.method).join(", ")),
    misread.length > 0 &&
      h("span.hint", `POPE's own script reads ${wordings(misread)} as ${misread[0].official}.`),
  ]);
}

function answers({ groups }) {
  const rows = groups.flatMap(({ verdict, answers }) =>
    answers.map(({ method, text }) => [
      h("dt", method),
      h(
        "dd",
        { dir: "auto" },
        inventedObjects(text, verdict).map((part, at) => (at % 2 ? h("mark", part) : part)),
      ),
    ]),
  );
  return h("dl.terms-list", rows);
}

function openInCompare(run) {
  session.show({ run, origin: "benchmark" });
  /** @type {HTMLElement} */ (document.querySelector("[role=tab]")).click();
  // On a phone the answers stand below the whole form. They have a place once the tab is shown.
  const seen = new ResizeObserver(() => {
    if (!session.viewer.element.offsetParent) return;
    seen.disconnect();
    session.viewer.element.parentElement.scrollIntoView();
  });
  seen.observe(session.viewer.element);
}
