import csv
import random
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from layouts import build, opened, outline, rows
from pictures import save

from lineal.data import open_data
from lineal.data.tables import matching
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
    assert all(
        map(Path.samefile, [tmp_path / "img/a.png", tmp_path / "img/b.png"], split.images, strict=True)
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("path,label\n\nimg/x.png,a\n", r"row 3: there is no file .*x\.png"),
        ("path,label\nimg/a.png,\n", "lists images, but no labels"),
        ("path,label\nimg/a.png,big, dog\n", "row 2: there are more cells"),
        ('path,label\nimg/a.png,"cat\nimg/b.png,dog\n', "row 2: .* quote"),
        ("path,label\nimg/a.png,cat\nimg/a.png,dog\n", "row 3: .* 'dog' here and 'cat' in row 2"),
        ("path,label,split\nimg/a.png,cat,later\n", "row 2: the split is 'later'"),
        ("path,class,category\nimg/a.png,cat,pet\n", "'class' or 'category' could be the label"),
        ("img/a.png,cat,pet\n", "--label-column.*\n  1 -: 'img/a.png'\n  2 -: 'cat'"),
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


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (
            ["class id,filepaths,labels,data set", "0,img/a.png,x,train", "1,img/b.png,y,test"],
            "train x:1 | test y:1",
        ),
        (["path,label,is_valid", "img/a.png,x,False", "img/b.png,y,True"], "train x:1 | val y:1"),
        (["path,label,Usage", "img/a.png,x,Training", "img/b.png,y,PublicTest"], "train x:1 | test y:1"),
        (["id,choice,image,lead_time", "1,x,/data/img/a.png,1.5", "2,y,/data/img/b.png,2"], "train x:1 y:1"),
        (["image_id,label", "a,x", "b.png,y", "C:\\Users\\me\\c.png,y"], "train x:1 y:2"),
        (["path,group", "img/a.png,x", "img/b.png,y"], "train x:1 y:1"),
        (["img/a.png 0", "img/b.png 1"], "train 0:1 1:1"),
        (["img/a.png red fox", "img/b.png owl", "img/c.png red fox"], "train owl:1 red fox:2"),
        (
            ["path,label", "img/a.png,red fox", "img/b.png,red\xa0fox", "img/c.png,fox"],
            "train fox:1 red fox:2",
        ),
        (["path,label", "img/a.png,x", "img/b.png,", "img/c.png,y"], "train x:1 y:1 | unlabelled 1"),
        (["path,label", "img/a.png,0", "img/b.png,-1", "img/c.png,2"], "train 0:1 2:1 | unlabelled 1"),
        (["path,label", "img/a.png,1", "img/b.png,-1"], "train -1:1 1:1"),
        (
            ["path,label", 'img/a.png,"tench, Tinca tinca"', "img/b.png,owl"],
            "train owl:1 tench, Tinca tinca:1",
        ),
        (
            ["path,label,split", "img/a.png,x,train", "img/a.png,x,test", "img/b.png,y,train"],
            "train y:1 | test x:1",
        ),
        (["path,x,y", "img/a.png,1,0", "img/b.png,0,1", "img/c.png,,"], "train x:1 y:1 | unlabelled 1"),
        (["path,sea,sky", "img/a.png,1,1", "img/b.png,0,1", "img/c.png,0,0"], "train :1 sea+sky:1 sky:1"),
        (["path,label", "img/a.png,sea; sky", "img/b.png,sky", "img/c.png,"], "train :1 sea+sky:1 sky:1"),
        (["path,labels", "img/a.png,\"['sea', 'sky']\"", "img/b.png,['sky']"], "train sea+sky:1 sky:1"),
        (["path,labels", "img/a.png,['sea']", "img/b.png,['sky']"], "train sea:1 sky:1"),
        (["path,label", *(f"img/{n}.png,{label}" for n in "abc" for label in "xy")], "train x+y:3"),
    ],
)
def test_labels_and_splits_in_their_many_forms(read, tmp_path, lines, expected):
    assert outline(opened(build(tmp_path, {"t.csv": lines}) / "t.csv")[0]) == expected


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["path,label", "img/a.png,cardboard;glass", "img/b.png,metal"], "train cardboard+glass:1 metal:1"),
        (["path,tags", "img/a.png,sea sky", "img/b.png,sea", "img/c.png,sky"], "train sea:1 sea+sky:1 sky:1"),
        (["path,sea,sky", "img/a.png,1,0", "img/b.png,0,0"], "train :1 sea:1"),
        (["path,label", "img/a.png,x", "img/a.png,y", "img/b.png,y"], "train x+y:1 y:1"),
    ],
)
def test_what_may_be_several_labels_needs_the_option(read, tmp_path, lines, expected):
    table = build(tmp_path, {"t.csv": lines}) / "t.csv"
    with pytest.raises(DataError, match="--multi-label"):
        open_data(table)
    assert outline(open_data(table, multi_label=True)) == expected


