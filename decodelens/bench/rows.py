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
class Rig:
    models: list[str]
    product: Product
    baseline: list[stock.Stock]
    tokens: int  # Of a default answer. The other lengths scale with it.


class Reading(NamedTuple):
    baseline: float
    product: float
    note: str = ""


def ated_decode(rig: Rig) -> Reading:
    tokens, image = rig.tokens // 2, rig.product.media.frames[0]
    ours = rig.product.run(PROMPT, "ated", rig.models, max_new_tokens=tokens)
    return _per_token(stock.ated(rig.baseline, image, PROMPT, tokens), ours)


def greedy_decode(rig: Rig) -> Reading:
    tokens, image = rig.tokens // 2, rig.product.media.frames[0]
    ours = rig.product.run(PROMPT, "greedy", rig.models[:1], max_new_tokens=tokens)
    return _per_token(rig.baseline[0].generate(image, PROMPT, tokens), ours)


def samples(rig: Rig) -> Reading:
    tokens, image = rig.tokens * 3 // 4, rig.product.media.frames[0]
    ours = rig.product.run(PROMPT, "self_consistency", rig.models[:1], max_new_tokens=tokens)
    return _end_to_end([rig.baseline[0].generate(image, PROMPT, tokens, samples=16)], ours)


def compare(rig: Rig) -> Reading:
    """The baseline draws as many rounds as CAMD did, but neither scores nor clusters them."""
    members, given = rig.baseline[:2], (rig.product.media.frames[0], PROMPT, rig.tokens)
    ours = rig.product.run(PROMPT, "greedy,ated,camd", rig.models[:2], max_new_tokens=rig.tokens)
    theirs = [member.generate(*given) for member in members] + [stock.ated(members, *given)]
    theirs += [members[0].generate(*given, CamdSettings().round_size) for _ in range(ours.rounds)]
    return _end_to_end(theirs, ours)


def second_question(rig: Rig) -> Reading:
    """Here the baseline is the product's own first question."""
    first = rig.product.run(PROMPT, "greedy", rig.models[:1], max_new_tokens=1)
    second = rig.product.run(SECOND_PROMPT, "greedy", rig.models[:1], cold=False, max_new_tokens=1)
    return Reading(first.first_token, second.first_token)


def _per_token(theirs: Timed, ours: Timed) -> Reading:
    note = "same tokens" if theirs.tokens == ours.tokens else "other tokens"
    return Reading(theirs.per_token, ours.per_token, note)


def _end_to_end(theirs: list[Timed], ours: Timed) -> Reading:
    note = f"{sum(timed.generated for timed in theirs)} and {ours.generated} tokens"
    return Reading(sum(timed.seconds for timed in theirs), ours.seconds, note)


ROWS: dict[str, Callable[[Rig], Reading]] = {
    row.__name__: row for row in (ated_decode, greedy_decode, samples, compare, second_question)
}


def growth(rig: Rig) -> dict[str, float]:
    """Ten times the default length. The tokens are forced, since a real answer would end."""
    short, long = rig.tokens, rig.tokens * 10
    text = rig.baseline[0].processor.tokenizer.encode(PROMPT, add_special_tokens=False)
    forced = (text * long)[:long]
    timed = rig.product.run(PROMPT, "greedy", rig.models[:1], max_new_tokens=long, forced=forced)
    early, late = Timed(stamps=timed.stamps[:short]), Timed(stamps=timed.stamps[-short:])
    return {
        "from_tokens": short,
        "to_tokens": long,
        "time_a_token": late.per_token / early.per_token,
        "streamed_bytes": sum(timed.sizes) / sum(timed.sizes[:short]),
    }
