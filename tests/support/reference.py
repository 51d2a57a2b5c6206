"""The reference that DecodeLens is compared with: stock transformers on the same checkpoint.

Prompts and pixels come from the checkpoint's processor alone, and never from the product.
"""

import math

import torch
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor
from transformers.video_utils import VideoMetadata

from decodelens.backend.local.binding import bind
from decodelens.backend.local.loading.hub import locate
from decodelens.backend.local.loading.pool import Lease
from decodelens.backend.noise import add_noise, noise_seed
from decodelens.backend.protocol import RunInput
from decodelens.backend.vocabulary import MASKED_LOGIT
from decodelens.inputs import read_input
from decodelens.model_names import display_name

FRAMING = ("<fake_token_around_image>", "<global-img>", "<row_")  # SmolVLM's image markers.
NATIVE_VIDEO = ("smolvlm", "video_llava", "qwen2_vl", "qwen2_5_vl", "qwen3_vl", "qwen3_5")
SHEETS = ("llava", "llava_next", "instructblip")


def reader(source, media, question=None, messages=None, **run_input):
    """Loads a checkpoint on the CPU, and binds it to the input as a run would."""
    with Lease(torch.device("cpu")) as lease:
        conversation = read_input(media, question, messages=messages)
        return bind(lease.checkpoint(source), RunInput(conversation, **run_input))


def sheet(frames):
    columns, (width, height) = math.ceil(len(frames) ** 0.5), frames[0].size
    whole = Image.new("RGB", (columns * width, math.ceil(len(frames) / columns) * height), "white")
    for n, frame in enumerate(frames):
        whole.paste(frame, (n % columns * width, n // columns * height))
    return whole


class Reference:
    def __init__(self, source, **options):
        self.source = source
        folder = locate(source, lambda *_: None)
        self.model = AutoModelForImageTextToText.from_pretrained(
            folder, dtype=torch.float32, **options
        )
        self.processor, self.kind = (
            AutoProcessor.from_pretrained(folder),
            self.model.config.model_type,
        )
        added = self.processor.tokenizer.get_added_vocab()
        named = (
            f"{kind}_token_id"
            for kind in ("image", "video", "vision_start", "vision_end", "boi", "eoi")
        )
        self.banned = [i for name in named if (i := getattr(self.model.config, name, None))]
        if self.kind in ("idefics3", "smolvlm"):
            self.banned += [i for name, i in added.items() if name.startswith(FRAMING)]
        self.model.get_output_embeddings().register_forward_hook(self._ban)

    def _ban(self, module, inputs, logits):
        logits[..., self.banned] = MASKED_LOGIT

    def inputs(self, media, question, noise=None):
        inputs = self.conversation([("user", [media, question])])
        if noise is not None:
            (key,) = (name for name in inputs if name.startswith("pixel_values"))
            inputs[key] = add_noise(inputs[key], noise, noise_seed(0, display_name(self.source)))
        return inputs

    def conversation(self, turns, tiles=False):
        """Builds the inputs of (role, parts) turns. A part is text or a `load_media` result."""
        media_inputs, messages = {"images": [], "videos": [], "video_metadata": []}, []
        for role, parts in turns:
            content = [item for part in parts for item in self._content(part, media_inputs)]
            messages.append({"role": role, "content": content})
        options = {name: value for name, value in media_inputs.items() if value}
        if media_inputs["videos"]:
            options["do_sample_frames"] = False
        elif self.kind in ("idefics3", "smolvlm") and media_inputs["images"]:
            options["do_image_splitting"] = tiles
        if self.kind.startswith("qwen"):
            options["size"] = {"shortest_edge": 4 * 28**2, "longest_edge": 128 * 28**2}
        text, start = self._text(messages), self.processor.tokenizer.bos_token
        if start and text.startswith(start):
            options["add_special_tokens"] = False
        return dict(self.processor(text=[text], return_tensors="pt", **options))

    def _content(self, part, media_inputs):
        if isinstance(part, str):
            return [{"type": "text", "text": part}]
        frames, times = part.frames, part.times
        if part.kind == "image" or self.kind not in NATIVE_VIDEO:
            frames = [sheet(frames)] if self.kind in SHEETS else frames
            media_inputs["images"] += frames
            return [{"type": "image"}] * len(frames)
        if self.kind == "video_llava":
            frames, times = ([x for x in values for _ in range(2)] for values in (frames, times))
        media_inputs["videos"].append(frames)
        indices, count = [round(100 * time) for time in times], round(100 * part.duration)
        timing = VideoMetadata(count, fps=100, duration=part.duration, frames_indices=indices)
        media_inputs["video_metadata"].append(timing)
        return [{"type": "video"}]

    def _text(self, messages):
        if self.processor.chat_template:
            return self.processor.apply_chat_template(messages, add_generation_prompt=True)
        text, end = "", self.processor.tokenizer.eos_token
        for message in messages:  # This is Vicuna's format, as LLaVA's code writes it.
            words = "".join(part.get("text", "") for part in message["content"])
            slots = "".join(f"<{p['type']}>" for p in message["content"] if p["type"] != "text")
            user_turn = f"USER: {slots and slots + chr(10)}{words} ASSISTANT:"
            text += {
                "system": f"{words} ",
                "user": words if self.kind == "instructblip" else user_turn,
                "assistant": f" {words}{end}",
            }[message["role"]]
        return text

    def generate(self, inputs, tokens, **options):
        options = {"do_sample": False, "use_cache": True} | options
        output = self.model.generate(**inputs, max_new_tokens=tokens, **options)
        return output[0, inputs["input_ids"].shape[1] :].tolist()

    @torch.inference_mode()
    def forward(self, inputs, answer, **options):
        """Runs one forward pass over the prompt and the answer, with no cache."""
        inputs = dict(inputs)
        for name, fill in (
            ("input_ids", answer),
            ("attention_mask", [1]),
            ("mm_token_type_ids", [0]),
            ("token_type_ids", [0]),
        ):
            if name in inputs:
                tail = torch.tensor(
                    [fill * (1 if fill is answer else len(answer))], dtype=torch.long
                )
                inputs[name] = torch.cat([inputs[name], tail], dim=1)
        return self.model(**inputs, use_cache=False, **options)

    def logits(self, inputs, answer):
        """Returns the logits before each answer token and after the last, one row each."""
        return self.forward(inputs, answer).logits[0, -len(answer) - 1 :]


def stepped(rows, answer):
    """Feeds `answer` to DecodeLens's rows, and returns [rows, len(answer) + 1, vocabulary]."""
    seen = [rows.logits]
    for token in answer:
        rows.step([token] * len(rows.logits))
        seen.append(rows.logits)
    return torch.stack(seen, dim=1)


def essence(result):
    """Returns a result's fields without its duration, which differs from run to run."""
    return result.model_dump(exclude={"cost": {"seconds"}})
