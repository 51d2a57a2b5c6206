// The grid's search, filter and sort controls. They are saved for each set of results, and
// survive a reload.
import { fill, h } from "./dom.js";
import { tab } from "./storage.js";

const TYPING_MS = 150;
const FILTERS = {
  all: "All items",
  starred: "Starred",
  disagree: "The methods disagree",
  doubted: "A claim is doubted",
  unclear: "An answer is unclear",
  marked: "Marked by hand",
  wrong: "Every method is wrong",
  right: "Every method is right",
  failed: "Failed",
};

export class GridQuery {
  query = { search: "", filter: "all", sort: "file", method: 0, baseline: 0, page: 0 };
  source = "";
  verb = h("span.hint");

  /** @param {() => void} onchange */
  constructor(onchange) {
    const choose = (changes) => {
      this.set({ ...changes, page: 0 });
      onchange();
    };
    const select = (label, name, read = (value) => value) => {
      const element = h("select.picker", { "aria-label": label });
      element.onchange = () => choose({ [name]: read(element.value) });
      return element;
    };
    let timer;
    this.search = h("input", {
      type: "search",
      placeholder: "Search",
      "aria-label": "Search",
      maxlength: 1000,
    });
    this.search.oninput = () => {
      clearTimeout(timer);
      timer = setTimeout(() => choose({ search: this.search.value }), TYPING_MS);
    };
    this.filter = select("Items", "filter");
    this.sort = select("Sort", "sort");
    this.method = select("Method", "method", Number);
    this.baseline = select("Baseline", "baseline", Number);
    this.pair = h("span.grid-pair", this.method, this.verb, this.baseline);
    this.element = h(".grid-query", this.search, this.filter, this.sort, this.pair);
  }

  get comparesTwo() {
    return ["wins", "losses"].includes(this.query.sort);
  }

  set(changes) {
    this.query = { ...this.query, ...changes };
    tab.set(`grid ${this.source}`, this.query);
  }

  /** A running batch keeps the file's order at first, so that rows do not move while it is read. */
  reset({ source, running }, columns) {
    const method = Math.max(
      columns.findIndex((column) => column.method !== "greedy"),
      Math.min(1, columns.length - 1),
    );
    const sort = running ? "file" : "differences";
    this.source = source;
    this.set({
      ...{ search: "", filter: "all", sort, method, baseline: 0, page: 0 },
      ...tab.get(`grid ${source}`),
    });
    this.search.value = this.query.search;
  }

  /** @type {(overview: any, names: string[], starred: number) => void} */
  draw({ counts, checked, kind }, names, starred) {
    const { filter, sort, method, baseline } = this.query;
    const totals = { ...counts, starred };
    const filters = Object.entries(FILTERS)
      .filter(([name]) => totals[name] || [filter, "all", "starred"].includes(name))
      .map(([name, label]) => [name, `${label} (${(totals[name] ?? 0).toLocaleString("en")})`]);
    const cannotRank = kind === "unlabelled" && !checked;
    const needs = cannotRank ? " (needs references or the check)" : "";
    const columns = names.map((name, index) => [index, name]);
    setOptions(this.filter, filter, filters);
    setOptions(this.sort, sort, [
      ["file", "In the file's order"],
      ["differences", "Most different first"],
      ["doubts", `Most doubts first${checked ? "" : " (needs the check)"}`, !checked],
      ["wins", `Where a method wins${needs}`, cannotRank],
      ["losses", `Where a method loses${needs}`, cannotRank],
    ]);
    setOptions(this.method, method, columns);
    setOptions(this.baseline, baseline, columns);
    this.pair.hidden = !this.comparesTwo;
    this.verb.textContent = sort === "wins" ? "beats" : "loses to";
  }
}

/**
 * Changes a menu in place where it can, so that live counts do not close it under the pointer.
 * @param {HTMLSelectElement} select
 * @param {unknown} chosen
 * @param {any[][]} choices Each has a value, a label, and whether it is disabled.
 */
export function setOptions(select, chosen, choices) {
  const values = choices.map(([value]) => String(value));
  if (JSON.stringify(values) !== JSON.stringify([...select.options].map(({ value }) => value))) {
    fill(
      select,
      values.map((value) => h("option", { value })),
    );
  }
  for (const [index, [, label, disabled = false]] of choices.entries()) {
    const option = select.options[index];
    if (option.textContent !== label) option.textContent = label;
    option.disabled = disabled;
  }
  if (select.value !== String(chosen)) select.value = String(chosen);
}
