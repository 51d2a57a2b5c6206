"""Turns what a user gives as `models`, `processor` and `template` into `ModelSpec`s."""

import os
from collections.abc import Iterable
from typing import Any

from decodelens import lineups
from decodelens.backend.protocol import ModelSpec
from decodelens.errors import InputError
from decodelens.model_names import display_name, is_address, local_folder


def model_specs(models: Any, processor: Any, template: Any) -> list[ModelSpec]:
    members = _members(lineups.LINEUPS[lineups.DEFAULT] if models is None else models)
    if not members:
        raise InputError("Choose at least one model.")
    if not isinstance(processor, str | os.PathLike | None):
        raise InputError(
            "A processor is a Hub id or a folder; pass a loaded one as models=[(model, processor)]."
        )
    processor, specs = processor and os.fspath(processor), []
    for member, member_template in zip(members, _templates(template, len(members)), strict=True):
        if isinstance(member, ModelSpec):
            specs.append(member)
        elif isinstance(member, str) and is_address(member):
            specs.append(ModelSpec(member, display_name(member)))
            if member_template:
                raise InputError(
                    f"The server of {specs[-1].name} applies its own chat template; give that "
                    "model no template, or an empty one."
                )
        elif isinstance(member, str):
            specs.append(ModelSpec.named(member, processor, member_template))
        else:
            source = str(getattr(member[0], "name_or_path", "") or type(member[0]).__name__)
            name, copy_number = display_name(source), 1
            while any(spec.name == name for spec in specs) or name in members:
                copy_number += 1
                name = f"{display_name(source)}-{copy_number}"
            specs.append(ModelSpec(name, name, template=member_template, loaded=member))
    if len({spec.name for spec in specs}) < len(specs):
        raise InputError("Two of the model folders have the same name; rename one.")
    return specs


def _members(models: Any) -> list[Any]:
    """Flatten `models` into sources, specs and loaded (model, processor) pairs.

    A checkpoint folder takes precedence over a line-up of the same name.
    """
    if isinstance(models, str):
        models = models.split(",")
    elif _is_pair(models) or not isinstance(models, Iterable):
        models = [models]
    members: list[Any] = []
    for model in models:
        if _is_pair(model):
            members.append(tuple(model))
        elif isinstance(model, ModelSpec):
            members.append(model)
        elif not isinstance(model, str | os.PathLike):
            raise InputError("A model is a Hub id, a folder, a line-up or a (model, processor).")
        elif name := str(model).strip():
            is_model = (folder := local_folder(name)) and any(folder.glob("*config.json"))
            named = (name,) if is_model else lineups.LINEUPS.get(name, (name,))
            members += [source for source in named if source not in members]
    return members


def _is_pair(model: Any) -> bool:
    return isinstance(model, list | tuple) and len(model) == 2 and hasattr(model[0], "config")


def _templates(template: Any, count: int) -> list[str | None]:
    """Return one template per model. None stands for the model's own chat template."""
    is_list = isinstance(template, list | tuple)
    templates = [entry or None for entry in template] if is_list else [template] * count
    if len(templates) != count:
        raise InputError(f"Give one template, or one for each of the {count} models.")
    for entry in (entry for entry in templates if entry is not None):
        if not isinstance(entry, str) or "{prompt}" not in entry or "{media}" not in entry:
            raise InputError(
                "A prompt template needs {prompt}, and {media} where the picture goes."
            )
    return templates
