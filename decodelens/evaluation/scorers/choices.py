"""Multiple choice: a question's options, and the one that an answer takes."""

import re
from string import ascii_uppercase

from decodelens.evaluation.scorers.text import declines, words

_LINE = r"(?m)^[ \t]*(?:\({0}\)|{0}[.):])[ \t]*"
_INLINE = r"(?<!\S)(?:\({0}\)|{0}[.):])[ \t]*"
_CAPITAL = re.compile(r"(?<![\w'°/+&-])(?:([A-Z])(?![\w'+#&]|-(?! )|\.\w)|(?<=\()([a-z])(?=\)))")
_LONE = re.compile(r"[\s*\"'(\[$]*(?:(?:option|choice) )?([a-z])(?:[\s*\"')\]$.:]*$|[.):] )", re.I)
_CHOSEN = re.compile(r"\b(?:is|it's|be|choose|pick|select|go with|say):? (?:option )?\(?$", re.I)
_REFUSED_BEFORE = re.compile(
    r"(?:\b(?:not|neither|nor|than|unlike|instead of|except|out|eliminate)|n't)"
    r"(?: be)?(?: options?| choice)? \(?(?:[A-Z]\)?,? (?:or |and )?\(?)*$",
    re.IGNORECASE,
)
_REFUSED_AFTER = re.compile(
    r"(?:\)?,? (?:and |or )?\(?[A-Z]\b)*[.):]*(?: \w+){0,2}? (?:(?:is|are|seems) "
    r"(?:not|wrong|incorrect|false|unlikely)|(?:is|does|ca|are)n't|cannot|does not)\b"
)
# What follows the letter A, and never the article or the pronoun I.
_AFTER_LETTER = r" (?:is|because|since|as|and|or|seems|fits|matches|[-–—(])"
_JOINED = re.compile(r"\)?(?:,|,? and|,? or| ?/| &)? \(?|[,/]")


def read_options(question: str) -> dict[str, str]:
    """By letter: lines such as "A. cat", or else "(A) cat (B) dog" within a line."""
    for form in (_LINE, _INLINE):
        # The last list, since a hint may hold one of its own.
        for start in [*re.finditer(_mark(form, "A"), question)][::-1][:20]:
            marks = [start]
            for letter in ascii_uppercase[1:]:
                if not (found := re.compile(_mark(form, letter)).search(question, marks[-1].end())):
                    break
                marks.append(found)
            if len(marks) > 1:
                ends = [*(mark.start() for mark in marks[1:]), len(question)]
                texts = (question[m.end() : end] for m, end in zip(marks, ends, strict=True))
                firsts = (text.partition("\n")[0].strip(" ,;\r") for text in texts)
                return dict(zip(ascii_uppercase, firsts, strict=False))
    return {}


def _mark(form: str, letter: str) -> str:
    lower = rf"|(?<!\S)\(?{letter.lower()}\) ?" if form == _INLINE else ""
    return form.format(letter) + lower


def read_reference(options: dict[str, str], reference: str) -> str:
    """Its letters, from "b", "(B)", "B. dog", "dog" or "A, C"; none where it is no option."""
    named = [letter for letter, text in options.items() if _same_text(text, reference)]
    lone = _LONE.match(reference)
    if lone and lone[1].upper() in options and (lone.end() == len(reference) or not named):
        return lone[1].upper()
    if named:
        return named[0]
    several = re.sub(r"\band\b|[\s,]", "", reference)
    return "".join(sorted(set(several))) if set(several) <= options.keys() else ""


def read_letters(options: dict[str, str], final: str) -> str:
    """The letters that an answer takes: one as a rule, and none where it names no letter."""
    lone = _LONE.match(final)
    if lone and lone.end() == len(final) and lone[1].upper() in options:
        return lone[1].upper()
    if named := [letter for letter, text in options.items() if _same_text(text, final)]:
        return named[0]
    if re.fullmatch(r"[A-Z]{2,}\.?", final) and set(final) - {"."} <= options.keys():
        return "".join(sorted(set(final) - {"."}))
    lone = lone or re.match(r"([a-z]) (?:because|since|is)\b", final)
    if lone and lone[1].islower():
        final = final[: lone.start(1)] + lone[1].upper() + final[lone.end(1) :]
    found = [mark for mark in _CAPITAL.finditer(final) if _is_choice(mark, options)]
    if not found or declines(final):
        return ""
    chosen = [mark for mark in found if _is_chosen(mark)]
    leads = not final[: found[0].start()].strip(" *\"'([$")
    listing = len(re.findall(r"(?m)^\W*[A-Z][.):]", final)) > 1
    if leads and not listing and not re.match(r"\)? (?:is|seems) (?!the|corr|right)", final[1:]):
        group = _run(found)
    elif chosen:
        group = _run(found[found.index(chosen[-1]) :])
    else:
        group = found
    letters = {mark[0].upper() for mark in group}
    hedged = " or " in final[group[0].start() : group[-1].end()]
    return "?" if hedged and len(letters) > 1 else "".join(sorted(letters))


def _same_text(option: str, text: str) -> bool:
    return bool(option) and option.casefold().strip(" .") == text.casefold().strip(" .")


def _is_choice(mark: re.Match[str], options: dict[str, str]) -> bool:
    letter, text = mark[0].upper(), mark.string
    before, after = text[: mark.start()][-60:], text[mark.end() :][:80]
    if letter not in options or _REFUSED_BEFORE.search(before) or _REFUSED_AFTER.match(after):
        return False
    own = words(options[letter])
    if re.match(r" \w", after) and not re.match(_AFTER_LETTER + r"(?!\w)", after):
        starts = not before.strip() or before.rstrip(" ")[-1] in ".!?:\n"
        restates = bool(own) and words(after)[: len(own)] == own
        if (letter == "I" or (letter == "A" and starts)) and not restates:
            return False
    # "Vitamin C" and "point B" are the words of an option.
    last = words(before)[-1:] if before.endswith(" ") else []
    pair = f" {' '.join([*last, letter.lower()])} "
    return not (last and any(pair in f" {' '.join(words(o))} " for o in options.values()))


def _is_chosen(mark: re.Match[str]) -> bool:
    after = r"[.):]*(?: \w+){0,2}? is (?:the )?(?:correct|right|best|answer)|\)? (?:matches|fits)\b"
    before = mark.string[: mark.start()][-30:]
    return bool(_CHOSEN.search(before) or re.match(after, mark.string[mark.end() :]))


def _run(marks: list[re.Match[str]]) -> list[re.Match[str]]:
    """The first, and those that are listed with it: "A, B and C", or "A. cat or B. dog"."""
    run = marks[:1]
    for mark in marks[1:]:
        between = mark.string[run[-1].end() : mark.start()]
        listed = re.fullmatch(r"[.)] [\w ]{1,30}?(?:,|,? or|,? and)? \(?", between)
        if not _JOINED.fullmatch(between) and not (
            listed and mark.string[mark.end() :][:1] in ".)"
        ):
            break
        run.append(mark)
    return run
