// Progress and Stop at the foot of the screen, whenever the form's own are out of sight.
import { button, h } from "./dom.js";
import { live } from "./live.js";

export function mountJobBar() {
  const stop = button("Stop", () => live.stop(), { "aria-label": "Stop the run" });
  // Screen readers have the progress from the job's own notice.
  live.echo.element.ariaHidden = "true";
  const bar = h(".job-bar", live.echo.element, stop);
  bar.classList.add("dl");
  document.body.append(bar);
  const observer = new IntersectionObserver(
    (seen) => bar.toggleAttribute("data-needed", seen.at(-1).intersectionRatio < 0.9),
    { threshold: 0.9, rootMargin: "0px 0px -40px" },
  );
  observer.observe(document.getElementById("dl-stop"));
}
