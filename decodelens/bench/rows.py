"""The rows of the benchmark. Each times the baseline and the product once."""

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
THINGS = ("a cup", "a dog", "a spoon", "a car")  # Asked about in each of eight pictures.


@dataclass
class Setup:
    models: list[str]
    product: Product
    baseline: list[stock.Stock]
    tokens: int  # Of a default answer. The other lengths scale with it.
    floors: Callable[[], dict[str, float]]
    stock_compare: list[Timed] | None = None  # From `compare`, for the `prefetched` that follows.


class Reading(NamedTuple):
    baseline: float
    product: float
    note: str = ""
    floor: float | None = None  # Of a decode row, measured right after it.


class Summary(NamedTuple):
    baseline: float
    product: float
    ratio: float
    lowest: float  # Of the repeats' own ratios.
    highest: float
    above_floor: float | None


def summarise(readings: Sequence[Mapping[str, Any]]) -> Summary:
    """Medians over a row's repeats."""
    theirs, ours = (median(each[side] for each in readings) for side in ("baseline", "product"))
    ratios = [each["baseline"] / each["product"] for each in readings]
    above = [each["product"] / each["floor"] for each in readings if each.get("floor")]
    spread = min(ratios), max(ratios)
    return Summary(theirs, ours, theirs / ours, *spread, median(above) if above else None)


def ated_decode(setup: Setup) -> Reading:
    tokens, image = setup.tokens // 2, setup.product.media.frames[0]
    ours = setup.product.run(PROMPT, "ated", setup.models, max_new_tokens=tokens)
    floor = setup.floors()["ated_decode"]
    return _per_token(stock.ated(setup.baseline, image, PROMPT, tokens), ours, floor)


def greedy_decode(setup: Setup) -> Reading:
    tokens, image = setup.tokens // 2, setup.product.media.frames[0]
    ours = setup.product.run(PROMPT, "greedy", setup.models[:1], max_new_tokens=tokens)
    floor = setup.floors()["greedy_decode"]
    return _per_token(setup.baseline[0].generate(image, PROMPT, tokens), ours, floor)


def samples(setup: Setup) -> Reading:
    tokens, image = setup.tokens * 3 // 4, setup.product.media.frames[0]
    ours = setup.product.run(PROMPT, "self_consistency", setup.models[:1], max_new_tokens=tokens)
    return _end_to_end([setup.baseline[0].generate(image, PROMPT, tokens, samples=16)], ours)


def compare(setup: Setup) -> Reading:
    ours = setup.product.run(PROMPT, METHODS, setup.models[:2], max_new_tokens=setup.tokens)
    image = setup.product.media.frames[0]
    setup.stock_compare = _stock_compare(setup, image, PROMPT, setup.tokens, ours.rounds)
    return _end_to_end(setup.stock_compare, ours)


def prefetched(setup: Setup) -> Reading:
    """From Run to the last token, when the picture was dropped a while before."""
    given, image = (PROMPT, METHODS, setup.models[:2]), setup.product.media.frames[0]
    ours = setup.product.run(*given, max_new_tokens=setup.tokens, typing=TYPING_SECONDS)
    theirs = setup.stock_compare or _stock_compare(setup, image, PROMPT, setup.tokens, ours.rounds)
    setup.stock_compare = None
    return _end_to_end(theirs, ours)


def items(setup: Setup) -> Reading:
    """The stock loop keeps nothing from item to item, so one item in eight stands for the rest."""
    image, tokens = setup.product.media.frames[0], NEW_TOKENS["pope"]
    pictures = [image, *(image.transpose(way) for way in Image.Transpose)]
    asked = [(each, f"Is there {thing} in the image?") for each in pictures for thing in THINGS]
    ours, rounds = setup.product.evaluate(asked, METHODS, setup.models[:2])
    timed = range(0, len(asked), len(pictures) + 1)  # Each question once, of another picture.
    seconds = 0.0
    for (picture, question), count in ((asked[at], rounds[at]) for at in timed):
        theirs = _stock_compare(setup, picture, f"{question} {SUFFIXES['pope']}", tokens, count)
        seconds += sum(each.seconds for each in theirs)
    note = f"stock's time is from {len(timed)} of the {len(asked)} items"
    return Reading(seconds * len(asked) / len(timed), ours.seconds, note)


def _stock_compare(
    setup: Setup, image: Image.Image, prompt: str, tokens: int, rounds: int
) -> list[Timed]:
    """The baseline draws as many rounds as CAMD did, but neither scores nor clusters them."""
    members, given = setup.baseline[:2], (image, prompt, tokens)
    theirs = [member.generate(*given) for member in members] + [stock.ated(members, *given)]
    return theirs + [members[0].generate(*given, CamdSettings().round_size) for _ in range(rounds)]


def second_question(setup: Setup) -> Reading:
    """Here the baseline is the product's own first question."""
    first = setup.product.run(PROMPT, "greedy", setup.models[:1], max_new_tokens=1)
    second = setup.product.run(
        SECOND_PROMPT, "greedy", setup.models[:1], cold=False, max_new_tokens=1
    )
    return Reading(first.first_token, second.first_token)


def _per_token(theirs: Timed, ours: Timed, floor: float) -> Reading:
    note = "same tokens" if theirs.tokens == ours.tokens else "other tokens"
    return Reading(theirs.per_token, ours.per_token, note, floor)


def _end_to_end(theirs: list[Timed], ours: Timed) -> Reading:
    note = f"{sum(timed.generated for timed in theirs)} and {ours.generated} tokens"
    return Reading(sum(timed.seconds for timed in theirs), ours.seconds, note)


ROWS: dict[str, Callable[[Setup], Reading]] = {
    row.__name__: row
    for row in (ated_decode, greedy_decode, samples, compare, prefetched, items, second_question)
}


def growth(setup: Setup) -> dict[str, float]:
    """Ten times the default length. The tokens are forced, since a real answer would end."""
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
