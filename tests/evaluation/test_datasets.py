import csv
import io
import json
from datetime import date

import pytest
from openpyxl import Workbook

from decodelens import InputError
from decodelens.evaluation.readers.dataset import read_dataset
from decodelens.evaluation.readers.items import Item, about_file
from decodelens.evaluation.readers.mme import read_mme
from decodelens.evaluation.readers.picture_files import find_media
from decodelens.evaluation.readers.questions import read_questions
from decodelens.evaluation.readers.uploads import read_uploads
from tests.support.tables import touch

ROWS = [{"media": "a.png", "question": "Größe, bitte?", "answers": ["2", "two"]}]
EXPECTED = [Item("1", "a.png", "Größe, bitte?", ("2", "two"), pictures=about_file("a.png"))]


def read(tmp_path, content):
    (tmp_path / "set").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_questions(tmp_path / "set").items


def table(*rows):
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


def items_for(*names):
    return [Item("", name, "", pictures=about_file(name)) for name in names]


@pytest.mark.parametrize(
    "content",
    [
        'media,question,answers\na.png,"Größe, bitte?",2|two\n',
        "\ufeffMedia;QUESTION;Answers\r\n\r\na.png;Größe, bitte?;2 | two\r\n;;\r\n",
        "My test set;;\n\nimage;prompt;label\na.png;Größe, bitte?;['2', 'two']",
        "sep=;\nanswers;notes;question;file name\n2|two;;Größe, bitte?;a.png\n".encode("cp1252"),
        'media\tquestion\tanswers\na.png\tGröße, bitte?\t[2, "two"]\n'.encode("utf-16"),
        "\ufeff" + json.dumps(ROWS[0]) + "\r\n\r\n",
        json.dumps(ROWS, indent=2),
        json.dumps({"name": "mine", "data": ROWS}),
        json.dumps({"1": ROWS[0]}, indent=1),
        'Image;Question;Expected answer\na.png;"<image>\nGröße, bitte?";2|two\n',
        "image;question;answer\na.png;Größe, bitte? <image>;2<OR>two\n",
    ],
)
def test_a_question_set_is_read_from_common_formats_encodings_and_headers(tmp_path, content):
    assert read(tmp_path, content) == EXPECTED


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("image,file,question\na,b,c\n", "'image' and 'file' could each be the media"),
        ("a.png,What?,2\n", "needs a header row"),
        ("media,question\n", "holds no questions"),
        ("media,question\na.png,\n", "Line 2 of set has no question"),
        ("media,question\na.png,Red, or blue?\n", "more cells than the header"),
        ('media,question\na.png,"What?\nb.png,Who?\n', "stray quotation mark"),
        ("media,question,answer\na.png,What?,2\nb.png,Who?,\n", "item 2 has no answer"),
        (json.dumps(ROWS[0]) + "\n{oops\n", "Line 2 of set is not valid JSON"),
        ("image,question,A,B,answer\na.png,What?,cat,dog,C\n", "'C', which is not one of its"),
        ("image,question,A,B,answer\na.png,What?,cat,dog,A. dog\n", "not one of its options"),
        ("image,question,options\na.png,What?,cat or dog\n", "needs its options as a list"),
        (f"image,question\n/9j/{'A' * 501},What?\n", "cut off or is not base64"),
        (b"PAR1 and no more", "damaged or cut off"),
        ("version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"PK\x03\x04\x00\x00", "not a text file"),
    ],
)
def test_a_malformed_question_set_gets_an_error_that_names_the_fault(tmp_path, content, expected):
    with pytest.raises(InputError, match=expected):
        read(tmp_path, content)


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("['1,000', 'red, white']", ("1,000", "red, white")),
        ("['red' 'crimson']", ("red", "crimson")),
        ("[{'answer': 'red', 'answer_id': 1}]", ("red",)),
        ("[red, crimson]", ("red", "crimson")),
    ],
)
def test_answer_lists_are_read_from_a_tsv_with_bare_quotes_and_a_repeated_header(
    tmp_path, cell, expected
):
    header = "image\tquestion\tground_truth\n"
    (item,) = read(tmp_path, f'{header}a.png\t"Stop" is where?\t{cell}\n{header}')
    assert (item.question, item.truth) == ('"Stop" is where?', expected)


def test_mme_is_read_with_one_question_file_per_image(tmp_path):
    touch(
        tmp_path, "art/images/1.png", "art/questions_answers_YN/1.txt", "count/2.jpg", "count/2.txt"
    )
    items = find_media(read_mme(tmp_path), tmp_path)
    assert [(item.subtask, item.pictures[0].path.name) for item in items[::2]] == [
        ("art", "1.png"),
        ("count", "2.jpg"),
    ]


