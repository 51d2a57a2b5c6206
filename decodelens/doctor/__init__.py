"""`decodelens doctor`: a self-check on random weights. docs/devices.md describes it."""
