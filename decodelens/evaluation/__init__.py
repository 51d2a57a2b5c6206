"""Data sets, scorers, intervals and coverage curves."""
