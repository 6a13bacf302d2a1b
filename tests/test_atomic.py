import pytest

from lineal import atomic


def test_an_error_names_the_file_and_not_its_draft(tmp_path):
    (tmp_path / "taken").mkdir()
    with pytest.raises(OSError) as caught, atomic.replacing(tmp_path / "taken") as draft:
        draft.write_text("text")
    assert caught.value.filename == str(tmp_path / "taken")
    assert [path.name for path in tmp_path.iterdir()] == ["taken"]
    assert not atomic.is_writing()
