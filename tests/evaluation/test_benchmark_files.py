"""Reads each benchmark's columns from the Hub's parquet layout and VLMEvalKit's TSV layout."""

import base64
import csv
import pickle
import random
import tracemalloc

import pyarrow
import pytest

from app.commands.cli import main
from decodelens import InputError
from decodelens.evaluation.readers.dataset import read_dataset
from decodelens.evaluation.readers.items import by_pictures, conversation, load_pictures
from decodelens.evaluation.results import read_results
from tests.support.tables import colours, picture, png, write


def write_tsv(path, *rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter="\t", quoting=csv.QUOTE_ALL).writerows(rows)
    return path


def read(tmp_path, *rows, kind="vqa"):
    data = read_dataset(kind, write(tmp_path / "set.parquet", *rows))
    return data, data.locate(data.items)


MMBENCH = {"index": 7, "question": "Who?", "hint": "nan", "A": "cat", "B": "None", "C": "nan"}
MMBENCH |= {"D": None, "answer": "B", "image": picture("red"), "category": "pets", "source": "x"}
SCIENCE = {"question": "How many?", "hint": "Count.", "choices": ["1", "2", "0"], "answer": 1}
MMMU = {"id": "validation_Art_1", "question": "Is <image 3> like <image 1>?", "answer": "A"}
MMMU |= {"options": "['Yes', \"It's not\"]", "question_type": "multiple-choice"}
MMMU |= {"image_1": picture("red"), "image_2": None, "image_3": picture("blue")}


def test_an_mmbench_row_drops_nan_cells_and_keeps_an_option_called_none(tmp_path):
    data, (item,) = read(tmp_path, MMBENCH)
    assert (item.id, item.question, item.truth) == ("7", "Who?\nA. cat\nB. None", ("B",))
    assert (item.subtask, colours(item), data.ignored) == ("pets", ["red"], ("source",))


def test_a_test_split_with_withheld_answers_is_unlabelled(tmp_path):
    for withheld in ("?", "nan", "", None):
        data, (item,) = read(tmp_path, MMBENCH | {"answer": withheld})
        assert (data.kind, item.truth) == ("unlabelled", ())


def test_scienceqa_counts_from_zero_and_may_have_no_picture(tmp_path):
    data, items = read(tmp_path, SCIENCE | {"image": picture("red")}, SCIENCE | {"answer": 2})
    assert items[0].question == "Count.\nHow many?\nA. 1\nB. 2\nC. 0"
    assert [(item.truth, colours(item)) for item in items] == [(("B",), ["red"]), (("C",), [])]
    assert "Items with no picture are asked as text: 1 of 2." in data.notes


def test_mmmu_puts_each_picture_where_it_is_named(tmp_path):
    open_question = MMMU | {"id": "2", "options": "[]", "answer": "['24/7', '3.429']"}
    _, (item, open_item) = read(tmp_path, MMMU, open_question)
    assert item.question == "Is <image 2> like <image 1>?\nA. Yes\nB. It's not"
    parts = conversation(item.question, load_pictures(item, 4), None).messages[0].parts
    assert [part.frames[0].getpixel((0, 0))[0] for part in parts[1::2]] == [0, 255]
    assert (open_item.options, open_item.truth) == ((), ("24/7", "3.429"))


def test_mathvista_uses_its_query_column_as_the_prompt(tmp_path):
    row = {"pid": "1", "question": "x?", "image": "images/1.jpg", "decoded_image": picture("blue")}
    query = "Hint: give the letter.\nQuestion: x?\nChoices:\n(A) 2\n(B) 1"
    multiple_choice = row | {"query": query, "choices": ["2", "1"], "answer": "1"}
    _, items = read(
        tmp_path, multiple_choice, row | {"pid": "2", "query": "When?", "answer": "[2014, 2016]"}
    )
    assert [(item.question, item.truth, colours(item)) for item in items] == [
        (query, ("B",), ["blue"]),
        ("When?", ("[2014, 2016]",), ["blue"]),
    ]


def test_textvqa_keeps_all_ten_references(tmp_path):
    answers = ["7"] * 9 + ["seven"]
    row = {"question_id": 5, "question": "?", "answers": answers, "image": picture("red")}
    assert read(tmp_path, row)[1][0].truth == tuple(answers)


