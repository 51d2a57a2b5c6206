"""The layouts in which benchmarks publish their own files, and text in other encodings."""

import json

import pytest

from decodelens import InputError
from decodelens.evaluation.readers.dataset import read_dataset
from tests.support.tables import picture, touch, write


def read(tmp_path, content, **options):
    """Returns the data set, and each item's id, file names, question and references."""
    path = tmp_path / "set"
    path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    data = read_dataset("vqa", path, **options)
    return data, [
        (
            item.id,
            *(p.path.relative_to(tmp_path).as_posix() for p in item.pictures),
            item.question,
            *item.truth,
        )
        for item in data.locate(data.items)
    ]


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("Xy-z_5_15", "clips/Xy-z_5_15.avi"),
        ("take.2", "take.2.mp4"),
        ("clips/Ab3", "clips/v_Ab3.mkv"),
        (7010, "video7010.mp4"),
        (139, "val/COCO_val2014_000000000139.jpg"),
    ],
)
def test_a_name_without_an_extension_finds_its_one_file(tmp_path, name, file):
    touch(tmp_path, file, "clip_0_139.avi", "Xy-z_5_15.json", "video70100.mp4")
    _, items = read(tmp_path, [{"video_name": name, "question": "Who?", "answer": "man"}])
    assert items == [("1", file, "Who?", "man")]


def test_a_name_never_resolves_to_one_of_several_files_or_to_another_extension(tmp_path):
    touch(tmp_path, "a.jpg", "a.mp4")
    for name, expected in (("a", "Several files could be a, such as"), ("a.png", "Not found")):
        with pytest.raises(InputError, match=expected):
            read(tmp_path, [{"image": name, "question": "Who?"}])


def test_msvd_qa_numbers_its_clips_in_a_mapping_file(tmp_path):
    rows = [{"answer": "man", "id": 37348, "question": "who rides?", "video_id": 33}]
    touch(tmp_path, "YouTubeClips/Ab_27_33.avi", "YouTubeClips/Cd_0_5.avi")
    with pytest.raises(InputError, match=r"youtube_mapping\.txt beside the table"):
        read(tmp_path, rows)
    (tmp_path / "youtube_mapping.txt").write_text("Ab_27_33 vid3\nCd_0_5 vid33\n")
    _, items = read(tmp_path, rows, media=tmp_path / "YouTubeClips")
    assert items == [("37348", "YouTubeClips/Cd_0_5.avi", "who rides?", "man")]


def test_hallusionbench_repeats_its_ids_and_has_rows_without_a_picture(tmp_path):
    touch(tmp_path, "hallusion_bench/VD/map/0_1.png")
    row = {"category": "VD", "set_id": "0", "question_id": "0", "question": "Is it north?"}
    row |= {"gt_answer_details": "It is north.", "gt_answer": "1", "filename": None}
    data, items = read(tmp_path, [row, row | {"filename": "./hallusion_bench/VD/map/0_1.png"}])
    assert items == [
        ("0:1", "Is it north?", "1"),
        ("0:2", "hallusion_bench/VD/map/0_1.png", "Is it north?", "1"),
    ]
    assert "Items with no picture are asked as text: 1 of 2." in data.notes


def turns(*texts):
    return [{"from": ("human", "gpt")[n % 2], "value": text} for n, text in enumerate(texts)]


def test_each_exchange_of_a_llava_conversation_is_an_item(tmp_path):
    touch(tmp_path, "a.jpg")
    rows = [
        {
            "id": "x",
            "image": "a.jpg",
            "conversations": turns("<image>\nSign?", "a|b", "Red?", "No"),
        },
        {"id": "y", "conversations": turns("Is snow white?", "Yes")},
    ]
    data, items = read(tmp_path, rows)
    assert items == [
        ("x:1", "a.jpg", "Sign?", "a|b"),
        ("x:2", "a.jpg", "Red?", "No"),
        ("y:1", "Is snow white?", "Yes"),
    ]
    assert "without the turns before it" in data.notes[0]
    # A single object is read as one line of JSON Lines.
    assert read(tmp_path, rows[0])[1] == items[:2]
    for broken in ([], turns("Who?", "Me")[1:], ["Who?"]):
        with pytest.raises(InputError, match=r"Entry 1 of set has (no question|a turn)"):
            read(tmp_path, [{"image": "a.jpg", "conversations": broken}])


