import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lineal.data import Split
from lineal.report.figures.style import short_names
from lineal.report.names import file_names
from lineal.training.metrics import Scored


@given(st.sets(st.builds("a long beginning {} and a long ending".format, st.text("ab \n", max_size=30))))
def test_short_names_are_short_and_distinct(labels):
    names = short_names(labels).values()
    assert len(set(names)) == len(labels)
    assert all(len(name) <= 25 for name in names)


def test_a_short_name_keeps_the_word_that_differs():
    names = short_names(f"Tomato leaves with {age} blight, in daylight" for age in ("early", "late"))
    assert list(names.values()) == ["Tomat…early blight,…", "Tomat…late blight, …"]


@pytest.mark.parametrize(
    ("train", "test", "expected"),
    [
        ("/home/me/pets/train/", "/home/me/pets/test/", ["train/cat/1.jpg", "test/cat/1.jpg"]),
        ("/data/train/", "/data/test/", ["train/cat/1.jpg", "test/cat/1.jpg"]),
        ("/home/me/secret/", "/mnt/disk/new/", ["cat/1.jpg (training set)", "cat/1.jpg (test set)"]),
        ("/data/", "/mnt/", ["cat/1.jpg (training set)", "cat/1.jpg (test set)"]),
        ("C:\\me\\pets\\a\\", "C:\\me\\pets\\b\\", ["a\\cat/1.jpg", "b\\cat/1.jpg"]),
    ],
)
def test_no_name_means_two_photos_or_shows_a_private_folder(train, test, expected):
    def part(folder):
        split = Split(np.array(["cat", "dog"]), paths=[f"{folder}cat/1.jpg", f"{folder}dog/1.jpg"])
        return Scored(split, np.eye(2), np.arange(2), np.eye(2))

    assert [names[0] for names in file_names(part(train), part(test))] == expected
