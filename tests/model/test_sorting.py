from pathlib import PurePosixPath, PureWindowsPath

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from lineal.model.sorting import OTHER_FOLDERS, folder_names, sort_photos


def contents(root):
    return sorted((path.parent.name, path.read_text()) for path in root.glob("*/*"))


@pytest.fixture
def namesakes(tmp_path):
    for text in "abc":
        (tmp_path / text).mkdir()
        (tmp_path / text / "1.jpg").write_text(text)
    return [tmp_path / text / "1.jpg" for text in "abc"]


@pytest.mark.parametrize("link", [False, True])
def test_nothing_is_replaced_and_a_second_run_adds_only_what_is_new(tmp_path, namesakes, link):
    a, b, c = namesakes
    photos, out = [(a, "ok", "cat"), (b, "ok", "cat"), (c, "unsure", None)], tmp_path / "out"
    assert sort_photos(photos[:2], ["cat"], out, link).added == {"cat": 2}
    again = sort_photos(photos, ["cat"], out, link)
    assert (again.added, again.present) == ({"_unsure": 1}, {"cat": 2})
    assert contents(out) == [("_unsure", "c"), ("cat", "a"), ("cat", "b")]
    assert (out / "cat" / "1.jpg").is_symlink() == link


def test_a_photo_moved_by_hand_is_not_sorted_again(tmp_path, namesakes):
    photos, out = [(namesakes[0], "ok", "cat")], tmp_path / "out"
    sort_photos(photos, ["cat", "dog"], out)
    (out / "cat").rename(out / "dog")
    assert sort_photos(photos, ["cat", "dog"], out).present == {"dog": 1}
    assert contents(out) == [("dog", "a")]


def test_a_missing_photo_is_named(tmp_path):
    result = sort_photos([(tmp_path / "gone.jpg", "unreadable", None)], [], tmp_path / "out")
    assert [name for name, _ in result.failed] == [str(tmp_path / "gone.jpg")]


@given(st.lists(st.text(), unique=True, max_size=6))
@example(["..", "../x", "/etc", "Cat", "cat", "_unsure", "NUL", "a/b", "a_b", "", "é" * 300, "C:"])
def test_every_class_gets_one_folder_of_its_own(classes):
    names = [*folder_names(classes).values(), *OTHER_FOLDERS.values()]
    assert len({name.casefold() for name in names}) == len(classes) + 4
    for name in names:
        assert PurePosixPath(name).name == PureWindowsPath(name).name == name
        assert not name.startswith(".")
        assert len(name.encode()) < 255
