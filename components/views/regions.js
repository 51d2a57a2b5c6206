// Where the models looked, laid over the user's own pictures or frames.
import { fixed, h } from "./dom.js";
import { mediaOf } from "./input.js";

/** Only pictures that have a region are drawn, and nothing if none has. */
export function regionMap(run, regions) {
  const heaviest = regions.reduce(
    (best, region) => (region.weight > best.weight ? region : best),
    regions[0],
  );
  const figures = mediaOf(run)
    .flatMap((media, picture) =>
      media.frames.map((frame, at) => {
        const own = regions.filter((region) => region.picture === picture && region.frame === at);
        return (
          own.length > 0 &&
          frame.thumbnail &&
          h("figure", [
            h(
              ".overlay",
              h("img", { src: frame.thumbnail, alt: media.name || "The input" }),
              own.map((region) => box(region, heaviest)),
            ),
            media.kind === "video" && h("figcaption.hint", `${fixed(frame.time, 1)} s`),
          ])
        );
      }),
    )
    .filter(Boolean);
  return (
    figures.length > 0 &&
    h(".map", [
      h("div", figures),
      h(
        "p.hint",
        "Yellow is where the models looked, most in the box. They look somewhere even if the thing is absent.",
      ),
    ])
  );
}

function box(region, heaviest) {
  const [left, top, right, bottom] = region.box;
  const inset = [top, 1 - right, 1 - bottom, left].map((share) => `${share * 100}%`).join(" ");
  const style = `inset: ${inset}; --weight: ${region.weight / (heaviest.weight || 1)}`;
  return h(".region", { style, "data-heaviest": region === heaviest });
}
