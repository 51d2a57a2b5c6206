"""The conversation that `run --messages` names."""

import json
import sys
from pathlib import Path
from typing import Any

from decodelens.errors import InputError
from decodelens.files import check_readable
from decodelens.limits import limit


def read_messages_file(name: str) -> Any:
    """A list of messages, an OpenAI request that holds one, or one message a line."""
    path = Path(name)
    if name != "-":
        check_readable(path, limit("megabytes"))
    data, shown = (
        (sys.stdin.buffer.read(), "The input") if name == "-" else (path.read_bytes(), path.name)
    )
    try:
        values: Any = _values(data.decode(json.detect_encoding(data)))
    except UnicodeDecodeError as error:
        raise InputError(f"{shown} is not text in UTF-8; save it in that encoding.") from error
    except (ValueError, RecursionError) as error:
        line = getattr(error, "lineno", 1)
        raise InputError(f"{shown} is not valid JSON at line {line}.") from error
    if len(values) == 1 and not (isinstance(values[0], dict) and "role" in values[0]):
        values = values[0].get("messages") if isinstance(values[0], dict) else values[0]
    for message in values if isinstance(values, list) else ():
        content = message.get("content") if isinstance(message, dict) else None
        for part in content if isinstance(content, list) else ():
            _look_beside(part, path.parent)
    return values


def _values(text: str) -> list[Any]:
    values, at = [], 0
    while rest := text[at:].lstrip():
        value, at = json.JSONDecoder().raw_decode(text, len(text) - len(rest))
        values.append(value)
    return values


def _look_beside(part: Any, folder: Path) -> None:
    """A picture's path counts from the file's own folder."""

    def placed(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(placed, value))
        is_path = isinstance(value, str) and not value.startswith("data:") and "://" not in value
        return str(folder / value) if is_path else value

    if isinstance(part, dict):
        for key in part.keys() & {"path", "url", "image", "video", "image_url", "video_url"}:
            _look_beside(part[key], folder)
            part[key] = placed(part[key])
