"""Each class's outcome, and the table of them in docs/models.md."""

import re
from collections import defaultdict

import transformers as hf

from decodelens.backend.local.loading.loader import why_refused
from tests.support.paths import TOP

PAGE = TOP / "docs" / "models.md"
SECTION = r"(?<=<!-- classes -->\n).*?(?=<!-- end -->)"
PATHS = ("Adapter", "Generic", "Plain")
UNTESTED, FAILS = "Untested: no tiny model could be made", "Fails"


def refusal(model_type: str) -> str | None:
    """Returns the outcome of a class whose default configuration is refused, or None."""
    kind = hf.CONFIG_MAPPING[model_type]
    # A wrapper has no defaults, but is an encoder-decoder whatever it wraps.
    parts = {"encoder": {"model_type": "vit"}, "decoder": {"model_type": "gpt2"}}
    reason = why_refused(kind(**parts) if model_type == "vision-encoder-decoder" else kind())
    return reason and f"Refused: it {reason}"


def write_table(outcomes: dict[str, str]) -> None:
    rows = defaultdict(list)
    for model_type, outcome in sorted(outcomes.items()):
        rows[outcome].append(f"`{model_type}`")
    lines = [f"| outcome | classes | model types in transformers {hf.__version__} |"]
    lines += ["| --- | --- | --- |"]
    for outcome in sorted(rows, key=lambda outcome: (outcome not in PATHS, outcome)):
        lines.append(f"| {outcome} | {len(rows[outcome])} | {', '.join(rows[outcome])} |")
    table = "".join(f"{line}\n" for line in lines)
    PAGE.write_text(re.sub(SECTION, table, PAGE.read_text("utf-8"), flags=re.DOTALL), "utf-8")


def read_table() -> tuple[str, list[tuple[str, str]]]:
    """Returns the version of transformers, and each model type with its outcome."""
    (table,) = re.findall(SECTION, PAGE.read_text("utf-8"), flags=re.DOTALL)
    head, _, *rows = (line.strip("| ").split(" | ") for line in table.splitlines())
    listed = [(name, row[0]) for row in rows for name in re.findall("`(.+?)`", row[2])]
    return head[2].split()[-1], listed
