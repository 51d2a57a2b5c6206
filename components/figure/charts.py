"""Draws the chart under an answer: an ensemble's weights, or a sampler's posteriors."""

from collections.abc import Mapping, Sequence
from itertools import accumulate

from decodelens.answers.reasoning import strip_reasoning
from decodelens.records.run import Result

from .sheet import Cell, has_posteriors, has_weights
from .typesetting import INK, LINE, MUTED, RULE, WRONG, Box, Canvas, measure, shortened

LEAST_WIDTH = 80
# Okabe and Ito's palette, as on the page, and a darker shade of each colour for its label.
COLOURS = ["#2b8cce", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9"]
LABEL_COLOURS = ["#1769a3", "#8f6200", "#00735a", "#9c4778", "#a84a00", "#21769f"]
LEADING_BAR, OTHER_BAR = "#b9b2f2", "#dde1e8"
MOST_BARS, MOST_TOKEN_LINES = 3, 3


def draw_chart(canvas: Canvas, cell: Cell, letters: Mapping[str, str], box: Box) -> float:
    """Returns where the chart ends. An answer that has no chart takes no room."""
    box = Box(box.x, box.y + 3, min(box.width, 220))
    if has_weights(cell.result):
        return _weights(canvas, cell.result, letters, box)
    if has_posteriors(cell.result):
        return _posteriors(canvas, cell.result, box)
    return box.y - 3


def _weights(canvas: Canvas, result: Result, letters: Mapping[str, str], box: Box) -> float:
    """Each token has a stacked bar. Its text is printed below it if the answer is short."""
    y = canvas.text("Weight per token", box, MUTED) + 1
    names = [letters[model] for model in result.models]
    slots = [list(letters).index(model) % len(COLOURS) for model in result.models]
    plot = Box(box.x, y, box.width - max(measure(name, True) for name in names) - 2)
    height = max(18, 8 * len(names))

    def bar(weights: Sequence[float], place: Box) -> None:
        shares = [min(max(weight, 0), 1) for weight in weights]
        for share, end, slot in zip(shares, accumulate(shares), slots, strict=False):
            if share > 0.001:
                canvas.rectangle(
                    place.at(place.y + (end - share) * height), share * height, COLOURS[slot]
                )

    steps = result.steps
    texts = result.pieces if len(result.pieces) == len(steps) else [s.label for s in steps]
    texts = [text.strip() or ("␣" if text else "end") for text in texts]
    places = _token_places(texts, plot, height + LINE + 2)
    right = max((place.x + place.width for place in places), default=plot.x + plot.width)
    for index, (name, slot) in enumerate(zip(names, slots, strict=True)):
        middle = y + (index + 0.5) * height / len(names)
        canvas.label(name, right + 2, middle - LINE / 2, LABEL_COLOURS[slot], bold=True)
    if places:
        for step, text, place in zip(steps, texts, places, strict=True):
            bar(step.weights, place)
            canvas.label(text, place.x + (place.width - measure(text)) / 2, place.y + height)
        return places[-1].y + height + LINE
    # A bar is at least one point wide, so in a long answer it shows the mean of several tokens.
    count = min(len(steps), int(plot.width))
    for index in range(count):
        bar_steps = steps[index * len(steps) // count : (index + 1) * len(steps) // count]
        means = [
            sum(w) / len(bar_steps) for w in zip(*(s.weights for s in bar_steps), strict=False)
        ]
        bar(means, Box(plot.x + index * plot.width / count, y, plot.width / count + 0.05))
    last = str(len(steps))
    canvas.label("token 1", plot.x, y + height, MUTED)
    canvas.label(last, plot.x + plot.width - measure(last), y + height, MUTED)
    return y + height + LINE


def _token_places(texts: Sequence[str], box: Box, line_height: float) -> list[Box]:
    """Lays the tokens out in lines, like text. The list is empty if they need too many lines."""
    places, x, line = [], box.x, 0
    for text in texts:
        width = max(measure(text), 5) + 1
        if x + width > box.x + box.width:
            x, line = box.x, line + 1
        if line == MOST_TOKEN_LINES or width > box.width:
            return []
        places.append(Box(x, box.y + line * line_height, width))
        x += width + 1.5
    return places


def _posteriors(canvas: Canvas, result: Result, box: Box) -> float:
    """Each cluster of the last round has a bar, which holds the text of its best sample."""
    samples = [sample for round_ in result.rounds for sample in round_.candidates]
    last = result.rounds[-1]
    clusters = sorted(last.clusters, key=lambda c: (last.chosen not in c.members, -c.posterior))
    largest, others = clusters[:MOST_BARS], clusters[MOST_BARS:]
    best_samples = [
        last.chosen
        if last.chosen is not None and last.chosen in cluster.members
        else max(cluster.members, key=lambda member: samples[member].score)
        for cluster in largest
    ]
    track_width = box.width - measure("100%") - 2
    names = _bar_names(
        [strip_reasoning(samples[index].text) for index in best_samples], track_width - 3
    )
    bars = [(name, cluster.posterior) for name, cluster in zip(names, largest, strict=True)]
    if others:
        bars.append((f"{len(others)} more", sum(cluster.posterior for cluster in others)))

    top = y = canvas.text("Posterior", box, MUTED) + 1
    for index, (name, posterior) in enumerate(bars):
        share = min(max(posterior, 0), 1)
        canvas.rectangle(Box(box.x, y, track_width), LINE, "white", edgecolor=RULE, linewidth=0.3)
        canvas.rectangle(
            Box(box.x, y, share * track_width), LINE, OTHER_BAR if index else LEADING_BAR
        )
        canvas.label(name, box.x + 1.5, y, INK)
        value = f"{share:.0%}"
        canvas.label(value, box.x + box.width - measure(value), y)
        y += LINE + 1.5
    rules = result.rules
    if rules and rules.stop == "posterior" and rules.delta is not None and 0 < rules.delta < 1:
        x, label = box.x + (1 - rules.delta) * track_width, f"stops at {100 * (1 - rules.delta):g}%"
        canvas.line([x, x], [top - 1, y], WRONG, dashes=(3, 2))
        canvas.label(label, max(box.x, x - measure(label)), y, WRONG)
        y += LINE
    return y


def _bar_names(texts: Sequence[str], width: float) -> list[str]:
    """Shortens the texts to fit. A long one drops the first words that it shares with another."""
    words = [text.split() for text in texts]
    names = []
    for index, text in enumerate(texts):
        shared = [
            _shared_start(words[index], other) for other in words[:index] + words[index + 1 :]
        ]
        skipped = min(max(shared, default=0), len(words[index]) - 1)
        if skipped > 0 and measure(text[:200]) > width:
            text = "…" + " ".join(words[index][skipped:])
        names.append(shortened(text or "(no answer)", width))
    return names


def _shared_start(first: Sequence[str], second: Sequence[str]) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(first), len(second)))
