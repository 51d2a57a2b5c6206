"""The LaTeX table for a paper, and the choice of a table's metrics."""

import csv
import re
import shutil
import subprocess

import pytest

from assets import RESULTS
from decodelens import InputError
from decodelens.evaluation.reports.documents import latex_table, write_report
from decodelens.evaluation.reports.table import SummaryTable
from decodelens.evaluation.results import read_results
from tests.support.results import results, yes_no

HOSTILE = r"*[1] =a_b & 5% $x^2$ \input{y} <i>|#~ -- ?` é ð 猫 🙂" + "\n\nW" + "W" * 60
ARTICLE = r"""\documentclass[twocolumn]{article}
\usepackage{booktabs}
\begin{document}
See Table~\ref{tab:seeds}.
%s
\end{document}
"""


def scoring(right_answers, items=50):
    """Builds results in which each 'method model seed' column gets its first N items right."""
    return results({name: [1] * n + [0] * (items - n) for name, n in right_answers.items()})


def with_seeds():
    return scoring({"greedy a": 20, "vcd a": 35, "vcd a 1": 40, "vcd a 2": 45, "camd a": 21})


def relabelled(evaluation):
    """Gives the columns the labels that an evaluation would."""
    for column in evaluation.header.columns:
        column.label = column.method + (f" seed={column.seed}" if column.seed else "")
    return evaluation


def grid(*settings):
    evaluation = scoring(
        {"greedy": 5} | {f"ated m{n}": n % 12 for n in range(len(settings))}, items=12
    )
    for column, values in zip(evaluation.header.columns[1:], settings, strict=True):
        column.label = " ".join(["ated", *(f"{name}={value}" for name, value in values.items())])
        column.models, column.settings = ["a", "org/b"], values
    return evaluation


def unlabelled():
    evaluation = relabelled(scoring({"greedy": 0, "vcd": 3}, items=12))
    evaluation.header.kind = "unlabelled"
    for answer in (answer for outcome in evaluation.outcomes for answer in outcome.answers):
        answer.counts = {"changed": answer.counts["correct"]}
    return evaluation


def rows_of(table):
    return [line.removesuffix(r" \\").split(" & ") for line in table.splitlines() if " & " in line]


def test_the_default_table_has_the_main_metric_and_one_cost():
    table = latex_table({"": relabelled(with_seeds())}, "My table_1")
    no_spread = r"\phantom{\scriptsize \,$\pm$\,10.0}"
    assert rows_of(table) == [
        ["Method", r"Accuracy$\uparrow$", "Passes"],
        ["Greedy", f"40.0{no_spread}", "3.0"],
        # The three seeds score 70, 80 and 90.
        ["VCD", r"\textbf{80.0}{\scriptsize\,$\pm$\,10.0}", "3.0"],
        # CAMD differs from greedy on one image.
        ["CAMD", r"42.0\rlap{$^\dagger$}" + no_spread, "3.0"],
    ]
    for part in (r"\begin{table}", r"\label{tab:my-table-1}", "over 3 seeds", "from Greedy is"):
        assert part in table


def test_each_varied_setting_has_a_column():
    evaluation = grid({"alpha": 0.0, "top_k": 5}, {"alpha": -0.5, "top_k": 5})
    assert [row[:4] for row in rows_of(latex_table({"": evaluation}, "t"))] == [
        ["Method", "Model", r"$\alpha$", "Top k"],
        ["Greedy", "A", r"\textendash{}", r"\textendash{}"],
        ["ATED", "A+B", "0", "5"],
        ["ATED", "A+B", "$-$0.5", "5"],
    ]


def test_several_files_share_rows_and_each_has_its_best_score_in_bold():
    files = {"one": scoring({"greedy": 40, "vcd": 10}), "two": scoring({"greedy": 5, "vcd": 25})}
    files["one"].header.columns[1].settings = {"beta": 0.1}
    files["two"].header.columns[1].settings = {"beta": 0.2}
    blank = r"\textendash{}"
    assert rows_of(latex_table(files, "t", ["accuracy"]))[2:] == [
        ["Greedy", blank, r"\textbf{80.0}", "10.0"],
        ["VCD", "0.1", "20.0", blank],
        ["VCD", "0.2", blank, r"\textbf{50.0}"],
    ]


def test_the_lowest_chair_score_is_the_best():
    evaluation = read_results(RESULTS / "captions.jsonl.gz")
    table, figures = (
        latex_table({"": evaluation}, "t", ["chair_s", "recall"]),
        SummaryTable(evaluation),
    )
    best = min(row["CHAIR_s"] for row in figures), max(row["recall"] for row in figures)
    assert set(re.findall(r"textbf\{(.*?)\}", table)) == {f"{value:.1f}" for value in best}


