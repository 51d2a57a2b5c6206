"""A checkpoint with one run's input in front of it: the `Model` that methods receive."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

import torch
from torch import Tensor

from decodelens.backend.families import Pictures
from decodelens.backend.kernels.attention import AttentionContext
from decodelens.backend.loading.device import synchronize
from decodelens.backend.protocol import View
from decodelens.backend.runtime.batch import Batch, Prefill
from decodelens.backend.runtime.checkpoint import Checkpoint
from decodelens.backend.runtime.feature_cache import Encoded, FeatureDiskCache
from decodelens.backend.runtime.kv_cache import KVCache, Span
from decodelens.backend.runtime.noise import add_noise, noise_seed
from decodelens.backend.runtime.prefill_cache import CostMeter
from decodelens.backend.runtime.prompt import Prompt, build_prompt
from decodelens.backend.runtime.transfer import to_device
from decodelens.backend.runtime.vocabulary import Vocabulary
from decodelens.errors import InputError
from decodelens.media import Media
from decodelens.media.pictures import thumbnail
from decodelens.trace import Detail, Seen

T = TypeVar("T")
CLEAN = View()


@dataclass
class RunInput:
    """One run's input, and the views of it that models have been shown."""

    media: Media
    question: str
    seed: int = 0
    detail: Detail = "low"
    template: str | None = None
    feature_cache: FeatureDiskCache | None = None
    seen: dict[tuple[str, str], Seen] = field(default_factory=dict)


