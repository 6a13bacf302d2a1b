"""Folders as they are published: the right classes and splits, or a refusal whose advice works."""

import json
import re

import pytest
from layouts import build, groups_of, opened, outline, rows

from lineal.errors import DataError

PETS = "train cat:3 dog:3"
TESTED = f"{PETS} | test cat:3 dog:3"


def pets(*folders):
    return [
        f"{folder}{name}/{name[0]}{n}#.png" for n, folder in enumerate(folders) for name in ("cat", "dog")
    ]


# Each has its files, what is read from them, and a part of the warning about what is left out.
READ = {
    "a wrapper": (pets("pets-main/data/"), PETS, ""),
    "a wrapper beside a project's figures": (
        [*pets("pets/"), "docs/#.png", "logo.png"],
        f"{PETS} | unlabelled 4",
        "docs",
    ),
    "long split names": (
        [*pets("seg_train/seg_train/", "seg_test/seg_test/"), "seg_pred/seg_pred/#.png"],
        f"{TESTED} | unlabelled 3",
        "seg_pred",
    ),
    "train_images and test_images": (pets("train_images/", "test_images/"), TESTED, ""),
    "TrainingSet and TestSet": (pets("TrainingSet/", "TestSet/"), TESTED, ""),
    "a holdout": (pets("train/", "holdout/"), TESTED, ""),
    "a third folder of the same classes": (pets("train/", "augmented/"), PETS, "augmented"),
    "a second test folder": (
        [*pets("Training/", "Test/"), "test-multiple_fruits/#.png"],
        f"{TESTED} | unlabelled 3",
        "multiple",
    ),
    "a copy of itself inside": (pets("train/", "test/", "xray/train/", "xray/test/"), TESTED, "xray"),
    "classes with a copy of themselves inside": (pets("", "cell_images/"), PETS, "cell_images"),
    "classes beside a test folder of classes": (pets("", "test/"), TESTED, ""),
    "classes beside images to predict": (
        [*pets(""), "pred/#.png", "test/#.png"],
        f"{PETS} | unlabelled 6",
        "pred",
    ),
    "the classes test and control": (["test/#.png", "control/#.png"], "train control:3 test:3", ""),
    "every image twice": (
        ["Images_1/#.jpg", "images_part_1/#.jpg", {"m.csv": rows("image_id,dx", "#,x")}],
        "train x:3 | unlabelled 3",
        "images_part_1",
    ),
    "splits inside the classes": (
        [f"{c}/{s}/#.png" for c in ("cat", "dog") for s in ("train", "test")],
        TESTED,
        "",
    ),
    "a folder for each class of each split": (
        [f"{s}_{c}/#.png" for c in ("cat", "dog") for s in ("train", "test")],
        TESTED,
        "",
    ),
    "a test folder with a placeholder": (
        [*pets("train/"), "test/unknown/#.png"],
        f"{PETS} | unlabelled 3",
        "unknown",
    ),
    "one class in the test folder": (
        [*pets("train/"), "test/cat/a/#.png", "test/cat/b/#.png"],
        f"{PETS} | test cat:6",
        "",
    ),
    "classes that mention splits": (
        ["bullet_train/#.png", "test_tube/#.png"],
        "train bullet_train:3 test_tube:3",
        "",
    ),
    "classes about masks": (["mask/#.png", "no_mask/#.png"], "train mask:3 no_mask:3", ""),
    "classes with a folder a year": (
        [f"{c}/{y}/{c}.png" for c in ("cat", "dog") for y in (2022, 2023, 2024)],
        PETS,
        "",
    ),
    "images not yet tagged": ([*pets(""), "no_label/#.png"], f"{PETS} | unlabelled 3", "no_label"),
    "masks beside images": ([*pets(""), "cat/c0#_mask.png", "dog/d01_mask_1.png"], PETS, "4 masks"),
    "a folder of masks in each class": (
        [f"{c}/{k}/#.png" for c in ("cat", "dog") for k in ("images", "masks")],
        PETS,
        "6 masks",
    ),
    "a tree of masks": (pets("images/", "masks/"), PETS, "6 masks"),
    "a hidden class, and one of icons": (
        [*pets(""), ".22 caliber/#.png", {"icons/a.ico": []}],
        PETS,
        "icons.*\n.*22 caliber",
    ),
    "films among the photos": ([*pets(""), {"cat/a.mp4": []}], PETS, r"a\.mp4"),
    "labels in file names": (
        ["train/cat.#.jpg", "train/dog.#.jpg", "test1/#.jpg"],
        f"{PETS} | unlabelled 3",
        "test1",
    ),
    "labels in the file names of both splits": (
        [f"{s}/{c} (#).jpg" for s in ("train", "test") for c in ("cat", "dog")],
        TESTED,
        "",
    ),
    "a table and images in parts": (
        [
            "images_part_1/a#.jpg",
            "images_part_2/b#.jpg",
            {"metadata.csv": rows("lesion_id,image_id,dx,age", "x#,a#,cat,5#", "y#,b#,dog,6#")},
        ],
        PETS,
        "",
    ),
    "a competition, with the same ids in both folders": (
        [
            *("train_images/#.jpg", "train_images/1#.jpg", "test_images/#.jpg"),
            {"train.csv": rows("id,label", "#,cat", "1#,dog"), "test.csv": rows("id", "#")},
            {"sample_submission.csv": rows("id,label", "#,cat")},
        ],
        f"{PETS} | unlabelled 3",
        "sample_submission",
    ),
    "one-hot tables in the splits": (
        [
            *(f"{s}/{n}#.jpg" for s in ("train", "test") for n in "ab"),
            {
                f"{s}/_classes.csv": rows("filename, cat, dog", "a#.jpg, 1, 0", "b#.jpg, 0, 1")
                for s in ("train", "test")
            },
        ],
        TESTED,
        "",
    ),
    "JSON lines": (
        [
            "a#.png",
            "b#.png",
            {
                "metadata.jsonl": rows(
                    *(
                        json.dumps({"file_name": f"{n}#.png", "label": c})
                        for n, c in [("a", "cat"), ("b", "dog")]
                    )
                )
            },
        ],
        PETS,
        "",
    ),
    "validation labels in a list": (
        [
            *(
                "train/cat/images/c#.JPEG",
                "train/dog/images/d#.JPEG",
                "val/images/val_#.JPEG",
                "test/images/test_#.JPEG",
            ),
            {"val/val_annotations.txt": rows("val_#.JPEG\tcat\t0\t#\t15\t1#"), "wnids.txt": ["cat", "dog"]},
            {"train/cat/cat_boxes.txt": rows("c#.JPEG\t0\t#\t15\t1#")},
        ],
        f"{PETS} | val cat:3 | unlabelled 3",
        "test",
    ),
    "lists of splits with no labels": (
        [
            *pets("images/"),
            {"meta/train.txt": ["cat/c01", "cat/c02", "dog/d01"], "meta/test.txt": ["cat/c03", "dog/d02"]},
        ],
        "train cat:2 dog:1 | test cat:1 dog:1",
        "1 image that no split lists",
    ),
    "a list of each split for each class": (
        [*pets(""), {"testCT_cat.txt": ["c01.png"], "testCT_dog.txt": ["d01.png"]}],
        "train cat:2 dog:2 | test cat:1 dog:1",
        "",
    ),
    "captions beside class folders": (
        [*pets(""), {"about.csv": rows("file,caption", "c0#.png,a cat #", "d0#.png,a dog #")}],
        PETS,
        "caption",
    ),
    "predictions beside class folders": (
        [*pets(""), {"out.csv": rows("path,label,probability", "cat/c0#.png,dog,0.6")}],
        PETS,
        "predictions",
    ),
    "a legend of the classes": (
        ["cat/0.png", "dog/1.png", {"classes.csv": ["id,label", "0,dog", "1,cat"]}],
        "train cat:1 dog:1",
        "classes.csv",
    ),
    "a table that corrects a folder": (
        [*pets(""), {"labels.csv": ["path,label", "cat/c01.png,dog"]}],
        "train cat:2 dog:4",
        "",
    ),
    "a partly filled table over folders of days": (
        [
            "monday/a#.png",
            "friday/b#.png",
            {"labels.csv": ["path,label", "monday/a1.png,cat", "monday/a2.png,dog", "friday/b1.png,"]},
        ],
        "train cat:1 dog:1 | unlabelled 4",
        "not from the class folders",
    ),
    "labels in file names, and lists that contradict each other": (
        [
            *("IMAGES/crazing_#.jpg", "IMAGES/rolled-in_scale_#.jpg"),
            {"labels/crazing_1.txt": ["0 0.4 0.5 0.9 0.9"], "ANNOTATIONS/crazing_1.xml": []},
            {
                f"{s}{copy}.txt": rows("e:/NEU/IMAGES/crazing_#.jpg")
                for s in ("train", "val")
                for copy in ("", " - 副本")
            },
        ],
        "train crazing:3 rolled-in_scale:3",
        "several ways",
    ),
    "steel defects, with the lists as they are": (
        [
            *("IMAGES/crazing_#.jpg", "IMAGES/patches_#.jpg"),
            {"train - 副本.txt": ["e:/N/IMAGES/crazing_1.jpg", *rows("e:/N/IMAGES/patches_#.jpg")]},
            {"train.txt": ["e:/N/IMAGES/crazing_1.jpg"], "val.txt": ["e:/N/IMAGES/crazing_2.jpg"]},
            {"val - 副本.txt": ["e:/N/IMAGES/crazing_2.jpg", "e:/N/IMAGES/crazing_3.jpg"]},
        ],
        "train crazing:3 patches:3",
        "several ways",
    ),
    "natural scenes": (
        [
            "images/#.jpg",
            {"labels_1.csv": ["Filenames,sea,trees", "1.jpg,1,0", "2.jpg,1,1", "3.jpg,0,1"]},
            {"labels_2.csv": ["Filenames,labels", "1.jpg,sea", '2.jpg,"sea,trees"', "3.jpg,trees"]},
        ],
        "train sea:1 sea+trees:1 trees:1",
        "",
    ),
    "CIFAR-10 as a competition": (
        ["train/#.png", {"trainLabels.csv": ["1.png,frog", "2.png,truck", "3.png,frog"]}],
        "train frog:2 truck:1",
        "",
    ),
    "Imagenette": (
        [
            *pets("train/", "val/"),
            {
                "noisy.csv": rows(
                    "path,noisy_labels_0,noisy_labels_5,is_valid",
                    "train/cat/c0#.png,cat,dog,False",
                    "val/dog/d1#.png,dog,dog,True",
                )
            },
        ],
        f"{PETS} | val cat:3 dog:3",
        "",
    ),
    "traffic signs": (
        [
            *(
                "Final_Training/Images/00000/0_#.ppm",
                "Final_Training/Images/00001/0_#.ppm",
                "Final_Test/Images/0#.ppm",
            ),
            {
                f"Final_Training/Images/0000{c}/GT-0000{c}.csv": rows(
                    "Filename;Width;ClassId;", f"0_#.ppm;5#;{c};"
                )
                for c in "01"
            },
            {"GT-final_test.csv": rows("Filename;Width;ClassId;", "0#.ppm;5#;1;")},
        ],
        "train 00000:3 00001:3 | test 00001:3",
        "",
    ),
    "birds, with tables joined by an id": (
        [
            *("images/0817/a#.jpg", "images/0860/b#.jpg"),
            {
                "images.txt": rows("a-# 0817/a#.jpg", "b-# 0860/b#.jpg"),
                "image_class_labels.txt": rows("a-# 817", "b-# 860"),
            },
            {
                "train_test_split.txt": rows("a-# 0", "b-# 1"),
                "classes.txt": ["817 Oak Titmouse", "860 Ovenbird"],
            },
        ],
        "train 0817:3 0860:3",
        "train_test_split",
    ),
    "Oxford pets": (
        [
            *(
                "images/Abyssinian_#.jpg",
                "images/american_bulldog_#.jpg",
                "annotations/trimaps/Abyssinian_#.png",
            ),
            {
                "annotations/list.txt": [
                    "#Image CLASS-ID SPECIES BREED ID",
                    *rows("Abyssinian_# 1 1 1", "american_bulldog_# 2 2 1"),
                ]
            },
            {
                "annotations/trainval.txt": [
                    "Abyssinian_1 1 1 1",
                    "Abyssinian_2 1 1 1",
                    *rows("american_bulldog_# 2 2 1"),
                ]
            },
            {"annotations/test.txt": ["Abyssinian_3 1 1 1"]},
        ],
        "train Abyssinian:2 american_bulldog:3 | test Abyssinian:1",
        "3 masks",
    ),
    "TrashNet, with lists that number the classes differently": (
        [
            *("dataset-resized/glass/glass#.jpg", "dataset-resized/paper/paper#.jpg"),
            {
                "zero-indexed-files.txt": rows("glass#.jpg 0", "paper#.jpg 1"),
                "one-indexed-files.txt": rows("glass#.jpg 1", "paper#.jpg 2"),
            },
            {"one-indexed-files-notrash_test.txt": ["glass1.jpg 1", "paper1.jpg 2"]},
        ],
        "train glass:2 paper:2 | test glass:1 paper:1",
        "zero-indexed",
    ),
    "Omniglot": (
        [f"images_background/{a}/character0#/1.png" for a in ("Greek", "Latin")],
        "train Greek:3 Latin:3",
        "",
    ),
}


