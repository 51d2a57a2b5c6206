"""Independent seeds for the streams of one run."""

import hashlib


def derive_seed(seed: int, *stream: str | int) -> int:
    digest = hashlib.sha256(repr((seed, *stream)).encode()).digest()
    return int.from_bytes(digest[:7])


def media_seed(seed: int, sha256: str) -> int:
    """An evaluation's seed for one file: with one for all, they would draw the same numbers."""
    return derive_seed(seed, sha256) % 2**31
