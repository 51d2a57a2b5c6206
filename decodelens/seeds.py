"""Independent seeds for the streams of one run."""

import hashlib


def derive_seed(seed: int, *stream: str | int) -> int:
    digest = hashlib.sha256(repr((seed, *stream)).encode()).digest()
    return int.from_bytes(digest[:7])
