"""Reads a figure back from its SVG."""

from typing import NamedTuple
from xml.etree import ElementTree

import decodelens


class Line(NamedTuple):
    text: str
    x: float
    y: float


class Drawn:
    """Draws a figure into a folder, and reads it and its caption."""

    def __init__(self, folder, source, **options):
        figure, caption = decodelens.report(source, folder / "figure.svg", **options)
        self.svg = ElementTree.parse(figure).getroot()
        self.lines = [
            Line("".join(e.itertext()).replace("\xa0", " "), float(e.get("x")), float(e.get("y")))
            for e in self.svg.iterfind(".//{*}text")
        ]
        self.line_of = {line.text: line for line in self.lines}
        self.text = " ".join(line.text for line in self.lines)
        images = self.svg.findall(".//{*}image")
        self.images = sorted(images, key=lambda image: float(image.get("x")))
        self.latex = caption.read_text("utf-8")
        self.caption = " ".join(self.latex.partition(r"\caption")[2].split())
        self.caption = self.caption.replace(r"\hspace{0pt}", "")

    def boxes(self, fill):
        """Returns the left, top, right and bottom of each shape of this colour."""
        found = []
        for path in self.svg.iterfind(".//{*}path"):
            if f"fill: {fill}" in path.get("style", ""):
                xs, ys = (list(map(float, path.get("d").split()[offset::3])) for offset in (1, 2))
                found.append((min(xs), min(ys), max(xs), max(ys)))
        return found

    def words_on(self, fill):
        """Returns the words that start on a shape of this colour."""
        boxes = self.boxes(fill)
        return [
            word.text
            for line in self.svg.iterfind(".//{*}text")
            for word in line
            if word.text.strip()
            and any(
                left < float(word.get("x")) < right - 1 and top < float(line.get("y")) < bottom
                for left, top, right, bottom in boxes
            )
        ]