@pytest.mark.parametrize("name", READ)
def test_a_layout_is_read(tmp_path, name):
    files, expected, warning = READ[name]
    dataset, warnings = opened(build(tmp_path, *files))
    assert outline(dataset) == expected
    assert re.search(warning, warnings) if warning else not warnings


# Each has its files, a part of the refusal, and where the advice leads: a path, options and the result.
REFUSED = {
    "the same subfolders in every folder": (
        pets("color/", "grayscale/"),
        "either could be the classes",
        ("", {"label_column": "subfolder"}, "train cat:6 dog:6"),
        ("", {"label_column": "folder"}, "train color:6 grayscale:6"),
    ),
    "data sets side by side": (
        pets("v1/train/", "v1/test/", "v2/train/", "v2/test/"),
        "Give that folder",
        ("v1", {}, TESTED),
    ),
    "train beside one other folder": (
        [*pets("train/"), "car/#.png"],
        "may hold the classes",
        ("train", {}, PETS),
        ("", {"label_column": "folder"}, "train car:3 train:6"),
    ),
    "two splits without classes": (["train_images/#.png", "test_images/#.png"], "no class folders"),
    "parts without a table": (["images_part_1/#.png", "images_part_2/1#.png"], "no class folders"),
    "images and masks": (["images/#.png", "masks/#.png"], "no class folders"),
    "two cameras": (["IMG_#.jpg", "DSC_#.jpg"], "no class folders"),
    "splits in file names": (["train_#.jpg", "test_#.jpg"], "no class folders"),
    "digits in file names": (
        ["0_#.png", "1_#.png"],
        "no class folders",
        ("", {"label_column": "filename"}, "train 0:3 1:3"),
    ),
    "solar cells": (
        [
            "images/cell#.png",
            {
                "labels.csv": [
                    "images/cell1.png  1.0   mono",
                    "images/cell2.png  0.0   mono",
                    "images/cell3.png  1.0   poly",
                ]
            },
        ],
        "--label-column.*\n.*cell1.*\n  2 -: '1.0', '0.0'\n  3 -: 'mono'",
        ("", {"label_column": "2"}, "train 0.0:1 1.0:2"),
        ("labels.csv", {"label_column": 3}, "train mono:2 poly:1"),
    ),
    "data sets side by side, in wrappers": (
        pets("a/a/train/", "a/a/test/", "large/large/"),
        "Give that folder",
        ("a", {}, TESTED),
    ),
    "a test table that lacks the unclear column": (
        [
            "train/a#.jpg",
            "test/b#.jpg",
            {"train.csv": rows("id,kind,sex", "a#,k#,f"), "test.csv": rows("id,sex", "b#,f")},
        ],
        "not clear which column of .*train.csv",
        ("", {"label_column": 2}, "train k1:1 k2:1 k3:1 | unlabelled 3"),
    ),
    "attributes under a count": (
        ["img/#.jpg", {"list_attr.txt": ["3", "Bald Male", "1.jpg -1 1", "2.jpg 1 1", "3.jpg 1 -1"]}],
        "not clear which column",
        ("", {"label_column": 2}, "train -1:1 1:2"),
    ),
    "classes named like splits": (
        ["car/#.png", "train/#.png", "test/#.png"],
        "add --label-column folder",
        ("", {"label_column": "folder"}, "train car:3 test:3 train:3"),
    ),
    "two tables that disagree": (
        ["a#.jpg", {"ann.csv": rows("path,label", "a#.jpg,cat"), "bob.csv": ["path,label", "a1.jpg,dog"]}],
        "label .*a1.jpg differently",
        ("ann.csv", {}, "train cat:3"),
    ),
    "file names against an unclear table": (
        [
            "left_#.jpg",
            "right_#.jpg",
            {"eyes.csv": rows("file,level,age", "left_#.jpg,#,50", "right_#.jpg,#,50")},
        ],
        "not clear which column",
        ("", {"label_column": "level"}, "train 1:2 2:2 3:2"),
        ("", {"label_column": "filename"}, "train left:3 right:3"),
    ),
    "a likely column against class folders": (
        [*pets(""), {"about.csv": rows("file,breed,age", "c0#.png,b#,1", "d0#.png,b#,2")}],
        "could be column 'breed'",
        ("about.csv", {}, "train b1:2 b2:2 b3:2"),
        ("", {"label_column": "folder"}, PETS),
    ),
    "DeepWeeds, with a pair of tables for each fold": (
        [
            "images/#.jpg",
            {f"labels/train_subset{n}.csv": ["Filename,Label", f"{n}.jpg,{n}", "3.jpg,3"] for n in (1, 2)},
            {f"labels/test_subset{3 - n}.csv": ["Filename,Label", f"{n}.jpg,{n}"] for n in (1, 2)},
        ],
        r"give .*train_subset1.csv with --test .*test_subset1.csv",
        ("labels/train_subset1.csv", {}, "train 1:1 3:1"),
    ),
    "blood cells, with a row for each box": (
        [
            "BCCD/JPEGImages/BloodImage_#.jpg",
            {
                "test.csv": rows(
                    "filename,cell_type,xmin,xmax", "BloodImage_#.jpg,WBC,2#,49", "BloodImage_#.jpg,RBC,7#,99"
                )
            },
        ],
        "2 'cell_type': 'WBC', 'RBC'",
        ("", {"label_column": "cell_type"}, "train RBC+WBC:3"),
    ),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_layout_with_two_readings_is_refused_with_advice_that_works(tmp_path, name):
    files, message, *remedies = REFUSED[name]
    with pytest.raises(DataError, match=message):
        opened(build(tmp_path, *files))
    for path, options, expected in remedies:
        assert outline(opened(tmp_path / path, **options)[0]) == expected


def test_chest_x_rays_are_labelled_by_finding_and_grouped_by_patient(tmp_path):
    table = rows(
        "Patientid,offset,finding,view,filename, url",
        "1,#,SARS,PA,a#.jpg,",
        "2,#,SARS,L,b#.jpg,",
        "3,#,ARDS,PA,c#.jpg,",
    )
    dataset, _ = opened(build(tmp_path, *(f"images/{n}#.jpg" for n in "abc"), {"metadata.csv": table}))
    assert outline(dataset) == "train ARDS:3 SARS:6"
    assert groups_of(dataset.train) == [rows(f"{n}#.jpg") for n in "abc"]
    assert dataset.summary == [
        f"Found 9 training images in column 'finding' of {tmp_path / 'metadata.csv'}.",
        "2 classes: ARDS and SARS. 3 groups, by Patientid.",
    ]
    assert opened(tmp_path, groups="none")[0].train.groups is None
    assert len(groups_of(opened(tmp_path, groups="view")[0].train)) == 2
    with pytest.raises(DataError, match="no column 'ward'"):
        opened(tmp_path, groups="ward")


def test_subfolders_are_groups_on_request(tmp_path):
    build(tmp_path, "ill/ann/a#.png", "ill/bob/b1.png", "well/ann/c1.png", "well/bob/x/d1.png", "well/e#.png")
    expected = [[*rows("a#.png"), "c1.png"], ["b1.png", "d1.png"], ["e1.png"], ["e2.png"], ["e3.png"]]
    assert groups_of(opened(tmp_path, groups="folder")[0].train) == expected


def test_altered_copies_of_a_photo_are_a_group(tmp_path):
    build(tmp_path, *(f"train/{c}/{p}_jpg.rf.0123abcd#.jpg" for c, p in ["ax", "ay", "bx"]))
    assert list(map(len, groups_of(opened(tmp_path)[0].train))) == [3, 3, 3]


def test_one_photo_in_several_class_folders_has_several_labels_on_request(tmp_path):
    build(tmp_path, "sea/a.png", "sky/copy.png", {"sea/b.png": ["b"], "sky/c.png": ["c"], "sun/d.png": ["d"]})
    (tmp_path / "sun/link.png").symlink_to(tmp_path / "sky/c.png")
    dataset, _ = opened(tmp_path, multi_label=True)
    assert outline(dataset) == "train sea:1 sea+sky:1 sky+sun:1 sun:1"
    with pytest.raises(DataError, match="several labels each"):
        dataset.require_one_label()


def test_photos_need_no_labels_on_request(tmp_path):
    dataset, warnings = opened(build(tmp_path, "IMG_#.jpg"), require_labels=False)
    assert (outline(dataset), warnings) == ("unlabelled 3", "")
    assert dataset.summary == [f"Found 3 unlabelled images in {tmp_path}."]
    build(tmp_path, *pets("home/", "away/"))
    assert outline(opened(tmp_path, label_column="none", require_labels=False)[0]) == "unlabelled 15"


@pytest.mark.parametrize("start", ["{}/", "../", "./../cat/../"])
def test_an_image_that_a_table_spells_otherwise_is_still_held_out(tmp_path, monkeypatch, start):
    table = ["path,label", *(f"{start.format(tmp_path)}{c}/{c[0]}01.png,{c}" for c in ("cat", "dog"))]
    monkeypatch.chdir(build(tmp_path, *pets(""), {"lists/test.csv": table}))
    assert outline(opened(".")[0]) == "train cat:2 dog:2 | test cat:1 dog:1"
