"""A checkpoint with one run's input in front of it: the `Model` that methods receive."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import TypeVar

import torch
from torch import Tensor

from decodelens.backend.families.chat import Chat, Pictures, Turn, pictures_in
from decodelens.backend.families.places import TokenPlaces, locate
from decodelens.backend.loading.device import synchronize
from decodelens.backend.protocol import View
from decodelens.backend.runtime import views
from decodelens.backend.runtime.batch import Batch
from decodelens.backend.runtime.checkpoint import Checkpoint
from decodelens.backend.runtime.cost import CostMeter
from decodelens.backend.runtime.feature_cache import Encoded, FeatureDiskCache
from decodelens.backend.runtime.kv_cache import Span
from decodelens.backend.runtime.noise import add_noise, noise_seed
from decodelens.backend.runtime.prompt import Prompt, build_prompt
from decodelens.backend.runtime.runner import Prefill, Segment
from decodelens.backend.runtime.step_queue import StepQueue
from decodelens.backend.runtime.transfer import to_device
from decodelens.backend.runtime.vocabulary import Vocabulary
from decodelens.conversation import Conversation
from decodelens.errors import InputError
from decodelens.media.pictures import thumbnail
from decodelens.trace import Detail, Seen

T = TypeVar("T")
CLEAN = View()
PIXEL_COPIES = 4  # That a processor holds at once.


def _alone(pictures: Pictures, chat: Chat, prefix: str) -> tuple[Chat, str]:
    """A prompt whose pixels are these pictures' alone, so that their features serve any company."""
    return (chat, prefix) if len(pictures_in(chat)) == 1 else ([Turn("user", (pictures, "?"))], "")


@dataclass
class RunInput:
    """One run's input, and the views of it that models have been shown."""

    conversation: Conversation
    seed: int = 0
    detail: Detail = "low"
    feature_cache: FeatureDiskCache | None = None
    seen: dict[tuple[str, str], Seen] = field(default_factory=dict)
    steps: StepQueue = field(default_factory=StepQueue)  # Runs that go together have the same.


