"""Writes the one-sentence headline that says where a run's answers differ."""

from collections import Counter
from collections.abc import Sequence
from string import ascii_uppercase

from decodelens.answers.clustering.reading import read_answer
from decodelens.answers.differences.mentions import is_denial, last_noun
from decodelens.answers.differences.texts import MAX_CHARACTERS, read_question
from decodelens.answers.reasoning import strip_reasoning
from decodelens.evidence.tagging import is_english
from decodelens.records.abbreviation import shorten
from decodelens.records.run import Difference, Run

# These models always have the letters A, B and C, as in components/views/runs.js.
LETTERED = ("SmolVLM-500M-Instruct", "SmolVLM2-500M-Video-Instruct", "SmolVLM-256M-Instruct")
MAX_NAMES = 3
MAX_VALUES = 4


def answer_names(run: Run) -> list[str]:
    """Returns the titles of the cards, matching `titleOf` in components/views/runs.js."""
    ids = [*(model.id for model in run.models), *(m for r in run.results for m in r.models)]
    models = list(dict.fromkeys([*LETTERED, *(name.split("/")[-1] for name in ids)]))
    titles = Counter(r.title or r.method for r in run.results if not r.branch)
    names, seen = [], Counter[str]()
    for result in run.results:
        name = result.title or result.method
        if titles[name] > 1 and result.models:
            name += " " + ascii_uppercase[models.index(result.models[0].split("/")[-1]) % 26]
        seen[name] += not result.branch
        names.append(f"{name} ({seen[name]})" if seen[name] > 1 else name)
    return names


def headline(
    question: str,
    differences: Sequence[Difference],
    names: Sequence[str],
    texts: Sequence[str],
    complete: Sequence[bool],
) -> str:
    """Describes the first difference. An answer that was not compared has an empty text."""
    if not differences:
        return _agreement_headline(question, texts, complete)
    first = differences[0]
    if first.kind == "mention":
        return _mention_headline(first, names, texts, complete)
    parsed_question = read_question(question)
    is_asked = parsed_question.wants == first.kind and first.subject == parsed_question.subject_name
    if first.kind == "answer":
        topic = ""
    elif is_asked:
        topic = f" on the {first.kind}"
    elif first.kind == "count":
        topic = f" on the number of {first.subject}"
    else:
        topic = f" on the colour of the {first.subject}"
    return f"The answers disagree{topic}: {_who_says_what(first, names)}."


def _who_says_what(difference: Difference, names: Sequence[str]) -> str:
    speakers: dict[str, list[str]] = {}
    for name, value in zip(names, difference.values, strict=True):
        if value is not None:
            speakers.setdefault(value, []).append(name)
    clauses = []
    for value, group in list(speakers.items())[:MAX_VALUES]:
        is_plain = difference.kind != "answer" or _needs_no_quotes(value)
        shown = value if is_plain else f"“{shorten(value.rstrip('.'), 50)}”"
        clauses.append(f"{_with_verb(group, 'says', 'say')} {shown}")
    if len(speakers) > MAX_VALUES:
        clauses.append("others say something else")
    return ("; " if any("," in clause for clause in clauses) else ", ").join(clauses)


def _mention_headline(
    difference: Difference, names: Sequence[str], texts: Sequence[str], complete: Sequence[bool]
) -> str:
    """Says which answers mention a thing and which do not. Any that use a synonym are omitted."""
    mentioning, denying, silent, cut_off = [], [], [], False
    for name, value, text, ended in zip(names, difference.values, texts, complete, strict=True):
        if value is None and text:
            silent.append(name)
            cut_off = cut_off or not ended
        elif value and is_denial(value):
            denying.append(name)
        elif value and last_noun(value) == last_noun(difference.subject):
            mentioning.append(name)
    claim = f"{_with_verb(mentioning, 'mentions', 'mention')} the {difference.subject}"
    if denying:
        return f"{claim}, but {_with_verb(denying, 'says', 'say')} “no {difference.subject}”."
    ending = " before being cut off" if cut_off else ""
    return f"{claim}, but {_with_verb(silent, 'does', 'do')} not{ending}."


def _agreement_headline(question: str, texts: Sequence[str], complete: Sequence[bool]) -> str:
    compared = [
        (answer, ended)
        for text, ended in zip(texts, complete, strict=True)
        if (answer := strip_reasoning(text))
    ]
    if len(compared) < 2:
        return (
            f"There is {'only one' if compared else 'no'} answer, so there is nothing to compare."
        )
    answers = {answer for answer, _ in compared}
    limit = "" if all(ended for _, ended in compared) else " before the answers were cut off"
    if len(answers) == 1:
        return f"The {len(compared)} answers are identical{limit and ' as far as they go'}."
    labels = {read_answer(question, answer, ended).label for answer, ended in compared}
    if len(labels) == 1 and _needs_no_quotes(label := labels.pop()):
        return f"Every answer says {label}."
    if not all(is_english(answer[:MAX_CHARACTERS]) for answer in answers):
        return "The answers are not identical, and only English can be compared in detail."
    if any(len(answer) > MAX_CHARACTERS for answer in answers):
        limit = f" in the first {MAX_CHARACTERS:,} characters"
    return f"The wording differs, but no conflict was found{limit}."


def _needs_no_quotes(value: str) -> bool:
    """Whether a final answer reads well without quotation marks."""
    return value in ("yes", "no") or value.replace(".", "", 1).isdecimal()


def _with_verb(names: Sequence[str], singular: str, plural: str) -> str:
    return f"{_listed(names)} {singular if len(names) == 1 else plural}"


def _listed(names: Sequence[str]) -> str:
    if len(names) > MAX_NAMES:
        names = [*names[: MAX_NAMES - 1], f"{len(names) - MAX_NAMES + 1} others"]
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"
