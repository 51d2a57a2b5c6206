"""The tags that open and close a model's reasoning block."""

import re
from collections.abc import Set

_NAME = r"(?:(?:seed:)?think(?:ing)?|thoughts?|reasoning)"
REASONING_TAG = re.compile(
    rf"(?P<opening><{_NAME}>|\[{_NAME}\]|◁think▷|<\|channel>thought|<\|channel\|>analysis"
    r"|<\|(?:begin_of_thought|start_thinking)\|>)"
    rf"|</{_NAME}>|\[/{_NAME}\]|◁/think▷|<channel\|>|<\|channel\|>final<\|message\|>"
    r"|<\|(?:end_of_thought|end_thinking)\|>",
    re.IGNORECASE,
)


def tag_tokens(names: Set[str]) -> set[str]:
    """Selects the token names that are a reasoning tag, or part of a channel's tag."""
    parts = {"<|channel>"} | ({"<|channel|>", "<|message|>"} if "<|channel|>" in names else set())
    return {name for name in names if name in parts or REASONING_TAG.fullmatch(name)}
