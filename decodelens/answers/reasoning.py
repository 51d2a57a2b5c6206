"""Removes the reasoning blocks that a model writes before or around its answer."""

from decodelens.backend.reasoning_tags import REASONING_TAG


def answer_spans(text: str) -> list[tuple[int, int]]:
    """Finds the parts of a text that lie outside its reasoning blocks.

    A closing tag with no opening tag ends a block that began with the text, because some chat
    templates put the opening tag in the prompt. A block that never closes runs to the end.

    Args:
        text: A model's whole output.

    Returns:
        The start and end offset of each part, in order. No part is empty.

    Example:
        >>> answer_spans("<think>A cat?</think>A dog.")
        [(21, 27)]
    """
    spans: list[tuple[int, int]] = []
    start, in_block = 0, False
    for tag in REASONING_TAG.finditer(text):
        if not tag["opening"]:
            if not in_block:
                spans.clear()
            start, in_block = tag.end(), False
        elif not in_block:
            spans.append((start, tag.start()))
            in_block = True
    if not in_block:
        spans.append((start, len(text)))
    return [(start, end) for start, end in spans if start < end]


def trailing_opening_tag(prompt: str) -> str:
    """Finds the tag with which a prompt opens a reasoning block for the model to continue.

    Args:
        prompt: A rendered prompt, or its end.

    Returns:
        The opening tag if only white space follows it, and otherwise an empty string.

    Example:
        >>> trailing_opening_tag("assistant\\n<think>\\n")
        '<think>'
    """
    tags = (tag for tag in REASONING_TAG.finditer(prompt) if not prompt[tag.end() :].strip())
    return next((tag["opening"] or "" for tag in tags), "")


def strip_reasoning(text: str) -> str:
    """Removes the reasoning blocks of a text, and the white space around them.

    Args:
        text: A model's whole output.

    Returns:
        The remaining parts, one per line. A text with no block is returned unchanged, and a text
        that was cut off inside its reasoning becomes empty.

    Example:
        >>> strip_reasoning("It barks.\\n</think>\\nA dog.")
        'A dog.'
    """
    if not REASONING_TAG.search(text):
        return text
    return "\n".join(filter(None, (text[start:end].strip() for start, end in answer_spans(text))))


def blank_reasoning(text: str) -> str:
    """Replaces the reasoning blocks of a text with spaces, so that offsets stay valid.

    Args:
        text: A model's whole output.

    Returns:
        A text of the same length, in which the answer has not moved.

    Example:
        >>> blank_reasoning("Hm</think>Yes")
        '          Yes'
    """
    parts, position = [], 0
    for start, end in answer_spans(text):
        parts += [" " * (start - position), text[start:end]]
        position = end
    return "".join(parts).ljust(len(text))
