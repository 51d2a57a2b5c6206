import json

import pytest

from decodelens import InputError
from decodelens.evaluation.readers.datasets import find_media, read_mme, read_questions
from decodelens.evaluation.readers.items import Item

ROWS = [{"media": "a.png", "question": "Größe, bitte?", "answers": ["2", "two"]}]
EXPECTED = [Item("1", "a.png", "Größe, bitte?", ("2", "two"))]


def read(tmp_path, content):
    (tmp_path / "set").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_questions(tmp_path / "set")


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
    ],
)
def test_a_set_as_people_save_it(tmp_path, content):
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
        ("id,media,question\n7,a.png,What?\n7,b.png,Who?\n", "id 7 is used more than once"),
        (json.dumps(ROWS[0]) + "\n{oops\n", "Line 2 of set is not valid JSON"),
        (b"PK\x03\x04\x00\x00", "not a text file"),
    ],
)
def test_what_is_wrong_is_named(tmp_path, content, expected):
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
def test_lists_of_answers_in_a_tsv_with_bare_quotes_and_a_repeated_header(tmp_path, cell, expected):
    header = "image\tquestion\tground_truth\n"
    (item,) = read(tmp_path, f'{header}a.png\t"Stop" is where?\t{cell}\n{header}')
    assert (item.question, item.truth) == ('"Stop" is where?', expected)


def test_mme_with_a_file_for_each_image(tmp_path):
    for name in (
        "art/images/1.png",
        "art/questions_answers_YN/1.txt",
        "count/2.jpg",
        "count/2.txt",
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("Is it?\tYes\nIs it not?\tNo\n")
    items = find_media(read_mme(tmp_path), tmp_path)
    assert [(item.subtask, item.pictures[0].path.name) for item in items[::2]] == [
        ("art", "1.png"),
        ("count", "2.jpg"),
    ]


def test_popes_json_is_json_lines(tmp_path):
    row = {"question_id": 9, "image": "a.jpg", "text": "Is there a dog?", "label": "Yes"}
    (tmp_path / "pope.json").write_text(
        json.dumps(row) + "\n" + json.dumps(row | {"question_id": 0})
    )
    items = read_questions(tmp_path / "pope.json", yes_or_no=True)
    assert [(item.id, item.truth) for item in items] == [("9", ("yes",)), ("0", ("yes",))]


def test_mme_finds_each_subtasks_own_image(tmp_path):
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
    found = find_media([Item("", name, "") for name in names], tmp_path)
    assert all(item.pictures[0].path.samefile(tmp_path / "pics" / "a.png") for item in found)
    with pytest.raises(InputError, match=r"0\.png, 1\.png, 2\.png and 2 more"):
        find_media([Item("", f"{n}.png", "") for n in range(5)], tmp_path)