def test_a_pope_json_file_is_read_as_json_lines(tmp_path):
    row = {"question_id": 9, "image": "a.jpg", "text": "Is there a dog?", "label": "Yes"}
    (tmp_path / "pope.json").write_text(
        json.dumps(row) + "\n" + json.dumps(row | {"question_id": 0})
    )
    items = read_questions(tmp_path / "pope.json", kind="pope").items
    assert [(item.id, item.truth) for item in items] == [("9", ("yes",)), ("0", ("yes",))]


def test_mme_finds_the_image_in_each_subtasks_folder(tmp_path):
    for subtask in ("color", "count"):
        (tmp_path / f"{subtask}.txt").write_text(
            '1.jpg\tIs it?\tYes\n\n"1.jpg"\tIs it not?\t"No"\t\n'
        )
        (tmp_path / subtask).mkdir()
        (tmp_path / subtask / "1.jpg").touch()
    items = find_media(read_mme(tmp_path), tmp_path)
    assert [item.pictures[0].path.parent.name for item in items] == [
        "color",
        "color",
        "count",
        "count",
    ]


def test_windows_paths_are_found_and_missing_files_named(tmp_path):
    (tmp_path / "pics").mkdir()
    (tmp_path / "pics" / "a.png").touch()
    names = ["pics\\a.png", "C:\\Users\\me\\pics\\A.PNG"]
    found = find_media(items_for(*names), tmp_path)
    assert all(item.pictures[0].path.samefile(tmp_path / "pics" / "a.png") for item in found)
    with pytest.raises(InputError, match=r"0\.png, 1\.png, 2\.png and 2 more"):
        find_media(items_for(*(f"{n}.png" for n in range(5))), tmp_path)


@pytest.mark.parametrize("header", ["answer", "answers"])
def test_brackets_and_bars_inside_one_answer_do_not_split_it(tmp_path, header):
    unsplit = "[10, 20, 110, 220];[0, 5];[0.5,-1];[[1, 2], [3, 4]];[0, 2π];[a, b];[-inf, 3];[H+]"
    unsplit += r";[0, \pi];[1/2, 3];|x|;|x - 1| + 2;y = |x| + 1;2|x|;P(A|B);{x | x > 0};AB || CD"
    split = {"2|3|4": ("2", "3", "4"), "A+|A plus": ("A+", "A plus"), "red|pink|": ("red", "pink")}
    cells = [*unsplit.split(";"), *split]
    items = read(tmp_path, table(["image", "question", header], *(["a", "?", c] for c in cells)))
    assert [item.truth for item in items] == [split.get(cell, (cell,)) for cell in cells]


def test_a_json_list_of_numbers_is_one_answer_unless_the_key_is_plural(tmp_path):
    rows = [{"answer": [1, 2, 3, 4]}, {"answers": [2, 3]}, {"answers": [[0, 5], [0, 6]]}]
    items = read(tmp_path, json.dumps([{"image": "a", "question": "?"} | row for row in rows]))
    assert [item.truth for item in items] == [("[1, 2, 3, 4]",), ("2", "3"), ("[0, 5]", "[0, 6]")]


@pytest.mark.parametrize(
    "cells",
    [
        {"A": "cat", "B": "dog", "C": "", "answer": "b"},
        {"Option A": "cat", "Option B": "dog", "answer": "B. dog"},
        {"choice_1": "cat", "choice_2": "dog", "answer": "2"},
        {"a0": "cat", "a1": "dog", "answer": "1"},
        {"a1": "cat", "a2": "dog", "answer": "1"},
        {"options": "['A. cat', 'B. dog']", "answer": "(B)"},
        {"options": "{'A': 'cat', 'B': 'dog'}", "answer": "B"},
        {"choices": "cat|dog", "answer": "Dog"},
    ],
)
def test_options_reach_the_prompt_and_the_reference_is_a_letter(tmp_path, cells):
    (item,) = read(tmp_path, table(["image", "question", *cells], ["a", "Who?", *cells.values()]))
    assert (item.question, item.truth) == ("Who?\nA. cat\nB. dog", ("B",))


def test_numeric_answers_are_interpreted_the_same_way_for_the_whole_column(tmp_path):
    def letters(*answers):
        rows = (["a", "?", "['2', '1', '7']", answer] for answer in answers)
        items = read(tmp_path, table(["image", "question", "choices", "answer"], *rows))
        return "".join(item.truth[0] for item in items)

    assert (letters(2, 7), letters(2, 0), letters(2, 3), letters(2, 1)) == ("AC", "CA", "BC", "AB")
    assert "could be positions from 0" in read_questions(tmp_path / "set").notes[0]