class BoundModel:
    def __init__(
        self,
        checkpoint: Checkpoint,
        run_input: RunInput,
        meter: CostMeter,
        template: str | None = None,
        system: str = "",
    ) -> None:
        """`system` is the model's own, for a conversation that has none."""
        self.checkpoint, self.run_input, self.meter = checkpoint, run_input, meter
        self.family, self.runner, self.template = checkpoint.family, checkpoint.runner, template
        given = run_input.conversation
        messages = (given if given.has_system else given.with_system(system)).messages
        self.conversation = Conversation(messages if messages[0].text.strip() else messages[1:])

    @property
    def name(self) -> str:
        return self.checkpoint.name

    @property
    def vocabulary(self) -> Vocabulary:
        return self.checkpoint.vocabulary

    @property
    def depth(self) -> int:
        return self.runner.depth

    @torch.inference_mode()
    def prefill(self, *views: View) -> Batch:
        views = views or (CLEAN,)
        # One batch has one shape of output, so all its rows watch and keep what any does.
        watch = max((view.watch for view in views), key=("none", "last", "all").index)
        asked = {tuple(map(int, view.layers)) for view in views} - {()}
        layers = asked.pop() if asked else ()
        if asked or not all(0 <= layer <= self.depth for layer in layers):
            raise ValueError(f"a batch takes one list of layers, each from 0 to {self.depth}")
        prefills = [self.read_prompt(replace(view, watch=watch, layers=layers)) for view in views]
        return Batch(self.runner, self.meter, self.run_input.steps, prefills)

    def prompt_ids(self) -> list[int]:
        return self.prompt(self.chat()).ids.tolist()

    @torch.inference_mode()
    def embed(self, tokens: Sequence[int]) -> Tensor:
        embedded: Tensor = self.runner.embed(to_device(list(tokens), self.runner.device))
        return embedded.float()

    @torch.inference_mode()
    def image_features(self) -> Tensor:
        return torch.cat([self.embed([]), *(f.float() for f in self._features(CLEAN, self.chat()))])

    def image_layout(self) -> Tensor | None:
        if (places := self.token_places()) is None:
            return None
        centres = (places.box[:, :2] + places.box[:, 2:]) / 2
        return centres.masked_fill(~places.overview[:, None], torch.nan)

    def token_places(self, view: View = CLEAN) -> TokenPlaces | None:
        chat, parts = self.chat(view), []
        for pictures in pictures_in(chat):
            alone = self._prompt_of(pictures, chat, view.prefix)
            if not (boxes := self.family.boxes(pictures, alone.vision, int(alone.image.sum()))):
                return None
            parts.append((pictures, boxes))
        return locate(parts, view.crop)

    def check_fits(self, new_tokens: int) -> None:
        def check(length: int, about: str = "") -> None:
            if length + new_tokens > self.runner.context:
                raise InputError(
                    f"The input takes {about}{length} tokens and the answer up to {new_tokens}, "
                    f"but {self.name} holds {self.runner.context}; use a shorter prompt, fewer "
                    "frames or low detail."
                )

        chat = self.chat()
        if len(parts := pictures_in(chat)) > 1:  # One by one, before all are in memory at once.
            length = size = 0
            for alone in (self._prompt_of(pictures, chat) for pictures in parts):
                length, size = length + int(alone.image.sum()), size + alone.pixel_bytes
                check(length, "over ")
                self.meter.check_memory(PIXEL_COPIES * size, "use fewer pictures or low detail")
        check(len(self.prompt(chat).ids))

    def chat(self, view: View = CLEAN) -> Chat:
        return self.family.arrange(views.apply_view(self.conversation, view), self.run_input.detail)

    def prompt(self, chat: Chat, prefix: str = "") -> Prompt:
        def build() -> Prompt:
            prompt = build_prompt(self.family, chat, prefix, self.template)
            # Many tiles would push the features, keys and values out of the cache.
            small = prompt.pixel_bytes < self.runner.prefill_cache.budget / 16
            return prompt if small else prompt.without_pixels()

        return self._cached(("prompt", self._text_key(chat, prefix)), build)

    def _prompt_of(self, pictures: Pictures, chat: Chat, prefix: str = "") -> Prompt:
        return self.prompt(*_alone(pictures, chat, prefix))

    def _cached(self, key: Hashable, compute: Callable[[], T]) -> T:
        def timed() -> T:
            value = compute()
            synchronize(self.runner.device)
            return value

        return self.runner.prefill_cache.get(key, self.meter, timed)

    def _text_key(self, chat: Chat, prefix: str) -> Hashable:
        turns = [(r, *(p if isinstance(p, str) else p.key for p in parts)) for r, parts in chat]
        return (*turns, prefix, self.template)

    def _features_key(self, pictures: Pictures, view: View, chat: Chat) -> Hashable:
        noise = None if view.noise is None else (view.noise, self.run_input.seed)
        words = self._text_key(chat, view.prefix) if self.family.features_read_text else None
        return (pictures.key, noise, words)

    def _features(self, view: View, chat: Chat) -> list[Tensor]:
        """[image tokens, width] for each picture. The run records what was shown."""
        encoded = [self._encoded(pictures, view, chat) for pictures in pictures_in(chat)]
        prompt, thumbnails = self.prompt(chat, view.prefix), [each.picture for each in encoded]
        for n, picture in enumerate(thumbnails or [""], 1) if view.text is None else ():
            title = views.title(view) + (f", picture {n}" if len(thumbnails) > 1 else "")
            fields = {"prompt": prompt.rendered, "tokens": len(prompt.ids), "thumbnail": picture}
            seen = Seen.model_validate({"model": self.name, "view": title} | fields)
            self.run_input.seen.setdefault((self.name, title), seen)
        return [each.features.to(self.runner.device) for each in encoded]

    def _encoded(self, pictures: Pictures, view: View, chat: Chat) -> Encoded:
        def encode() -> Encoded:
            vision, self.meter.encoded = dict(prompt.vision), True
            if any(pixels.is_meta for pixels in prompt.pixels.values()):
                alone = _alone(pictures, chat, view.prefix)
                vision = build_prompt(self.family, *alone, self.template).vision
            key = self.family.pixel_key(vision)
            if view.noise is not None:
                seed = noise_seed(self.run_input.seed, self.name)
                vision[key] = add_noise(vision[key], view.noise, seed)
            picture = thumbnail(self.family.picture(vision), 320)
            for name, value in vision.items():
                if isinstance(value, Tensor):
                    dtype = self.checkpoint.dtype if name == key else None
                    vision[name] = value.to(self.runner.device, dtype)
            return Encoded(self.family.features(vision), picture)

        def find() -> Encoded:
            disk = self.run_input.feature_cache
            return disk.get((self.checkpoint.identity, source), encode) if disk else encode()

        prompt = self._prompt_of(pictures, chat, view.prefix)
        source = self._features_key(pictures, view, chat)
        encoded = self._cached(("features", source), find)
        self.meter.borrow((self.name, "on disk", source), encoded.saved_seconds)
        return encoded

    def read_pictures(self, view: View = CLEAN) -> list[Span]:
        """Keys and values of the prompt up to the end of its last picture."""
        return [segment.span for segment in self._read(view, pictures_only=True)[0]]

    def read_prompt(self, view: View) -> Prefill:
        segments, image, positions = self._read(view)
        self.meter.forward_passes += 1
        spans, output = [segment.span for segment in segments], segments[-1].output
        assert output is not None
        return Prefill(view, spans, image, int(positions.max()) + 1, output)

    def _read(
        self, view: View, pictures_only: bool = False
    ) -> tuple[list[Segment], Tensor, Tensor]:
        """Read the prompt in segments, cut after each picture and each earlier question.

        Another question, or a follow-up, then reads only what is new. The cuts are made whatever
        is cached, so that a result does not depend, even in its last bits, on what ran before.
        """
        runner, chat = self.runner, self.chat(view)
        prompt = self.prompt(chat, view.prefix)
        ids, image = tuple(prompt.ids.tolist()), prompt.image.to(runner.device)
        if not ids:
            raise InputError(f"{self.name} has nothing to read here; add a question.")
        if view.policy:
            needed = runner.attention_bytes(len(ids))
            self.meter.check_memory(needed, "use a shorter prompt, fewer frames or low detail")
        embeds = runner.embed(prompt.ids.to(runner.device))
        if features := self._features(view, chat):
            embeds[image] = torch.cat(features).to(embeds.dtype)
        positions = self.family.positions(prompt.ids, prompt.vision).to(runner.device)

        places = prompt.image.nonzero()[:, 0].split([len(each) for each in features] or [0])
        sources = [
            (int(own[0]), int(own[-1]) + 1, self._features_key(pictures, view, chat))
            for own, pictures in zip(places, pictures_in(chat), strict=False)
        ]
        questions = {*prompt.turn_ends, len(ids)}
        cuts = {0, *questions, *(min(end, len(ids) - 1) for _, end, _ in sources)}
        if view.policy:  # It may make earlier states depend on later text.
            cuts = {0, len(ids)}
        key: Hashable = view.policy
        segments: list[Segment] = []
        stop = min(sources[-1][1], len(ids) - 1) if pictures_only else len(ids)
        for start, end in pairwise(sorted(cut for cut in cuts if cut <= stop)):
            shown = tuple(source for first, last, source in sources if first < end and start < last)
            key, asks = (key, ids[start:end], shown), view if end in questions else None

            def read(start: int = start, end: int = end, asks: View | None = asks) -> Segment:
                before = [segment.span for segment in segments]
                return runner.read(
                    embeds[start:end], positions[..., start:end], before, image, asks
                )

            segments.append(self._cached((key, asks and (asks.watch, asks.layers)), read))
        return segments, image, positions
