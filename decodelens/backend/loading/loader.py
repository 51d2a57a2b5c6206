"""Files to a `Checkpoint`, or to a sentence on why they cannot be one."""

import math
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import safe_open
from transformers import AutoConfig, AutoModelForImageTextToText, AutoProcessor
from transformers.models.auto.modeling_auto import MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES

from decodelens.backend.loading.device import pick_dtype
from decodelens.backend.loading.hub import Report, display_name, locate, read_json
from decodelens.backend.loading.probe import probe
from decodelens.backend.runtime.checkpoint import Checkpoint
from decodelens.errors import InputError, explain, first_line

CONVERSION = "transformers' models/llava/convert_llava_weights_to_hf.py"


def find_weights(source: str, report: Report) -> tuple[Path, Path | None]:
    """The base model's folder, and the PEFT adapter's if `source` is one."""
    folder = locate(source, report, weights=False)
    base = read_json(folder, "adapter_config.json").get("base_model_name_or_path")
    if base and not (folder / "config.json").exists():
        check_config(base, locate(base, report, weights=False))
        return locate(base, report), locate(source, report)
    check_config(display_name(source), folder)  # Before gigabytes are fetched for nothing.
    return locate(source, report), None


def check_config(name: str, folder: Path) -> None:
    config = read_json(folder, "config.json")
    if not config:
        raise InputError(f"{name} has no config.json, so it is not a transformers model.")
    # These forks of LLaVA look like it, but converting them would drop their own layers.
    kind = "VILA" if "llm_cfg" in config else str(config.get("model_type"))
    if kind.startswith(("VILA", "ChatUniVi", "videollama2")):
        raise InputError(f"{name} is a {kind} checkpoint, for which transformers has no class.")
    if "mm_vision_tower" in config or "mm_image_tower" in config:
        raise InputError(
            f"{name} is in LLaVA's original format; convert it with {CONVERSION}, "
            "or use its llava-hf copy."
        )
    if config.get("model_type") not in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES:
        if "auto_map" in config:
            raise InputError(f"{name} needs its own remote code, which DecodeLens does not run.")
        raise InputError(f"{name} is not a vision-language model that transformers can load.")
    parsed = AutoConfig.from_pretrained(folder, trust_remote_code=False)
    if parsed.is_encoder_decoder or getattr(parsed.get_text_config(), "is_encoder_decoder", False):
        raise InputError(f"{name} has an encoder-decoder language model; use a decoder-only one.")


def count_parameters(folder: Path) -> int:
    total = 0
    for path in folder.glob("*.safetensors"):
        try:
            with safe_open(path, "pt") as file:
                names = file.keys()
                total += sum(math.prod(file.get_slice(name).get_shape()) for name in names)
        except Exception as error:
            raise InputError(f"{path.name} in {folder.name} is damaged or cut off.") from error
    return total


def load_checkpoint(
    name: str, folder: Path, adapter: Path | None, processor: Path | None, device: torch.device
) -> Checkpoint:
    transformers.utils.logging.disable_progress_bar()
    if adapter and not processor and any(adapter.glob("*processor_config.json")):
        processor = adapter
    try:
        options: dict[str, Any] = {"trust_remote_code": False, "local_files_only": True}
        reader = AutoProcessor.from_pretrained(processor or folder, **options)
        if not hasattr(reader, "image_processor"):
            raise InputError(f"{name} has no image processor; name one with --processor.")
        loaded: Any = AutoModelForImageTextToText.from_pretrained(
            folder,
            dtype=pick_dtype(device),
            use_safetensors=True,
            output_loading_info=True,
            **options,
        )
        model, missing = loaded[0], sorted(loaded[1]["missing_keys"])
        if missing:  # transformers would fill them at random, and the model would still answer.
            raise InputError(f"{name} lacks {len(missing)} of its weights, such as {missing[0]}.")
        if adapter:
            model = _merge_adapter(name, model, adapter)
        origin = adapter or folder
        revision = origin.name if origin.parent.name == "snapshots" else None
        checkpoint = Checkpoint(name, model.to(device), reader, revision, device)
        checkpoint.adapter = adapter
    except InputError:
        raise
    except (MemoryError, torch.OutOfMemoryError) as error:
        raise InputError(explain(error)) from error
    except Exception as error:  # Whatever a strange checkpoint makes transformers raise.
        raise InputError(f"{name} could not be loaded ({first_line(error)}).") from error
    if not checkpoint.family.known:
        probe(checkpoint)
    return checkpoint


def _merge_adapter(name: str, model: Any, adapter: Path) -> Any:
    try:
        from peft import PeftModel
    except ImportError as error:
        raise InputError(f"{name} is a PEFT adapter; run `pip install peft` first.") from error
    return PeftModel.from_pretrained(model, str(adapter), torch_device="cpu").merge_and_unload()
