// The entry point of an offline report.
import { fill, h } from "./dom.js";
import { Viewer } from "./viewer.js";

const run = JSON.parse(document.getElementById("run").textContent);
const dark = matchMedia("(prefers-color-scheme: dark)");
const follow = () => document.body.classList.toggle("dark", dark.matches);
dark.addEventListener("change", follow);
follow();

const viewer = new Viewer();
const made = [run.created, ...Object.entries(run.versions).map((pair) => pair.join(" "))];
fill(
  document.getElementById("report"),
  h("h1", "DecodeLens report"),
  viewer.element,
  h("p.hint", made.join(" · ")),
);
viewer.show(run);
