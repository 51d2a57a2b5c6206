"""The viewer in an offline report, which needs no server, and ways to read its charts."""

import re
from xml.etree import ElementTree

from assets import ROOT
from components import documents

AXE = ROOT.parent / "node_modules" / "axe-core" / "axe.min.js"
SHOWS_SCHEME = """scheme => Boolean(document.querySelector(".dark")) === (scheme === "dark")
  && !document.getAnimations().some((animation) => animation instanceof CSSTransition)"""
# Without `resultTypes`, axe also builds a selector for every element that passes.
FIND_VIOLATIONS = """async (options) =>
  (await axe.run({ ...options, resultTypes: ["violations"] })).violations"""


def open_report(visit, folder, run, fragment="", **options):
    (folder / "report.html").write_text(documents.report(run), "utf-8")
    return visit((folder / "report.html").as_uri() + fragment, offline=True, **options)


def svg_text(path):
    return " ".join("".join(e.itertext()) for e in ElementTree.parse(path).iterfind(".//{*}text"))


def chart(place, name):
    return place.locator(f"[data-chart~={name}]")


def bars(place, name):
    """Returns each bar's name, and its length as a fraction of its track."""
    return chart(place, name).evaluate(
        """chart => [...chart.querySelectorAll("[data-bar]")].map((bar) => {
          const [track, filled] = [...bar.querySelectorAll("rect")].map((r) => r.getBBox().width);
          return [bar.querySelector("text").textContent, filled / track];
        })"""
    )


def drawn_weights(place, model):
    """Returns the height of one model's band at each token, as a fraction of the chart's."""
    weights = chart(place, "weights")
    full = float(weights.locator("rect").first.get_attribute("height"))
    outline = weights.locator(f"[data-model='{model}']").get_attribute("d")
    return [float(height) / full for height in re.findall(r"v([^h]+)h", outline)]


def click_token(place, name, token_index):
    """Clicks a token's column in the weights or entropy chart."""
    outline = chart(place, "weights").locator("[data-model='0']").get_attribute("d")
    left = float(re.findall(r"M(\S+) ", outline)[token_index])
    chart(place, name).locator(".dl-canvas").click(position={"x": left + 2, "y": 20})


def places(cards):
    return [card.bounding_box() for card in cards.all()]


def serious_problems(page):
    """Returns axe's serious violations, followed by those of contrast in the dark theme."""
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE.read_text(encoding="utf-8"))
    violations = []
    for scheme, options in (("light", {}), ("dark", {"runOnly": "color-contrast"})):
        page.emulate_media(color_scheme=scheme)
        page.wait_for_function(SHOWS_SCHEME, arg=scheme)
        violations += page.evaluate(FIND_VIOLATIONS, options)
    page.emulate_media(color_scheme="light")
    return [
        (violation["id"], node["target"], node["failureSummary"])
        for violation in violations
        if violation["impact"] in ("serious", "critical")
        for node in violation["nodes"]
    ]