class BoundModel:
    def __init__(self, checkpoint: Checkpoint, run_input: RunInput, meter: CostMeter) -> None:
        self.checkpoint, self.run_input, self.meter = checkpoint, run_input, meter
        self.family = checkpoint.family

    @property
    def name(self) -> str:
        return self.checkpoint.name

    @property
    def vocabulary(self) -> Vocabulary:
        return self.checkpoint.vocabulary

    @torch.inference_mode()
    def prefill(self, *views: View) -> Batch:
        views = views or (CLEAN,)
        # One batch has one shape of attention, so all its rows watch as much as any.
        watch = max((view.watch for view in views), key=("none", "last", "all").index)
        prefills = [self._prefill(replace(view, watch=watch)) for view in views]
        return Batch(self.checkpoint, self.meter, prefills)

    def prompt_ids(self) -> list[int]:
        return self.prompt(CLEAN).ids.tolist()

    @torch.inference_mode()
    def embed(self, tokens: Sequence[int]) -> Tensor:
        return self.checkpoint.embed(to_device(list(tokens), self.checkpoint.device)).float()

    @torch.inference_mode()
    def image_features(self) -> Tensor:
        return self._features(CLEAN, self.prompt(CLEAN)).float()

    def image_layout(self) -> Tensor | None:
        prompt = self.prompt(CLEAN)
        return self.family.layout(prompt.vision, int(prompt.image.sum()))

    def check_fits(self, new_tokens: int, view: View = CLEAN) -> None:
        length, context = len(self.prompt(view).ids), self.checkpoint.context
        if length + new_tokens > context:
            raise InputError(
                f"The input takes {length} tokens and the answer up to {new_tokens}, but "
                f"{self.name} holds {context}; use a shorter prompt, fewer frames or low detail."
            )

    def prompt(self, view: View) -> Prompt:
        question = self.run_input.question if view.text is None else view.text
        template = self.run_input.template

        def build() -> Prompt:
            return build_prompt(self.family, question, view.prefix, self._pictures(view), template)

        key = (
            "prompt",
            self._pixels_key(replace(view, noise=None)),
            question,
            view.prefix,
            template,
        )
        return self._cached(key, build)

    def _cached(self, key: Hashable, compute: Callable[[], T]) -> T:
        def timed() -> T:
            value = compute()
            synchronize(self.checkpoint.device)
            return value

        return self.checkpoint.prefill_cache.get(key, self.meter, timed)

    def _pictures(self, view: View) -> Pictures:
        media = self.run_input.media
        frames = media.frames if view.text is None else []
        if view.crop:
            left, top, right, bottom = view.crop
            w, h = frames[0].size
            x, y = min(int(left * w), w - 1), min(int(top * h), h - 1)
            box = (x, y, max(round(right * w), x + 1), max(round(bottom * h), y + 1))
            frames = [frame.crop(box) for frame in frames]
        video = media.kind == "video" and bool(frames)
        return self.family.arrange(
            Pictures(frames, video, media.times, media.duration, self.run_input.detail)
        )

    def _pixels_key(self, view: View) -> Hashable:
        if view.text is not None:
            return None
        noise = None if view.noise is None else (view.noise, self.run_input.seed)
        media = self.run_input.media
        return (media.sha256, tuple(media.times), self.run_input.detail, view.crop, noise)

    def _features_key(self, view: View) -> Hashable:
        words = (self.run_input.question, view.prefix, self.run_input.template)
        return (self._pixels_key(view), words if self.family.features_read_text else None)

    def _features(self, view: View, prompt: Prompt) -> Tensor:
        def encode() -> Encoded:
            vision = dict(prompt.vision)
            key = self.family.pixel_key(vision)
            if view.noise is not None:
                seed = noise_seed(self.run_input.seed, self.name)
                vision[key] = add_noise(vision[key], view.noise, seed)
            picture = thumbnail(self.family.picture(vision), 320)
            for name, value in vision.items():
                if isinstance(value, Tensor):
                    dtype = self.checkpoint.dtype if name == key else None
                    vision[name] = value.to(self.checkpoint.device, dtype)
            return Encoded(self.family.features(vision), picture)

        feature_cache, source = self.run_input.feature_cache, self._features_key(view)

        def find() -> Encoded:
            return (
                feature_cache.get((self.checkpoint.identity, source), encode)
                if feature_cache
                else encode()
            )

        encoded = self._cached(("features", source), find)
        self.meter.borrow((self.name, "shelved", source), encoded.saved_seconds)
        title = _title(view)
        self.run_input.seen.setdefault(
            (self.name, title),
            Seen(
                model=self.name,
                view=title,
                prompt=prompt.rendered,
                tokens=len(prompt.ids),
                thumbnail=encoded.picture,
            ),
        )
        return encoded.features.to(self.checkpoint.device)

    def _prefill(self, view: View) -> Prefill:
        """Read the prompt in two parts, cut after the image, so that questions share the first.

        The cut is made whether or not the first part is cached: a result then does not depend,
        even in its last bits, on what ran before.
        """
        checkpoint, prompt = self.checkpoint, self.prompt(view)
        self.meter.forward_passes += 1
        image = prompt.image.to(checkpoint.device)
        embeds = checkpoint.embed(prompt.ids.to(checkpoint.device))
        cut = 0
        if view.text is None:
            embeds[image] = self._features(view, prompt).to(embeds.dtype)
            if view.policy is None:  # A policy may make the image's states depend on later text.
                cut = min(int(prompt.image.nonzero()[-1]) + 1, len(prompt.ids) - 1)
        positions = self.family.positions(prompt.ids, prompt.vision).to(checkpoint.device)
        ids = tuple(prompt.ids.tolist())

        def read_image() -> Span:
            cache = KVCache(checkpoint.depth)
            checkpoint.advance(embeds[None, :cut], positions[..., :cut], cache, AttentionContext())
            return cache.span(0)

        source = self._features_key(view)
        head = [self._cached(("image", source, ids[:cut]), read_image)] if cut else []

        def read_question() -> Prefill:
            cache = KVCache(checkpoint.depth, [head] if head else [])
            policies = [view.policy] if view.policy else []
            attention_context = AttentionContext(
                policies, image[None], watched=checkpoint.watched(view.watch)
            )
            output = checkpoint.predict(
                embeds[None, cut:], positions[..., cut:], cache, attention_context
            )
            return Prefill(view, [cache.span(cut)], image, int(positions.max()) + 1, output)

        tail = self._cached(("question", source, ids, view.policy, view.watch), read_question)
        return replace(tail, spans=head + tail.spans)


def _title(view: View) -> str:
    parts = []
    if view.noise is not None:
        parts.append(f"noised to step {view.noise}")
    if view.crop:
        parts.append("crop " + ", ".join(f"{edge:g}" for edge in view.crop))
    if view.prefix:
        parts.append("with a prefix")
    return ", ".join(parts) or "clean"
