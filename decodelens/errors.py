"""The library's exceptions, and helpers that turn any exception into a message for the user."""

import sys
import traceback
from pathlib import Path

from pydantic import ValidationError

LIBRARIES = ("decodelens", "torch", "torchvision", "transformers", "numpy", "PIL", "pydantic")

# An evaluation recognises this failure by its message, since a worker returns only the message.
CACHE_NOT_SAVED = "The feature cache could not be saved"


class InputError(ValueError):
    """An error that the user can correct, such as a missing file or an unknown setting.

    The message says what is wrong, and is safe to show to the user.

    Example:
        >>> try:
        ...     decodelens.load_media("missing.jpg")
        ... except decodelens.InputError as error:
        ...     print(error)
        There is no file at missing.jpg.
    """


class ServerError(InputError):
    """A served model's server failed, or refused a request."""

    def __init__(self, sentence: str, status: int = 0) -> None:
        super().__init__(sentence)
        self.status = status  # The HTTP status, or 0 if the server sent none.


class CrowdedOut(Exception):
    """A plug-in needs working memory that the other methods of its run hold."""


class Interrupted(Exception):
    """Raised in place of a model call once the run has been told to stop."""


def first_line(error: BaseException) -> str:
    lines = str(error).strip().splitlines()
    return (lines[0][:200] if lines else type(error).__name__).rstrip(".")


def first_problem(error: ValidationError, prefix: str = "") -> str:
    """Format the first error of a pydantic validation as "field: problem"."""
    problem = error.errors()[0]
    location = ".".join(str(part) for part in (prefix, *problem["loc"]) if part != "")
    message = problem["msg"].removeprefix("Value error, ").rstrip(".")
    message = message[0].lower() + message[1:]
    return f"{location}: {message}" if location else message


def explain(error: BaseException, plugin: bool = False) -> str:
    """Describe any exception in one sentence. For a plug-in, add the file and line that failed."""
    if isinstance(error, InputError):
        return str(error)
    text, where = str(error).lower(), _plugin_location(error) if plugin else ""
    if isinstance(error, MemoryError) or "out of memory" in text or "allocate memory" in text:
        return f"Memory ran out{where}; try fewer frames, samples or models, or low detail."
    return f"{type(error).__name__}{where}: {first_line(error)}."


def _plugin_location(error: BaseException) -> str:
    """Return " in FILE at line N" for the innermost frame outside DecodeLens and its libraries."""
    frames = [
        (frame.f_globals.get("__name__", "").partition(".")[0], frame.f_code.co_filename, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
    ]
    for package, file, line in reversed(frames):
        if package not in LIBRARIES and package not in sys.stdlib_module_names:
            return f" in {Path(file).name} at line {line}"
    return ""