def test_approximate_superseded_unfinished_and_unclear_results_get_table_notes():
    evaluation = results({"greedy": [1, 1, 0], "vcd": ["?", "?", 1], "camd": [1, 1, 1]})
    evaluation.header.planned = 6
    evaluation.header.columns[1].variant = "top-k approximation"
    evaluation.header.columns[2].superseded = "earlier rules"
    table = latex_table({"": evaluation}, "t")
    assert [row[0] for row in rows_of(table)[1:]] == ["Greedy", "VCD$^{1}$", "CAMD$^{2}$"]
    assert "$^{1}$A reduced form on a served model: top-k approximation." in table
    assert "$^{2}$Superseded: earlier rules." in table
    assert "Unfinished: 3 of 6 items are done. Unclear answers count as wrong (0 to 2" in table
    assert "inconclusive: there are under 10 images" in table


def test_unlabelled_results_rank_nothing(tmp_path):
    evaluation = unlabelled()
    table = latex_table({"": evaluation}, "t")
    assert rows_of(table)[1:] == [["Greedy", "0.0", "3.0"], ["VCD", "25.0", "3.0"]]
    write_report({"one": evaluation, "two": evaluation}, tmp_path / "t.md", None)
    for text in (table, (tmp_path / "t.md").read_text("utf-8"), str(SummaryTable(evaluation))):
        assert set(re.findall(r"\w+ is better|Better and worse|inconclusive|in bold", text)) == {
            "method is better"  # This is part of "no method is better or worse".
        }


def test_metrics_choose_the_columns_of_every_kind_of_table(tmp_path):
    files = {"pope": yes_no(("No", "Yes"), ("No", "No"))}
    for name in ("t.tex", "t.md", "t.csv"):
        write_report(files, tmp_path / name, None, ["tokens", "Said_Yes"])
    assert rows_of((tmp_path / "t.tex").read_text())[2] == ["VCD", "0.0", "50.0"]
    assert "| method | tokens | said yes |" in (tmp_path / "t.md").read_text()
    with (tmp_path / "t.csv").open(encoding="utf-8-sig", newline="") as file:
        _, vcd = csv.DictReader(file)
    assert (vcd["said yes"], vcd["status"], "accuracy" in vcd) == ("50.0", "Finished.", False)


@pytest.mark.parametrize(
    ("name", "metrics", "expected"),
    [
        ("t.tex", ["bleu"], "no metric named 'bleu'. Choose among: accuracy, unclear, tokens, pas"),
        ("t.md", ["seconds"], "no metric named 'seconds'"),
        ("t.csv", [], "empty"),
        ("t.tex", ["F1"], "vqa has none of those metrics. Add one of: accuracy"),
        ("t.svg", ["accuracy"], "Only a table takes metrics"),
    ],
)
def test_metrics_that_the_results_lack_are_refused(tmp_path, name, metrics, expected):
    files = {"vqa": scoring({"greedy": 1}, items=2), "pope": yes_no(("No", "Yes"))}
    with pytest.raises(InputError, match=expected):
        write_report(files, tmp_path / name, None, metrics)
    assert not list(tmp_path.iterdir())


def hard_tables():
    hostile = grid({"prefix": HOSTILE}, {"prefix": "b"})
    hostile.header.title = hostile.header.columns[0].label = HOSTILE
    hostile.header.columns[1].label = "ated prefix=x"
    hostile.header.columns[1].variant = hostile.header.columns[0].models[0] = HOSTILE
    wide = grid(*({f"long_setting_{n}": 1000 * row for n in range(16)} for row in range(3)))
    published = {name: read_results(RESULTS / f"{name}.jsonl.gz") for name in ("captions", "vqa")}
    return {
        "seeds": {"": relabelled(with_seeds())},
        "grid": {"": grid(*({"alpha": n / 10, "weighting": "inverse_entropy"} for n in range(60)))},
        "unlabelled": {"": unlabelled()},
        "hostile": {HOSTILE: hostile, "plain": with_seeds()},
        "wide": {"": wide},
        "many-files": {f"results-of-set-{n}": scoring({"greedy": n}, 12) for n in range(9)},
        "captions": {"": published["captions"]},
        "published": published,
    }


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_tables_fit_a_two_column_article(tmp_path):
    tables = {name: latex_table(files, name) for name, files in hard_tables().items()}
    for name in ("seeds", "grid", "unlabelled", "captions"):
        assert "table*" not in tables[name], name
    (tmp_path / "paper.tex").write_text(ARTICLE % "\n".join(tables.values()), "utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "paper.tex"]
    status = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False).returncode
    log = (tmp_path / "paper.log").read_text("latin-1")
    assert re.findall(r"(?m)^!.*|Overfull.*|Float too large.*|Missing character.*", log) == []
    assert status == 0
    assert r"\newlabel{tab:seeds}{{1}" in (tmp_path / "paper.aux").read_text("latin-1")
