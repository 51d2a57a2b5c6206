"""A loaded model at work: prompts, caches and forward passes."""