def test_the_preview_names_what_is_ignored(tmp_path):
    (tmp_path / "set.csv").write_text(
        "image,question,My notes,category\na.png,What?,blurred,things\n"
    )
    data = read_dataset("vqa", tmp_path / "set.csv")
    assert data.preview("What? Briefly.", data.items[0]).splitlines() == [
        "The first item, 1, as it was read:",
        "  pictures   a.png",
        "  prompt     What? Briefly.",
        "  reference  none",
        "  category   things",
        "Ignored columns: My notes.",
        "set.csv has no answers, so nothing is scored.",
    ]


def test_workbook_cells_are_read_as_excel_displays_them(tmp_path):
    book = Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Questions")
    for row in (["My set"], [], ["Image", "Question", "Answer", "Added"]):
        sheet.append(row)
    for answer in (2, 0.1 + 0.2, True, 0.25, 7):
        sheet.append(["a.png", "What?", answer, date(2026, 1, 2)])
    sheet["C7"].number_format, sheet["C8"].number_format = "0%", "000"
    book.save(tmp_path / "set.xlsx")
    items, ignored, notes = read_questions(tmp_path / "set.xlsx")
    assert [item.truth[0] for item in items] == ["2", "0.3", "yes", "25%", "007"]
    assert ignored == ("Added",) and "only 'Questions' was read" in notes[0]
    sheet.append(["a.png", "What share?", date(2026, 1, 2)])  # Excel turns 1/2 into this date.
    book.save(tmp_path / "set.xlsx")
    with pytest.raises(InputError, match=r"Row 9 of set\.xlsx, under Answer, holds a date"):
        read_questions(tmp_path / "set.xlsx")


def test_mme_is_read_from_the_unpacked_archive_or_any_of_its_subtask_folders(tmp_path):
    inner = "color/1.png color/1.txt posters/images/1.jpg posters/questions_answers_YN/1.txt"
    inner += " eval_tool/Your_Results/color.txt eval_tool/readme.txt readme.txt color/._1.txt"
    touch(tmp_path / "MME_Benchmark", *inner.split())
    (tmp_path / "MME_Benchmark/posters/images/downloads.txt").write_text("1.jpg\n")
    for folder in ("", "MME_Benchmark"):
        data = read_dataset("mme", tmp_path / folder)
        found = [item.pictures[0].path for item in data.locate(data.items)]
        assert [item.subtask for item in data.items[::2]] == ["color", "posters"]
        assert [path.name for path in found] == ["1.png", "1.png", "1.jpg", "1.jpg"]
    for subtask in ("color", "posters"):
        data = read_dataset("mme", tmp_path / "MME_Benchmark" / subtask)
        assert [item.id for item in data.locate(data.items)] == [f"{subtask}:1:1", f"{subtask}:1:2"]


def test_a_same_named_file_in_another_folder_is_never_used(tmp_path):
    touch(tmp_path, "train/001.jpg", "002.jpg", "color/3.jpg")
    for name in ("val/001.jpg", "/data/val/001.jpg", "val/002.jpg"):
        with pytest.raises(InputError, match="the data names a different folder"):
            find_media(items_for(name), tmp_path)
    with pytest.raises(InputError, match="Not found"):
        find_media(items_for("val2017/001.jpg"), tmp_path / "train", chosen=True)
    assert find_media(items_for("images/001.jpg"), tmp_path / "train", chosen=True)
    assert find_media(items_for("001.jpg", "coco/train/001.jpg"), tmp_path)
    (tmp_path / "count.txt").write_text("3.jpg\tIs it?\tYes\n")
    with pytest.raises(InputError, match="Not found"):
        find_media(read_mme(tmp_path / "count.txt"), tmp_path)


def test_uploads_match_across_unicode_forms_and_same_names_in_two_folders_are_refused(tmp_path):
    (picture,) = touch(tmp_path, "cafe\u0301.png")
    (tmp_path / "set.csv").write_text("image,question\npics/Caf\xe9.png,What?\n", encoding="utf-8")
    (item,) = read_uploads([tmp_path / "set.csv", picture], "").items
    assert item.pictures[0].path == picture
    (tmp_path / "set.csv").write_text("image,question\na/café.png,?\nb/café.png,?", "utf-8")
    with pytest.raises(InputError, match="are in different folders"):
        read_uploads([tmp_path / "set.csv", picture], "")
