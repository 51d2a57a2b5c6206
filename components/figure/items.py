"""Builds a sheet from items of a results file, with one row for each."""

import difflib
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from decodelens.errors import InputError, explain
from decodelens.evaluation import results as stored
from decodelens.evaluation.results import Graded, Outcome, Results
from decodelens.media import Media
from decodelens.media.pictures import describe
from decodelens.records.run import Disagreement, MediaInfo, MessageInfo, Result, Run
from decodelens.seeds import media_seed

from .cells import add_remarks, make_cell
from .columns import choose_columns, name_columns
from .disputes import disputed_words
from .runs import plain_title
from .sheet import Cell, Column, Options, Row, Sheet, Span

# These copy the method registry's titles, since importing it loads torch. A test compares them.
TITLES = {
    "adaptive_consistency": "Adaptive consistency",
    "beam": "Beam search",
    "best_of_n": "Best of N",
    "beta_bernoulli": "Beta-Bernoulli stop",
    "checked": "Checked (ours)",
    "dola": "DoLa",
    "expected_improvement": "Expected-improvement stop",
    "farsight": "FarSight",
    "greedy": "Greedy",
    "sample": "Sampling",
    "self_consistency": "Self-consistency",
    "threshold": "Threshold stop",
} | {name: name.upper() for name in "ated camd cgd ed icd m3id opera pai sid vcd".split()}
MEDIA_HINT = "`decodelens report --media FOLDER` says where the pictures are."
SHORT_ANSWER = 40  # Characters. A wrong answer of this length is coloured as a whole.


@dataclass(frozen=True)
class Items:
    """Some items of a results file, and what is needed to show them."""

    results: Results
    ids: Sequence[str | int]
    # Reads an item's pictures from their files. The list is empty if there are no such files.
    load_pictures: Callable[[Outcome], list[Media]]
    # Finds where answers differ, for results that do not record it.
    compare: Callable[[Run], Disagreement]


def sheet_of_items(items: Items, options: Options) -> Sheet:
    results, header = items.results, items.results.header
    outcomes = _find_outcomes(results, items.ids)
    sources = _columns(results)
    columns = choose_columns(list(sources), options.columns)
    sheet = Sheet(columns, [], name_columns(columns, options), header.title, _conditions(header))
    comparing = header.kind == "unlabelled"
    for outcome in outcomes:
        pictures = _pictures(items, outcome, sheet.warnings)
        answers = [_answer(results, outcome, sources[column]) for column in columns]
        item_results = [answer.result for answer in answers if answer]
        item_run = _input(outcome, pictures, item_results)
        # Short graded answers need no shading of disputed words, and CHAIR marks its own words.
        is_long = any(len(result.text) > SHORT_ANSWER for result in item_results)
        if header.kind == "unlabelled" or (is_long and header.kind != "chair"):
            item_run.disagreement = _stored_disagreement(outcome, item_results)
        if (
            comparing
            and not item_run.disagreement
            and len({result.text for result in item_results}) > 1
        ):
            try:
                item_run.disagreement = items.compare(item_run)
            except Exception as error:  # The figure is still useful without the shading.
                sheet.warnings.append(f"The disputed words are not shaded. {explain(error)}")
                comparing = False
        sheet.rows.append(_row(header, outcome, item_run, answers))
    add_remarks(sheet)
    return sheet


@dataclass
class _Answer:
    graded: Graded
    result: Result
    run: Run | None


def _find_outcomes(results: Results, ids: Sequence[str | int]) -> list[Outcome]:
    outcomes = {outcome.id: outcome for outcome in results.outcomes}
    item_ids = list(dict.fromkeys(map(str, ids)))
    if not item_ids:
        raise InputError("Choose at least one item.")
    for item_id in item_ids:
        if item_id not in outcomes:
            near = _near_ids(item_id[:200], results.outcomes)
            hint = f" The nearest ids are {', '.join(map(repr, near))}." if near else ""
            first = ", ".join(map(repr, list(outcomes)[:3]))
            hint = hint or (f" Its ids begin with {first}." if first else "")
            raise InputError(f"The results have no item {item_id[:200]!r}.{hint}")
    return [outcomes[item_id] for item_id in item_ids]


def _near_ids(item_id: str, outcomes: Sequence[Outcome]) -> list[str]:
    """Suggests items whose id or picture name contains `item_id`, and then similar ids."""
    text = item_id.casefold()
    containing = [o.id for o in outcomes if text in o.id.casefold() or text in o.media.casefold()]
    similar = difflib.get_close_matches(item_id, [o.id for o in outcomes], n=5, cutoff=0.5)
    return list(dict.fromkeys([*containing[:5], *similar]))[:5]