@pytest.mark.parametrize("options", ["[['red', 'blue']]", [["red", "blue"]], ["['red', 'blue']"]])
def test_mmmu_pro_options_are_read_from_a_nested_list(tmp_path, options):
    _, items = read(tmp_path, [{"image": "", "question": "?", "options": options, "answer": "B"}])
    assert items == [("1", "?\nA. red\nB. blue", "B")]


def test_mmmu_pro_vision_shows_its_question_in_the_picture(tmp_path):
    row = {"id": "1", "image": picture("red"), "options": "['x', 'y']", "answer": "B"}
    (item,) = read_dataset("vqa", write(tmp_path / "a.parquet", row | {"subject": "Art"})).items
    assert (item.question, item.truth) == ("Answer the question that the picture shows.", ("B",))
    other = write(tmp_path / "b.parquet", row | {"Frage": "Wer?"})
    with pytest.raises(InputError, match="no column for the question"):
        read_dataset("vqa", other)
    assert read_dataset("vqa", other, columns=["question=none"]).items[0].question == item.question


def test_scienceqa_keeps_a_folder_for_each_problem_and_all_splits_in_one_file(tmp_path):
    touch(tmp_path, "test/11/image.png", "train/12/image.png")
    row = {"question": "?", "choices": ["x", "y"], "answer": 1, "image": "image.png"}
    problems = {"11": row | {"split": "test"}, "12": row | {"split": "train"}}
    data, items = read(tmp_path, problems)
    assert [item[1] for item in items] == ["test/11/image.png", "train/12/image.png"]
    assert "The rows of several splits were read together: test, train." in data.notes
    assert read(tmp_path, problems, split="train")[1] == items[1:]
    with pytest.raises(InputError, match="from the splits of set: test, train"):
        read(tmp_path, problems, split="val")


def test_mathvista_asks_for_its_decimals_and_its_unit_once(tmp_path):
    row = {"pid": "1", "image": None, "question": "How long?", "answer": "1.41"}
    measured = row | {"precision": 2.0, "unit": "cm"}
    rows = [measured, measured | {"query": "How long, in cm?"}, row | {"precision": None}]
    items = read(tmp_path, [*rows, row | {"unit": "Unit 3: Fractions"}])[0].items
    assert [(item.precision, item.unit, item.instruction) for item in items] == [
        (2, "cm", "Give the answer in this unit: cm. Round the answer to 2 decimal places."),
        (2, "cm", ""),
        (None, "", ""),
        (None, "", ""),
    ]
    with pytest.raises(InputError, match="not a number of decimals"):
        read(tmp_path, [row | {"precision": 0.93}])


@pytest.mark.parametrize(
    ("encoding", "name", "question"),
    [
        ("cp1254", "Windows-1254", "Bu kişi ne taşıyor?"),
        ("cp1252", "Windows-1252", "Is it 5 €?"),
        ("cp1250", "Windows-1250", "Czy to biały kot?"),
        ("cp1251", "Windows-1251", "Что это?"),
        ("gbk", "GB18030", "这是什么"),
        ("shift_jis", "CP932", "これは何"),
        ("utf-8", "utf-8", "Which café?"),
    ],
)
def test_the_encoding_is_detected_and_named_in_the_preview(tmp_path, encoding, name, question):
    data, items = read(tmp_path, f"image,question,answer\n,{question},yes\n".encode(encoding))
    assert items == [("1", question, "yes")]
    assert f"set was read as {name}, as in" in data.preview("", data.items[0])


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_late_in_the_file(tmp_path, encoding):
    text = "image,question\n" + f",{'What is it? ' * 100}\n" * 300 + ",Which café?\n"
    assert read(tmp_path, text.encode(encoding))[1][-1] == ("301", "Which café?")


@pytest.mark.parametrize(
    ("rows", "warning"),
    [
        (',Screen?,"27\n,Dog?,no\n,Pipe?,3"\n', "an answer that spans several lines (3)"),
        (',"Screen?,27\n,Pipe of 3",yes\n', "a cell under 'question' that spans several lines (2)"),
        (',"Look, please.\nWhat is it?",cup\n', ""),
    ],
)
def test_rows_that_vanish_between_two_stray_quotes_are_warned_of(tmp_path, rows, warning):
    data, _ = read(tmp_path, f"image,question,answer\n{rows}".encode())
    warnings = [note.partition(". If")[0] for note in data.notes if note.startswith("Warning")]
    assert warnings == [f"Warning: Line 2 of set has {warning}"] * bool(warning)
