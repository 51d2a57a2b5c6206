"""Views of a run. None of them calls a model. Internal."""
