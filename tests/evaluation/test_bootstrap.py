"""Intervals and results files take little memory, however many items there are."""

import gzip
import subprocess
import sys

import numpy as np
import pytest

from assets import ROOT
from decodelens import InputError
from decodelens.evaluation.reports.bootstrap import resampled_sums
from decodelens.evaluation.results import Column, Graded, Header, Outcome, read_results
from decodelens.records.run import Cost

HEADER = Header(kind="vqa", columns=[Column(label="Greedy", method="greedy", models=["a"])])


def results_text(items):
    def outcome(n):
        answer = Graded(text="猫", verdict="a", counts={"correct": n % 2}, cost=Cost())
        return Outcome(id=str(n), media=f"{n}.png", question="?", answers=[answer])

    return "".join(line.model_dump_json() + "\n" for line in (HEADER, *map(outcome, range(items))))


@pytest.mark.parametrize("images", [1, 7, 1500])
def test_resampling_in_blocks_equals_resampling_with_one_matrix(images):
    values = np.random.default_rng(1).integers(5, size=(2, images))
    columns = [[{"right": value} if value else {"none": 1} for value in row] for row in values]
    drawn = np.random.default_rng(0).multinomial(images, [1 / images] * images, 2000)
    for sums, row in zip(resampled_sums(columns, images), values, strict=True):
        assert sums["right"].tolist() == [row.sum(), *(drawn @ row)]


def test_a_distinct_subtask_for_each_of_20000_images_is_refused():
    with pytest.raises(InputError, match="too many subtasks"):
        resampled_sums([({str(n): 1} for n in range(20_000))], 20_000)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_results_load_in_any_encoding_and_a_truncated_last_line_is_dropped(
    tmp_path, pack, encoding, newline
):
    text = results_text(3).replace("\n", newline)[:-9]
    (tmp_path / "results").write_bytes(pack(text.encode(encoding)))
    outcomes = read_results(tmp_path / "results").outcomes
    assert [(o.id, o.answers[0].text) for o in outcomes] == [("0", "猫"), ("1", "猫")]


def test_gzipped_results_that_are_truncated_or_too_large_are_refused(tmp_path):
    for data, expected in (
        (gzip.compress(results_text(3).encode())[:-20], "damaged or cut off"),
        (gzip.compress(bytes(1_000_001)), "limit of 1 MB"),
    ):
        (tmp_path / "results").write_bytes(data)
        with pytest.raises(InputError, match=expected):
            read_results(tmp_path / "results", megabytes=1)


CAPPED = """
import pathlib, re, resource, sys
from decodelens.evaluation.reports.summary import summarise
from decodelens.evaluation.results import read_results
used = 1024 * int(re.search(r"VmData:\\s*(\\d+)", open("/proc/self/status").read())[1])
resource.setrlimit(resource.RLIMIT_DATA, (used + 250 * 10**6,) * 2)
summary = summarise(read_results(pathlib.Path(sys.argv[1])))
print(*summary.lines[0].metrics[summary.main])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.slow
def test_twenty_thousand_items_are_summarised_within_250_mb(tmp_path):
    (tmp_path / "results").write_text(results_text(20_000), encoding="utf-8")
    command = [sys.executable, "-c", CAPPED, str(tmp_path / "results")]
    output = subprocess.check_output(command, text=True, timeout=120, cwd=ROOT.parent)
    margin = 1.96 * 50 / 20_000**0.5
    expected = [50, 50 - margin, 50 + margin]
    assert list(map(float, output.split())) == pytest.approx(expected, abs=0.06)
