"""`decodelens.evaluate`, which the `eval` command calls too. docs/evaluation.md describes it."""

import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, get_args

from decodelens.api import Options
from decodelens.errors import InputError
from decodelens.evaluation import runner
from decodelens.evaluation.columns import with_added
from decodelens.evaluation.journal import open_journal
from decodelens.evaluation.judging import judge_results, judged_path, open_judge
from decodelens.evaluation.ray_executor import on_ray
from decodelens.evaluation.readers.dataset import read_dataset
from decodelens.evaluation.reports import exports
from decodelens.evaluation.reports.table import SummaryTable
from decodelens.evaluation.results import Results, begun_header
from decodelens.evaluation.study import make_study
from decodelens.evaluation.subsets import choose
from decodelens.evaluation.variants import expand_grids
from decodelens.files import StrPath
from decodelens.records.events import Status

Benchmark = Literal["pope", "chair", "mme", "vqa"]
DATA_OPTIONS = ("media", "question", "captions", "synonyms", "split", "config", "columns")
DECODING_OPTIONS = Options.__annotations__.keys() - {"messages"} | {"methods", "system"}


def print_notices(status: Status) -> None:
    if isinstance(status, runner.Notice):
        print(status.message, file=sys.stderr)


def evaluate(
    kind: Benchmark,
    data: StrPath,
    *,
    out: StrPath | None = None,
    limit: int | None = None,
    subset: int | None = None,
    subset_seed: int = 0,
    variants: Sequence[str] = (),
    grid: Mapping[str, Sequence[Any]] | Sequence[str] = (),
    seeds: Sequence[int] = (),
    keep_traces: bool = False,
    suffix: str | None = None,
    export: StrPath | None = None,
    cache: StrPath | None = None,
    batch_size: int | None = None,
    judge: str | None = None,
    judge_model: str | None = None,
    judge_unclear: bool = False,
    ray: str | None = None,
    workers: int | None = None,
    ray_plugins: Sequence[StrPath] = (),
    progress: Callable[[Status], object] = print_notices,
    **options: Any,
) -> SummaryTable:
    """Score decoding methods on a data set, as `decodelens eval` does.

    Each item's answers are appended to `out` as they finish. Repeating the call resumes the
    evaluation from that file.

    Args:
        kind: The benchmark: "pope", "chair", "mme" or "vqa".
        data: A file, a folder, or a data set's id on the Hub.
        out: The results file. The default is `KIND-results.jsonl`.
        limit: Run only this many items, from the start of the data.
        subset: Run only this many items, drawn at random.
        subset_seed: The seed that draws the subset.
        variants: Extra rows of the table, each a method with changed settings, such as
            "ated alpha=0".
        grid: A variant for each combination of values, as in {"ated.alpha": [0, 0.5]}.
        seeds: Run every method but greedy under each seed, and report the mean.
        keep_traces: Keep every item's run, and not only those where the methods disagree.
        suffix: Replaces the text that is appended to each question.
        export: A folder for the answers in the official scorers' formats.
        cache: A folder that keeps image features for later runs.
        batch_size: How many items are decoded at once. By default the free memory decides.
        judge: The address of an OpenAI-compatible server that grades the answers.
        judge_model: The name of the grading model on that server.
        judge_unclear: Send the judge only the answers that the rules could not read.
        ray: The address of a Ray cluster to run on.
        workers: The number of Ray workers.
        ray_plugins: The plug-in files that each Ray worker loads.
        progress: Called with each status, which has a `message`.
        **options: The options of `compare` except `messages`, and the options that describe the
            data: media, question, captions, synonyms, split, config and columns. With
            `check=True`, each answer records its doubted claims.

    Returns:
        A list with a dict of figures for each method. It prints as the command's tables.

    Raises:
        InputError: If the data or an option is invalid, or if `out` holds an evaluation that ran
            under different conditions.

    Example:
        >>> table = decodelens.evaluate("vqa", "questions.csv", methods=["camd"], subset=200)
        >>> table[-1]["accuracy"], table[-1]["unclear"]
    """
    if kind not in get_args(Benchmark):
        raise InputError(f"The kind is one of {', '.join(get_args(Benchmark))}, not {kind!r}.")
    data_options = {name: options.pop(name, None) for name in DATA_OPTIONS}
    for name in options.keys() - DECODING_OPTIONS:
        raise TypeError(f"unexpected keyword argument {name!r}")
    if judge_unclear and not judge:
        raise InputError("--judge-unclear needs a --judge and its --judge-model.")
    path = Path(out or f"{kind}-results.jsonl")
    old_header = begun_header(path)
    if (
        old_header
        and old_header.kind == "unlabelled"
        and not (data_options["columns"] or data_options["question"])
    ):
        # The evaluation was started without reading any references.
        data_options["columns"] = {"answers": "none"}
    dataset = read_dataset(kind, data, **data_options)
    items = dataset.locate(choose(dataset.items, kind, limit, subset, subset_seed))
    if isinstance(grid, Mapping):
        grid = [f"{name}={','.join(map(str, _listed(values)))}" for name, values in grid.items()]
    options |= {"cache": cache and Path(cache), "seeds": _listed(seeds), "keep_traces": keep_traces}
    options["batch_size"] = batch_size
    all_variants = [*_listed(variants), *expand_grids(_listed(grid))]
    study = make_study(
        dataset.kind, options, all_variants, suffix, dataset.objects, resume_from=path
    )
    progress(runner.Notice(message=dataset.preview(study.prompt(items[0]), items[0])))
    scorer = open_judge(judge, judge_model, dataset.kind, path)
    execute = on_ray(ray, workers, list(map(Path, _listed(ray_plugins)))) if ray else runner.locally
    with open_journal(path, study.header(dataset.items, dataset.title)) as journal:
        for status in runner.evaluate(study, items, journal, execute):
            progress(status)
    item_ids = {item.id for item in items}
    outcomes = [outcome for outcome in journal.results.outcomes if outcome.id in item_ids]
    header = journal.header.model_copy(update={"planned": len(items)})
    results = with_added(Results(header, outcomes), {})
    if scorer:
        results = judge_results(results, scorer, path, progress, only_unclear=judge_unclear)
        progress(runner.Notice(message=f"The judge's scores are in {judged_path(path)}."))
    table = SummaryTable(results)
    if export:
        exports.export(results, Path(export), [item.id for item in items])
    return table


def _listed(values: Any) -> list[Any]:
    """A single value becomes a list of one, so that a string is not split into letters."""
    return [values] if isinstance(values, str | Path | int | float) else list(values)
