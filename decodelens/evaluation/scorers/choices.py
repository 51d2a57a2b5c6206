"""Finds the option that a clause of a multiple-choice answer names, by letter or by text."""

import re

from decodelens.evaluation.scorers.matching import same_value
from decodelens.evaluation.scorers.phrases import phrase_words
from decodelens.evaluation.scorers.question import Question

_LETTER = r"(?:(?:the )?(?:option|choice|letter|answer)(?: is)?:? )?[(\[]?([a-z])[)\]]?"
_LETTERS = re.compile(rf"(?:both )?{_LETTER}(?:(?:,|,? and|,? or| ?/) ?{_LETTER})*", re.I)


def read_letters(options: dict[str, str], text: str) -> str:
    """Returns the sorted letters if the text is only option letters, or "?" for several guesses."""
    if text.isupper() and len(set(text)) == len(text) > 1 and set(text) <= options.keys():
        # "AC" may be the text of an option, such as a side of a triangle, or just a word.
        return "".join(text) if [*text] == sorted(text) and text not in options.values() else ""
    if not _LETTERS.fullmatch(text):
        return ""
    letters = set(re.findall(r"\b[A-Z]\b", text.upper()))
    if not letters <= options.keys() or (len(letters) > 1 and text in options.values()):
        return ""
    return "?" if re.search(r" or |/", text) else "".join(sorted(letters))


def with_bare_letters(options: dict[str, str], text: str) -> str:
    """Shortens "B. dog" and "dog (B)" to "(B)", and ends the clause after a leading letter."""
    for letter, option in options.items():
        if len(option) > 1 and text.rstrip(".").lower() == option.lower():
            return f"({letter})"
        # In "A cat", the A may be an article.
        mark = rf"\({letter}\)|{letter}(?:[.):]| -)|(?-i:(?!A [a-z]){letter}) "
        words = re.escape(option)
        cited = rf"(?:{mark}) ?(?:{words}|\({words}\))|{words} \({letter}\)"
        if option:
            text = re.sub(rf"(?i)(?<![\w∠-])(?:{cited})(?!\w|[.,/]\d)", f"({letter})", text)
    lead = r"(?m)^((?:[Oo]ption )?\(?[A-Za-z](?:\)?(?:[:,]| -)|\))) (?!(?:or|and|is)\b|[(/])"
    lead += r"(?![A-Za-z](?:[,.]|$| and| or))"  # Not the start of a list such as "A, C".
    return re.sub(lead, lambda match: f"{match[1].rstrip(' :,-')}. ", text) if options else text


def named_letters(question: Question, text: str) -> set[str]:
    return set(re.findall(r"\b(?!^A \w|I \w)[A-Z]\b", text)) & question.options.keys()


def option_by_text(question: Question, value: str) -> str:
    """Returns the letter of the one option that matches a value. Exact wording is preferred."""
    options, words = [item for item in question.options.items() if item[1]], phrase_words(value)
    exact = [letter for letter, text in options if text.lower() == value.lower()]
    matching = exact or [letter for letter, text in options if same_value(question, value, text)]
    matching = [
        letter for letter in matching if phrase_words(question.options[letter]) == words
    ] or matching
    return matching[0] if len(matching) == 1 else ""
