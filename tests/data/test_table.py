import csv
import random
from pathlib import Path

import pytest
from pictures import save

from lineal.data import open_data
from lineal.errors import DataError, LinealWarning


@pytest.fixture
def read(tmp_path):
    for name in "abc":
        save(tmp_path / "img" / f"{name}.png")

    def read(text, encoding="utf-8"):
        (tmp_path / "labels.csv").write_bytes(text.encode(encoding))
        return open_data(tmp_path / "labels.csv")

    return read


@pytest.mark.parametrize(
    "text",
    [
        "path,label\nimg/a.png,007\nimg/b.png,NA\n",
        "\ufeffLabel;File Name;\r\n;;\r\nNA;img\\b.png;\r\n\r\n007;img\\a.png;\r\n",
        "sep=;\nMy photos\n\nid;image_path;class\n1;img/a.png;007\n2;img/b.png;NA",
        'path, label\n "./img/a.png", "007" \nIMG/B.PNG, NA\n',
        "file\tcategory\rimg/a.png\t007\rimg/b.png\tNA\r",
        "img/a.png,007\nimg/b.png,NA\n",
        "Art;Bild\n007;img/a.png\nNA;img/b.png\n",
        "path,label\nimg/a.png,007\npath,label\nimg/b.png,NA\nimg/a.png,007\n",
    ],
)
def test_a_table_as_people_save_it_matches_the_clean_one(read, tmp_path, text):
    split = read(text).train
    assert split.labels.tolist() == ["007", "NA"]
    assert all(map(Path.samefile, [tmp_path / "img/a.png", tmp_path / "img/b.png"], split.images))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("path,label\n\nimg/x.png,a\n", r"row 3: there is no file .*x\.png"),
        ("path,label\nimg/a.png,\n", "row 2: .* has no label"),
        ("path,label\nimg/a.png,big, dog\n", "row 2: there are more cells"),
        ('path,label\nimg/a.png,"cat\nimg/b.png,dog\n', "row 2: .* quote"),
        ("path,label\nimg/a.png,cat\nimg/a.png,dog\n", "row 3: .* 'dog' here and 'cat' in row 2"),
        ("path,label,split\nimg/a.png,cat,later\n", "row 2: the split is 'later'"),
        ("path,class,category\nimg/a.png,cat,pet\n", "'class' or 'category' could be the label"),
        ("img/a.png,cat,pet\n", "no columns of image paths and labels"),
        ("path,label\n", "lists no images"),
    ],
)
def test_a_bad_table_names_the_row_and_the_cause(read, text, message):
    with pytest.raises(DataError, match=message):
        read(text)


def test_another_encoding_is_refused(read):
    with pytest.raises(DataError, match="CSV UTF-8"):
        read("path,label\nimg/a.png,caf\xe9\n", "cp1252")


@pytest.mark.parametrize("twin", ["Cat", "cat.", "\uff43at"])
def test_labels_that_are_nearly_the_same_are_pointed_out(read, twin):
    with pytest.warns(LinealWarning, match="two classes"):
        read(f"path,label\nimg/a.png,cat\nimg/b.png,{twin}\n")


def test_a_split_column_gives_splits(read):
    dataset = read("path,label,split\nimg/a.png,x,TEST\nimg/b.png,y,train\nimg/c.png,z,validation\n")
    assert {name: s.labels.tolist() for name, s in dataset.splits.items()} == {
        "train": ["y"],
        "val": ["z"],
        "test": ["x"],
    }


def test_a_shuffled_table_matches_its_folders_whatever_the_accents(tmp_path):
    classes = [*map(str, range(12)), "cafe\u0301", "猫"]
    rows = [(f"{label}/{name}.png", label) for label in classes for name in ("e\u0301", "f", "照片")]
    for path, _ in rows:
        save(tmp_path / path)
    random.Random(0).shuffle(rows)
    with (tmp_path / "labels.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([cell.replace("e\u0301", "\xe9") for cell in row] for row in rows)
    table, folders = open_data(tmp_path / "labels.csv").train, open_data(tmp_path).train
    assert table.labels.tolist() == folders.labels.tolist()
    assert all(Path(a).samefile(b) for a, b in zip(table.images, folders.images, strict=True))
    assert {"10", "caf\xe9", "猫"} < set(table.labels)
