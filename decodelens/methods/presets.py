"""Named sets of settings. A method's own defaults are the papers'."""

from decodelens.trace import Value

PRESETS: dict[str, dict[str, dict[str, Value]]] = {
    "paper": {},
}