def test_mme_pairs_its_questions_by_their_id(tmp_path):
    row = {"question": "Is it?", "image": picture("red"), "category": "count"}
    rows = [row | {"question_id": f"count/{n // 2}.png", "answer": "Yes"} for n in range(4)]
    _, items = read(tmp_path, *rows, kind="mme")
    assert [item.media for item in items] == ["count/0.png"] * 2 + ["count/1.png"] * 2
    assert len({item.id for item in items}) == 4


def test_pope_names_a_picture_by_its_content_where_paths_repeat(tmp_path):
    row = {"question_id": "1", "question": "Is there?", "answer": "no"}
    shown = enumerate(["red", "blue", "red"])
    rows = [row | {"id": str(n), "image": picture(colour, "image.png")} for n, colour in shown]
    _, items = read(tmp_path, *rows, kind="pope")
    assert [item.id for item in items] == ["0", "1", "2"]
    assert items[0].media == items[2].media != items[1].media
    assert [len(group) for group in by_pictures(items)] == [2, 1]


def test_a_vlmevalkit_tsv_resolves_shared_pictures_and_groups_rotations(tmp_path):
    red, blue = (base64.b64encode(png(c) + bytes(200_000)).decode() for c in ("red", "blue"))
    path = write_tsv(
        tmp_path / "set.tsv",
        ["index", "question", "A", "B", "answer", "image", "image_path"],
        [1.0, 'Two\nlines, "quoted"?', "x", "y", "A", red, "1.jpg"],
        [1000001, "Rotated?", "y", "x", "B", 1, "1.jpg"],
        [2, "<image> or <image>?", "x", "y", "B", str([blue, red]), "2.jpg"],
    )
    data = read_dataset("vqa", path)
    items = pickle.loads(pickle.dumps(data.locate(data.items)))
    assert [colours(item) for item in reversed(items)] == [["blue", "red"], ["red"], ["red"]]
    assert items[0].question.startswith('Two\nlines, "quoted"?\nA. x')
    assert items[2].question.startswith("<image 1> or <image 2>?")
    assert [(item.rotation_group, item.rotations) for item in items] == [("1", 2)] * 2 + [("2", 1)]


def test_a_picture_that_changed_after_the_file_was_read_is_refused(tmp_path):
    _, (item,) = read(tmp_path, MMBENCH)
    write(tmp_path / "set.parquet", MMBENCH | {"image": picture("blue")})
    with pytest.raises(InputError, match="has changed since"):
        colours(item)


@pytest.mark.parametrize("name", ["set.parquet", "set.tsv"])
def test_pictures_are_not_held_in_memory(tmp_path, name):
    noise = random.Random(0).randbytes(50_000)
    contents = [b"\xff\xd8\xff" + b"%03d" % n + noise for n in range(200)]
    if name == "set.tsv":
        rows = ([base64.b64encode(content).decode(), "?"] for content in contents)
        write_tsv(tmp_path / name, ["image", "question"], *rows)
    else:  # The parquet file has a single row group.
        rows = ({"image": {"bytes": content}, "question": "?"} for content in contents)
        write(tmp_path / name, *rows, write_batch_size=4, use_dictionary=False)
    before, arrow = pyarrow.total_allocated_bytes(), 0
    tracemalloc.start()
    try:
        for item, content in zip(read_dataset("vqa", tmp_path / name).items, contents, strict=True):
            assert item.pictures[0].read() == content
            arrow = max(arrow, pyarrow.total_allocated_bytes() - before)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak + arrow < sum(map(len, contents)) / 2


def test_items_with_zero_one_and_two_pictures_run_and_resume(tmp_path, pair, capsys):
    text_only = MMMU | {"id": "0", "question": "Why?", "image_1": None, "image_3": None}
    path = write(
        tmp_path / "set.parquet",
        MMMU,
        text_only,
        text_only | {"id": "1", "image_1": picture("red")},
    )
    command = ["eval", "vqa", str(path), "--models", ",".join(map(str, pair)), "--methods", "ated"]
    command += ["--max-new-tokens", "2", "--out", str(out := tmp_path / "out.jsonl")]
    assert main([*command, "--limit", "1"]) == main(command) == 0
    assert "B. It's not\n             Answer with the option's letter" in capsys.readouterr().err
    outcomes = read_results(out).outcomes
    assert [(outcome.error, len(outcome.answers)) for outcome in outcomes] == [("", 3)] * 3
