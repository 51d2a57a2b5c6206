"""Checks DecodeLens on tiny random checkpoints of transformers' image-text classes."""
