"""Example media, recorded runs, published results, and the page's styles. Internal."""

from pathlib import Path

ROOT = Path(__file__).parent
EXAMPLES = ROOT / "examples"
RECORDINGS = ROOT / "recordings"
RESULTS = ROOT / "results"