def _columns(results: Results) -> dict[Column, stored.Column]:
    """Returns the columns in the file's order of methods, grouping each method's variants."""
    header, columns = results.header, {}
    runs = [run for outcome in results.outcomes for run in outcome.runs]
    for position, source in enumerate(header.all_columns, 1):
        matches = ((run, r) for run in runs for r in run.results if _made_by(source, r))
        run, result = next(matches, (None, None))
        words = source.label.split()
        column = Column(
            method=source.method,
            title=_title(source, result),
            models=source.models,
            settings=source.settings,
            labels=[source.name, source.label],
            positions={position},
            changes=[word for word in words if "=" in word and not word.startswith("models=")],
            preset=run.preset if run else "",
            caveat=", ".join(filter(None, [source.variant, source.superseded])),
            is_default=position <= len(header.columns),
        )
        if result and not any(word.startswith("preset=") for word in words):
            named = {word.partition("=")[0] for word in words}
            column.changes += [
                f"{name}={result.settings.get(name)}"
                for name in result.changed
                if name not in named
            ]
        columns[column] = source
    methods = list(dict.fromkeys(source.method for source in header.all_columns))
    unseeded = {
        column: re.sub(r" seed=\d+$", "", source.label) for column, source in columns.items()
    }
    variants = list(dict.fromkeys(unseeded.values()))
    order = sorted(columns, key=lambda c: (methods.index(c.method), variants.index(unseeded[c])))
    for column in order:  # If a method ran with several seeds, the default seed is labelled too.
        repeated = list(unseeded.values()).count(unseeded[column]) > 1
        if repeated and any(s.seed is not None for s in columns.values()):
            seed = columns[column].seed
            column.changes += [f"seed={header.settings.get('seed', 0)}"] * (seed is None)
    return {column: columns[column] for column in order}


def _title(column: stored.Column, result: Result | None) -> str:
    """A plug-in's title comes from a saved run, unless that run has a variant's label instead."""
    if column.method in TITLES or not result or "=" in result.title:
        return TITLES.get(column.method, column.method)
    return plain_title(result)


def _made_by(column: stored.Column, result: Result) -> bool:
    """Whether the column made the result. A run names helper models as `org/name@COMMIT`."""
    pins = {
        source: f"{source.partition('@')[0]}@{commit}"
        for source, commit in (column.revisions or {}).items()
    }
    pinned = {name: pins.get(str(value), value) for name, value in column.settings.items()}
    is_alike = (column.method, column.models) == (result.method, result.models)
    return is_alike and result.settings in (pinned, column.settings)


def _answer(results: Results, outcome: Outcome, column: stored.Column) -> _Answer | None:
    """Returns the column's answer, with its full result if the item has a saved run."""
    header = results.header
    if (graded := outcome.by_key(header.columns).get(column.key)) is None:
        return None
    seed = header.settings.get("seed", 0) if column.seed is None else column.seed
    run_seed = media_seed(seed, outcome.sha256)
    for run in sorted(outcome.runs, key=lambda run: run.seed != run_seed):
        for result in run.results:
            if _made_by(column, result) and result.text == graded.text:
                return _Answer(graded, result.model_copy(), run)
    finish = graded.finish or ("length" if _looks_cut_off(graded, header) else "eos")
    fields = column.model_dump(include={"method", "models"})
    return _Answer(
        graded, Result(**fields, text=graded.text, cost=graded.cost, finish=finish), None
    )


def _looks_cut_off(graded: Graded, header: stored.Header) -> bool:
    """Older files do not record how an answer ended, so this guesses from length and ending."""
    limit = header.settings.get("max_new_tokens")
    used_all = isinstance(limit, int) and graded.cost.tokens == limit * max(graded.samples, 1)
    return used_all and not graded.text.rstrip().endswith((".", "!", "?"))


def _stored_disagreement(outcome: Outcome, answers: Sequence[Result]) -> Disagreement | None:
    """Returns a saved run's differences in the order of `answers`, if it has all their texts."""
    for run in outcome.runs:
        index_by_text = {result.text: index for index, result in enumerate(run.results)}
        if run.disagreement and all(answer.text in index_by_text for answer in answers):
            order = [index_by_text[answer.text] for answer in answers]
            differences = [
                difference.model_copy(
                    update={
                        "values": [difference.values[index] for index in order],
                        "spans": [difference.spans[index] for index in order],
                    }
                )
                for difference in run.disagreement.differences
                if len(difference.values) == len(run.results)
            ]
            return Disagreement(headline="", differences=differences)
    return None


