"""The tiny random checkpoints, which `decodelens doctor` uses too."""

from decodelens.doctor.tiny_models import NAMES, SPREAD, TINY, save_family, save_scorer

__all__ = ["NAMES", "SPREAD", "TINY", "save_family", "save_scorer"]
