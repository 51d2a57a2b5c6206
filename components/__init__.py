"""Views of a run, and the page's scripts. None of them calls a model. Internal."""

from pathlib import Path

VIEWS = Path(__file__).parent / "views"
PAGE = Path(__file__).parent / "page"
