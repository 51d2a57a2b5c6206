"""The rows of the benchmark. Each times the baseline and DecodeLens once."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any, NamedTuple

from PIL import Image

from decodelens.bench import stock
from decodelens.bench.timing import Product, Timed
from decodelens.evaluation.study import NEW_TOKENS, SUFFIXES
from decodelens.methods.camd import CamdSettings

PROMPT = "Please describe this image in detail."
SECOND_PROMPT = "What is the main thing in this picture?"
METHODS = "greedy,ated,camd"
TYPING_SECONDS = 15
THINGS = ("a cup", "a dog", "a spoon", "a car")  # Each of eight pictures is asked about these.


@dataclass
class Setup:
    models: list[str]
    product: Product
    baseline: list[stock.Stock]
    tokens: int  # The default answer length. The other lengths scale with it.
    floors: Callable[[], dict[str, float]]
    # The baseline's times from `compare`, which `prefetched` reuses.
    stock_compare: list[Timed] | None = None


class Reading(NamedTuple):
    baseline: float
    product: float
    note: str = ""
    floor: float | None = None  # A decode row's memory-bound minimum, measured right after it.


class Summary(NamedTuple):
    baseline: float
    product: float
    ratio: float
    lowest: float  # The lowest ratio of any single repeat.
    highest: float
    above_floor: float | None


def summarise(readings: Sequence[Mapping[str, Any]]) -> Summary:
    """Returns the medians over a row's repeats."""
    baseline, product = (
        median(reading[side] for reading in readings) for side in ("baseline", "product")
    )
    ratios = [reading["baseline"] / reading["product"] for reading in readings]
    above = [reading["product"] / reading["floor"] for reading in readings if reading.get("floor")]
    spread = min(ratios), max(ratios)
    above_floor = median(above) if above else None
    return Summary(baseline, product, baseline / product, *spread, above_floor)


def ated_decode(setup: Setup) -> Reading:
    tokens, image = setup.tokens // 2, setup.product.media.frames[0]
    product = setup.product.run(PROMPT, "ated", setup.models, max_new_tokens=tokens)
    floor = setup.floors()["ated_decode"]
    return _per_token(stock.ated(setup.baseline, image, PROMPT, tokens), product, floor)


def greedy_decode(setup: Setup) -> Reading:
    tokens, image = setup.tokens // 2, setup.product.media.frames[0]
    product = setup.product.run(PROMPT, "greedy", setup.models[:1], max_new_tokens=tokens)
    floor = setup.floors()["greedy_decode"]
    return _per_token(setup.baseline[0].generate(image, PROMPT, tokens), product, floor)


def samples(setup: Setup) -> Reading:
    tokens, image = setup.tokens * 3 // 4, setup.product.media.frames[0]
    product = setup.product.run(PROMPT, "self_consistency", setup.models[:1], max_new_tokens=tokens)
    return _end_to_end([setup.baseline[0].generate(image, PROMPT, tokens, samples=16)], product)


def compare(setup: Setup) -> Reading:
    product = setup.product.run(PROMPT, METHODS, setup.models[:2], max_new_tokens=setup.tokens)
    image = setup.product.media.frames[0]
    setup.stock_compare = _stock_compare(setup, image, PROMPT, setup.tokens, product.rounds)
    return _end_to_end(setup.stock_compare, product)


def prefetched(setup: Setup) -> Reading:
    """Times Run to the last token, when the picture was uploaded a while earlier."""
    arguments, image = (PROMPT, METHODS, setup.models[:2]), setup.product.media.frames[0]
    product = setup.product.run(*arguments, max_new_tokens=setup.tokens, typing=TYPING_SECONDS)
    baseline = setup.stock_compare or _stock_compare(
        setup, image, PROMPT, setup.tokens, product.rounds
    )
    setup.stock_compare = None
    return _end_to_end(baseline, product)


def items(setup: Setup) -> Reading:
    """Times an evaluation. The baseline caches nothing, so one item in eight is extrapolated."""
    image, tokens = setup.product.media.frames[0], NEW_TOKENS["pope"]
    pictures = [image, *(image.transpose(transform) for transform in Image.Transpose)]
    questions = [
        (picture, f"Is there {thing} in the image?") for picture in pictures for thing in THINGS
    ]
    product, rounds = setup.product.evaluate(questions, METHODS, setup.models[:2])
    # Covers each question once, each with a different picture.
    timed = range(0, len(questions), len(pictures) + 1)
    seconds = 0.0
    for (picture, question), count in ((questions[index], rounds[index]) for index in timed):
        baseline = _stock_compare(setup, picture, f"{question} {SUFFIXES['pope']}", tokens, count)
        seconds += sum(timing.seconds for timing in baseline)
    note = f"stock's time is from {len(timed)} of the {len(questions)} items"
    return Reading(seconds * len(questions) / len(timed), product.seconds, note)


def _stock_compare(
    setup: Setup, image: Image.Image, prompt: str, tokens: int, rounds: int
) -> list[Timed]:
    """The baseline draws as many rounds as CAMD did, but neither scores nor clusters them."""
    members, arguments = setup.baseline[:2], (image, prompt, tokens)
    timings = [member.generate(*arguments) for member in members]
    timings.append(stock.ated(members, *arguments))
    timings += [members[0].generate(*arguments, CamdSettings().round_size) for _ in range(rounds)]
    return timings


def second_question(setup: Setup) -> Reading:
    """Times the first token of a second question. The baseline is DecodeLens's first question."""
    first = setup.product.run(PROMPT, "greedy", setup.models[:1], max_new_tokens=1)
    second = setup.product.run(
        SECOND_PROMPT, "greedy", setup.models[:1], cold=False, max_new_tokens=1
    )
    return Reading(first.first_token, second.first_token)


def _per_token(baseline: Timed, product: Timed, floor: float) -> Reading:
    note = "same tokens" if baseline.tokens == product.tokens else "other tokens"
    return Reading(baseline.per_token, product.per_token, note, floor)


def _end_to_end(baseline: list[Timed], product: Timed) -> Reading:
    note = f"{sum(timed.generated for timed in baseline)} and {product.generated} tokens"
    return Reading(sum(timed.seconds for timed in baseline), product.seconds, note)


ROWS: dict[str, Callable[[Setup], Reading]] = {
    row.__name__: row
    for row in (ated_decode, greedy_decode, samples, compare, prefetched, items, second_question)
}


def growth(setup: Setup) -> dict[str, float]:
    """Times ten times the default length. Tokens are forced, since a real answer would end."""
    short, long = setup.tokens, setup.tokens * 10
    text = setup.baseline[0].processor.tokenizer.encode(PROMPT, add_special_tokens=False)
    forced = (text * long)[:long]
    timed = setup.product.run(
        PROMPT, "greedy", setup.models[:1], max_new_tokens=long, forced=forced
    )
    early, late = Timed(stamps=timed.stamps[:short]), Timed(stamps=timed.stamps[-short:])
    return {
        "from_tokens": short,
        "to_tokens": long,
        "time_a_token": late.per_token / early.per_token,
        "streamed_bytes": sum(timed.sizes) / sum(timed.sizes[:short]),
    }
