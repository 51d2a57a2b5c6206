"""Refusals that an HTTP client tells apart by their status. Each is still one sentence."""

from decodelens.errors import InputError


class Busy(InputError):
    """The same request may succeed later: the queue is full, or a quota is spent."""


class TooLarge(InputError):
    """The request's body is over its limit."""


class RunFailed(InputError):
    """The run broke down through no fault of the request."""
