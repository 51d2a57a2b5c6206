"""Example media, recorded runs and published results. Internal."""

from pathlib import Path

ROOT = Path(__file__).parent
EXAMPLES = ROOT / "examples"
RECORDINGS = ROOT / "recordings"
RESULTS = ROOT / "results"