def _pictures(items: Items, outcome: Outcome, warnings: list[str]) -> list[MediaInfo]:
    """Returns the pictures from their files if those are unchanged, or else stored thumbnails."""
    if not outcome.media:
        return outcome.thumbnails
    problem = ""
    try:
        if loaded := items.load_pictures(outcome):
            return list(map(describe, loaded))
    except InputError as error:
        problem = str(error)
    pictured = items.results.pictured_by(outcome)
    if pictured.thumbnails:
        if problem or pictured.run is None:  # Only a run's thumbnails are sharp enough for print.
            problem = problem or f"{outcome.media} was not found."
            warnings.append(f"{problem} Its thumbnail is shown in its place. {MEDIA_HINT}")
        return pictured.thumbnails
    problem = problem or f"{outcome.media} was not found."
    warnings.append(f"{problem} The results hold no thumbnail, so its name is shown. {MEDIA_HINT}")
    return [MediaInfo(kind="image", name=outcome.media, frames=[])]


def _input(outcome: Outcome, pictures: list[MediaInfo], answers: list[Result]) -> Run:
    """Converts the item to a run, whose question is worded as in the data set."""
    run = Run(
        prompt=outcome.question,
        seed=0,
        media=pictures[0] if pictures else None,
        more_media=pictures[1:],
        messages=[MessageInfo(role="user", content=[*range(len(pictures)), outcome.question])],
        results=[],
    )
    # Copy only the fields that a comparison reads. Claims are valid only in their original run.
    fields = {"method", "title", "models", "text", "finish"}
    run.results = [Result(**answer.model_dump(include=fields)) for answer in answers]
    return run


def _row(
    header: stored.Header, outcome: Outcome, item_run: Run, answers: Sequence[_Answer | None]
) -> Row:
    topic, spans = disputed_words(item_run, item_run.results)
    disputed = iter(spans.get(id(result), []) for result in item_run.results)
    cells = [_graded_cell(answer, next(disputed)) if answer else None for answer in answers]
    references = [text for text, _ in Counter(outcome.truth).most_common(3)]
    return Row(
        item_run,
        cells,
        item_id=outcome.id,
        reference="" if header.kind == "chair" else " / ".join(references),
        remark=f"This item failed: {outcome.error[:300]}" if outcome.error else "",
        topic=topic,
        runs=outcome.runs,
    )


def _graded_cell(answer: _Answer, disputed: list[Span]) -> Cell:
    graded, spans, unnamed = answer.graded, list(disputed), []
    invented = re.fullmatch(r"invents (?!nothing$)(.+)", graded.verdict)
    for name in invented[1].split(", ") if invented and "hallucinated" in graded.counts else ():
        matches = re.finditer(rf"\b{re.escape(name)}(?:e?s)?\b", graded.text, re.IGNORECASE)
        found = [Span(*match.span(), "hallucinated") for match in matches]
        spans += found
        unnamed += [] if found else [name]  # The answer used a synonym, which is not recorded.
    cell = make_cell(answer.result, answer.run, spans)
    if unnamed:
        cell.remarks.append(f"hallucinates: {', '.join(unnamed)}")
    if graded.unclear:
        cell.remarks.append("not graded: unclear")
    elif graded.credit is not None and 0 < graded.credit < 1:
        cell.remarks.append(f"{graded.credit:.0%} right")
    elif graded.credit is not None:
        cell.verdict = "right" if graded.credit else "wrong"
    if cell.verdict == "wrong" and not disputed and 0 < len(cell.text) <= SHORT_ANSWER:
        cell.spans.insert(0, Span(0, len(cell.text), "wrong"))
    return cell


def _conditions(header: stored.Header) -> list[str]:
    settings, sentences = header.settings, []
    if suffix := settings.get("suffix"):
        sentences.append(f"The models were also told: “{suffix}”")
    if isinstance(system := settings.get("system"), str) and system:
        sentences.append(f"System prompt: “{system}”")
    if "seed" in settings and all(column.seed is None for column in header.columns):
        sentences.append(f"Seed {settings['seed']}.")
    if "max_new_tokens" in settings:
        sentences.append(f"Token limit {settings['max_new_tokens']}.")
    return sentences