def test_a_missing_file_is_not_taken_for_its_namesake(tmp_path):
    build(tmp_path, "train/cat/1.jpg", "train/dog/2.jpg", "test/cat/3.jpg")
    for missing in ("train/cat/2.jpg", "train/cat/3.jpg", "3.jpg"):
        build(tmp_path, {"train.csv": ["path,label", "train/cat/1.jpg,cat", f"{missing},cat"]})
        with pytest.raises(DataError, match="row 3: there is no file"):
            open_data(tmp_path / "train.csv")


def test_the_images_option_settles_where_the_files_are(tmp_path):
    build(
        tmp_path,
        "small/#.jpg",
        "large/#.jpg",
        {"t.csv": rows("id,label", "#,x"), "far/away/t.csv": rows("id,label", "#,x")},
    )
    build(tmp_path, {"small/1.jpg": ["another picture"]})
    for table in ("t.csv", "far/away/t.csv"):
        with pytest.raises(DataError, match="--images"):
            open_data(tmp_path / table)
    for source in ("t.csv", "far/away/t.csv", "far"):
        split = open_data(tmp_path / source, images=tmp_path / "large").train
        assert split.images == [str(tmp_path / "large" / name) for name in rows("#.jpg")]


def test_paths_give_splits_and_a_bare_list_takes_its_folders_labels(tmp_path):
    names = [f"{split}/{label}/#.jpg" for split in ("train", "test") for label in "xy"]
    build(tmp_path, *names, {"all.txt": rows(*names)})
    assert outline(open_data(tmp_path / "all.txt")) == "train x:3 y:3 | test x:3 y:3"


def test_ages_are_doubted_until_the_column_is_named(tmp_path):
    ages = [18 + n * n % 61 for n in range(60)]
    build(
        tmp_path,
        *(f"{n}.jpg" for n in range(60)),
        {"t.csv": ["path,age", *(f"{n}.jpg,{a}" for n, a in enumerate(ages))]},
    )
    with pytest.raises(DataError, match=r"look like quantities.*--label-column 2"):
        open_data(tmp_path / "t.csv").require_classes()
    assert len(open_data(tmp_path / "t.csv", label_column=2).require_classes().train) == 60


def test_one_long_label_does_not_pad_the_others(read):
    labels = read(f"path,label\nimg/a.png,{'x' * 10_000}\nimg/b.png,y\n").train.labels
    assert labels.tolist() == ["x" * 10_000, "y"]
    assert labels.nbytes < 100


def test_matching_bare_ids_takes_work_in_proportion_to_the_rows(tmp_path, monkeypatch):
    calls, key = [], matching._key
    monkeypatch.setattr(matching, "_key", lambda text: calls.append(1) or key(text))
    work = []
    for n in (400, 1600):
        table = {"t.csv": ["id,label", *(f"{i}x,c{i % 2}" for i in range(n))]}
        root = build(tmp_path / str(n), *(f"part_{i % 7}/{i}x.jpg" for i in range(n)), table)
        calls.clear()
        assert len(open_data(root / "t.csv").train) == n
        work.append(len(calls))
    assert work[1] <= 4 * work[0]


@given(
    labels=st.lists(st.text("abé猫07", min_size=1, max_size=4), min_size=3, max_size=3),
    order=st.permutations(["path", "label", "width"]),
    delimiter=st.sampled_from(",;\t|"),
    spelling=st.sampled_from(["img/{}.png", "{}.png", "{}", "D:\\old\\img\\{}.PNG"]),
)
def test_any_spelling_of_a_table_gives_each_file_its_label(
    tmp_path_factory, labels, order, delimiter, spelling
):
    cells = [
        {"path": spelling.format(name), "label": label, "width": "4"}
        for name, label in zip("pqr", labels, strict=True)
    ]
    lines = [delimiter.join(order), *(delimiter.join(row[column] for column in order) for row in cells)]
    root = build(tmp_path_factory.mktemp("table"), "img/p.png", "img/q.png", "img/r.png", {"t.csv": lines})
    for source in (root, root / "t.csv"):
        split = open_data(source).train
        assert dict(zip((Path(path).stem for path in split.images), split.labels, strict=True)) == dict(
            zip("pqr", labels, strict=True)
        )


def test_a_bare_list_of_one_folder_takes_its_files_labels(tmp_path):
    names = ["IMAGES/crazing_#.jpg", "IMAGES/patches_#.jpg"]
    build(tmp_path, *names, {"train.txt": rows(*(f"e:/old/{name}" for name in names))})
    assert outline(open_data(tmp_path / "train.txt")) == "train crazing:3 patches:3"
