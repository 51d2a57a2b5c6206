"""How columns get their roles: by their headers, by a column map, or not at all."""

import json
import pickle
import re

import pytest
from openpyxl import Workbook

from decodelens import InputError
from decodelens.evaluation.readers.dataset import read_dataset
from decodelens.evaluation.readers.uploads import read_uploads
from tests.support.tables import colours, picture, touch, write

ROW = ["a.png", "What is it?", "cup"]
FORMATS = ["csv", "jsonl", "keyed.json", "nested.json", "xlsx", "parquet"]


def save(tmp_path, header, row=ROW, suffix="csv"):
    path, entry = tmp_path / f"set.{suffix}", dict(zip(header, row, strict=True))
    if suffix == "parquet":
        return write(path, entry)
    if suffix == "xlsx":
        book = Workbook()
        for cells in (["My set"], header, row):
            book.active.append(cells)
        book.save(path)
    elif suffix == "csv":
        path.write_text(f"My set\n{';'.join(header)}\n{';'.join(row)}\n", encoding="utf-8")
    else:
        wrapped = {"keyed.json": {"1": entry}, "nested.json": {"data": [entry]}}
        path.write_text(json.dumps(wrapped.get(suffix, entry)))
    return path


def first_row(path, **options):
    item = read_dataset("vqa", path, **options).items[0]
    return [item.media, item.question, *item.truth]


@pytest.mark.parametrize(
    "header",
    [
        "Images,Questions,Answers",
        "File name,Question text,Correct response",
        "Photos,Prompts,Expected outputs",
        "imageId,Q,A",
        "image_src,user_prompt,gt_answer",
        "Input picture,Query,Solution",
        "VIDEO FILE NAME,Question (English),Answer(s)",
        "gif_name,Instructions,Ground truth label",
    ],
)
def test_a_header_is_recognised_by_its_role_noun_among_other_words(tmp_path, header):
    assert first_row(save(tmp_path, header.split(","))) == ROW


def test_the_plainest_header_wins_and_a_second_answer_column_is_reported(tmp_path):
    header = (
        "image,question,answer,image_id,image_path,Question (German),answer_type,Expected answer"
    )
    path = save(tmp_path, header.split(","), [*ROW, "7", "b.png", "Was?", "word", "mug"])
    assert first_row(path) == ROW
    (note,) = read_dataset("vqa", path).notes
    assert note.startswith("The answers were read from 'answer', and not from 'Expected answer'.")
    assert first_row(path, columns=["answer=expected ANSWER"])[2] == "mug"


@pytest.mark.parametrize("suffix", FORMATS)
def test_unknown_headers_are_listed_and_can_be_mapped(tmp_path, suffix):
    path, columns = save(tmp_path, ["Bild", "Frage", "Lösung"], suffix=suffix), {}
    for role, header in (("question", "Frage"), ("media", "Bild"), ("answers", "Lösung")):
        with pytest.raises(InputError) as refusal:
            read_dataset("vqa", path, columns=columns)
        for part in ("'Bild', 'Frage', 'Lösung'", "media,question,answers", f"--column {role}="):
            assert part in str(refusal.value)
        columns[role] = header
    assert first_row(path, columns=columns) == ROW


@pytest.mark.parametrize("header", ["Model answer", "Response", "Key", "Animal type", "答案"])
def test_a_column_that_may_hold_the_answers_must_be_mapped_or_excluded(tmp_path, header):
    path = save(tmp_path, ["image", "question", header])
    with pytest.raises(InputError, match=f"'{header}' may hold them"):
        read_dataset("vqa", path)
    assert first_row(path, columns={"answers": header}) == ROW
    for none in ({"answers": None}, ["answers=none"]):
        assert read_dataset("vqa", path, columns=none).kind == "unlabelled"


@pytest.mark.parametrize("header", ["Notes", "image_width", "answer_type", "Unnamed: 0", ""])
def test_a_metadata_column_needs_no_mapping(tmp_path, header):
    assert read_dataset("vqa", save(tmp_path, ["image", "question", header])).kind == "unlabelled"


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"answers": "Kye"}, "no column 'Kye' for the answers.\nThe headers found are 'image'"),
        ({"question": "Frage"}, "no column for the question"),
        ({"reply": "Key"}, "role is one of media, question, answers"),
        (["Key"], "ROLE=HEADER"),
        ({"answers": 3}, "must be text"),
        ({"answers": "Key,image"}, "Only one column"),
    ],
)
def test_a_wrong_column_map_is_refused(tmp_path, columns, expected):
    with pytest.raises(InputError, match=re.escape(expected)):
        read_dataset("vqa", save(tmp_path, ["image", "question", "Key"]), columns=columns)


def test_several_columns_can_be_mapped_to_the_pictures_and_to_the_options(tmp_path):
    row = {"before": picture("red"), "after": picture("blue"), "question": "Which came first?"}
    path = write(tmp_path / "set.parquet", row | {"x": "blue", "y": "red", "answer": "red"})
    items = read_dataset("vqa", path, columns=["media=before,after", "options=x, y"]).items
    (item,) = pickle.loads(pickle.dumps(items))
    assert (item.question, item.truth) == ("Which came first?\nA. blue\nB. red", ("B",))
    assert colours(item) == ["red", "blue"]


def test_an_empty_answers_column_points_to_the_column_that_may_hold_them(tmp_path):
    path = save(tmp_path, ["image", "question", "Key", "answer"], [*ROW, ""])
    assert "If one of 'Key' holds them, use --column" in read_dataset("vqa", path).notes[0]


def test_a_table_without_media_is_asked_as_text_only_on_request(tmp_path):
    path = save(tmp_path, ["question", "answer"], ROW[1:])
    with pytest.raises(InputError, match="no column for the media"):
        read_dataset("vqa", path)
    assert first_row(path, columns=["media=none"]) == ["", *ROW[1:]]


def test_uploads_are_found_under_the_names_that_the_server_gave_them(tmp_path):
    from gradio_client.utils import strip_invalid_filename_characters as upload_name

    names, table = ["wow!.png", "pics/R&D #1?.png", "con.png"], tmp_path / "set.csv"
    files = touch(tmp_path, *(upload_name(name.removeprefix("pics/")) for name in names))
    table.write_text("Bild,question\n" + "".join(f"{name},What?\n" for name in names))
    items = read_uploads([table, *files], "", {"media": "Bild"}, upload_name).items
    assert [(item.media, item.pictures[0].path) for item in items] == [
        *zip(names, files, strict=True)
    ]
    table.write_text("image,question\nwow!.png,What?\nwow.png,What?\n")
    with pytest.raises(InputError, match=r"both uploaded as wow\.png"):
        read_uploads([table, *files], "", None, upload_name)
