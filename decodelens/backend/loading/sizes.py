"""A model's number of parameters, known before its weights are downloaded."""

import math
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from transformers import AutoConfig, AutoModel, AutoModelForImageTextToText
from transformers.utils import logging

from decodelens.backend.loading.hub import Report, display_name, local_folder, locate
from decodelens.backend.loading.loader import base_of
from decodelens.errors import InputError, first_line
from decodelens.lineups import MEMBERS


def model_parameters(source: str, report: Report) -> int:
    if source in MEMBERS:
        return int(MEMBERS[source].billions * 1e9)
    return _count(base_of(source, report), AutoModelForImageTextToText, report)


def aux_parameters(source: str, report: Report) -> int:
    return _count(source, AutoModel, report)


def _count(source: str, auto: Any, report: Report) -> int:
    if folder := local_folder(source):
        return _in_files(folder)
    folder, verbosity = locate(source, report, weights=False), logging.get_verbosity()
    logging.set_verbosity_error()  # Loading will give any warning that matters.
    try:
        config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
        with torch.device("meta"):
            return int(auto.from_config(config, trust_remote_code=False).num_parameters())
    except Exception as error:  # Whatever a strange configuration makes transformers raise.
        name = display_name(source)
        raise InputError(f"{name} could not be loaded ({first_line(error)}).") from error
    finally:
        logging.set_verbosity(verbosity)


def _in_files(folder: Path) -> int:
    total = 0
    for path in folder.glob("*.safetensors"):
        try:
            with safe_open(path, "pt") as file:
                names = file.keys()
                total += sum(math.prod(file.get_slice(name).get_shape()) for name in names)
        except Exception as error:
            raise InputError(f"{path.name} in {folder.name} is damaged or cut off.") from error
    return total
