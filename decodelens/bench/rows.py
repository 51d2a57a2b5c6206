"""The rows of the benchmark. Each times the baseline and the product once."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from decodelens.bench import stock
from decodelens.bench.timing import Product, Timed
from decodelens.methods.camd import CamdSettings

PROMPT = "Please describe this image in detail."
SECOND_PROMPT = "What is the main thing in this picture?"


@dataclass
class Setup:
    models: list[str]
    product: Product
    baseline: list[stock.Stock]
    tokens: int  # Of a default answer. The other lengths scale with it.


class Reading(NamedTuple):
    baseline: float
    product: float
    note: str = ""


def ated_decode(setup: Setup) -> Reading:
    tokens, image = setup.tokens // 2, setup.product.media.frames[0]
    ours = setup.product.run(PROMPT, "ated", setup.models, max_new_tokens=tokens)
    return _per_token(stock.ated(setup.baseline, image, PROMPT, tokens), ours)


def greedy_decode(setup: Setup) -> Reading:
    tokens, image = setup.tokens // 2, setup.product.media.frames[0]
    ours = setup.product.run(PROMPT, "greedy", setup.models[:1], max_new_tokens=tokens)
    return _per_token(setup.baseline[0].generate(image, PROMPT, tokens), ours)


def samples(setup: Setup) -> Reading:
    tokens, image = setup.tokens * 3 // 4, setup.product.media.frames[0]
    ours = setup.product.run(PROMPT, "self_consistency", setup.models[:1], max_new_tokens=tokens)
    return _end_to_end([setup.baseline[0].generate(image, PROMPT, tokens, samples=16)], ours)


def compare(setup: Setup) -> Reading:
    """The baseline draws as many rounds as CAMD did, but neither scores nor clusters them."""
    members, given = setup.baseline[:2], (setup.product.media.frames[0], PROMPT, setup.tokens)
    ours = setup.product.run(
        PROMPT, "greedy,ated,camd", setup.models[:2], max_new_tokens=setup.tokens
    )
    theirs = [member.generate(*given) for member in members] + [stock.ated(members, *given)]
    theirs += [members[0].generate(*given, CamdSettings().round_size) for _ in range(ours.rounds)]
    return _end_to_end(theirs, ours)


def second_question(setup: Setup) -> Reading:
    """Here the baseline is the product's own first question."""
    first = setup.product.run(PROMPT, "greedy", setup.models[:1], max_new_tokens=1)
    second = setup.product.run(
        SECOND_PROMPT, "greedy", setup.models[:1], cold=False, max_new_tokens=1
    )
    return Reading(first.first_token, second.first_token)


def _per_token(theirs: Timed, ours: Timed) -> Reading:
    note = "same tokens" if theirs.tokens == ours.tokens else "other tokens"
    return Reading(theirs.per_token, ours.per_token, note)


def _end_to_end(theirs: list[Timed], ours: Timed) -> Reading:
    note = f"{sum(timed.generated for timed in theirs)} and {ours.generated} tokens"
    return Reading(sum(timed.seconds for timed in theirs), ours.seconds, note)


ROWS: dict[str, Callable[[Setup], Reading]] = {
    row.__name__: row for row in (ated_decode, greedy_decode, samples, compare, second_question)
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
