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
from decodelens.evaluation.results import Results, begun_without_system
from decodelens.evaluation.study import make_study
from decodelens.evaluation.subsets import choose
from decodelens.evaluation.variants import expand_grids
from decodelens.events import Status
from decodelens.files import StrPath

Benchmark = Literal["pope", "chair", "mme", "vqa"]
DATA_OPTIONS = ("media", "question", "captions", "synonyms", "split", "config")
DECODING_OPTIONS = Options.__annotations__.keys() - {"messages", "check"} | {"methods", "system"}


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
    judge: str | None = None,
    judge_model: str | None = None,
    ray: str | None = None,
    workers: int | None = None,
    ray_plugins: Sequence[StrPath] = (),
    progress: Callable[[Status], object] = print_notices,
    **options: Any,
) -> SummaryTable:
    """Score methods on `data`, as `decodelens eval` does, and return the summary table.

    Each answer is appended to `out`, and the same call resumes. `options` are those of `compare`,
    and the data's: media, question, captions, synonyms, split and config.
    """
    if kind not in get_args(Benchmark):
        raise InputError(f"The kind is one of {', '.join(get_args(Benchmark))}, not {kind!r}.")
    about = {name: options.pop(name, None) for name in DATA_OPTIONS}
    for name in options.keys() - DECODING_OPTIONS:
        raise TypeError(f"unexpected keyword argument {name!r}")
    dataset = read_dataset(kind, data, **about)
    items = dataset.locate(choose(dataset.items, kind, limit, subset, subset_seed))
    path = Path(out or f"{kind}-results.jsonl")
    if options.get("system") is None and begun_without_system(path):
        options["system"] = ""
    if isinstance(grid, Mapping):
        grid = [f"{name}={','.join(map(str, _listed(values)))}" for name, values in grid.items()]
    options |= {"cache": cache and Path(cache), "seeds": _listed(seeds), "keep_traces": keep_traces}
    more = [*_listed(variants), *expand_grids(_listed(grid))]
    study = make_study(dataset.kind, options, more, suffix, dataset.objects)
    progress(runner.Notice(message=dataset.preview(study.prompt(items[0]), items[0])))
    scorer = open_judge(judge, judge_model, dataset.kind, path)
    execute = on_ray(ray, workers, list(map(Path, _listed(ray_plugins)))) if ray else runner.locally
    with open_journal(path, study.header(dataset.items, dataset.title)) as journal:
        for status in runner.evaluate(study, items, journal, execute):
            progress(status)
    asked = {item.id for item in items}
    outcomes = [outcome for outcome in journal.results.outcomes if outcome.id in asked]
    results = with_added(Results(journal.header, outcomes), {})
    if scorer:
        results = judge_results(results, scorer, path, progress)
        progress(runner.Notice(message=f"The judge's scores are in {judged_path(path)}."))
    table = SummaryTable(results)
    if export:
        exports.export(results, Path(export), [item.id for item in items])
    return table


def _listed(values: Any) -> list[Any]:
    """One text is one entry, and not its letters."""
    return [values] if isinstance(values, str | Path | int | float) else list(values)
