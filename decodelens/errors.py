"""Failures, worded for the person who has to act on them."""

from pydantic import ValidationError


class InputError(ValueError):
    """Something the user can put right. The message is one sentence that says what."""


class Interrupted(Exception):
    """Raised in place of a model call once the run has been told to stop."""


def first_line(error: BaseException) -> str:
    lines = str(error).strip().splitlines()
    return (lines[0][:200] if lines else type(error).__name__).rstrip(".")


def first_problem(error: ValidationError, prefix: str = "") -> str:
    """Pydantic's first complaint as 'where: what'."""
    problem = error.errors()[0]
    where = ".".join(str(part) for part in (prefix, *problem["loc"]) if part != "")
    what = problem["msg"].removeprefix("Value error, ").rstrip(".")
    what = what[0].lower() + what[1:]
    return f"{where}: {what}" if where else what


def explain(error: BaseException) -> str:
    """One sentence for any failure."""
    if isinstance(error, InputError):
        return str(error)
    text = str(error).lower()
    if isinstance(error, MemoryError) or "out of memory" in text or "allocate memory" in text:
        return "Memory ran out; try fewer frames, samples or models, or low detail."
    return f"{type(error).__name__}: {first_line(error)}."
