import pytest

from lineal._support import files


def test_an_error_names_the_file_and_not_its_draft(tmp_path):
    (tmp_path / "taken").mkdir()
    with pytest.raises(OSError) as caught, files.replacing(tmp_path / "taken") as draft:
        draft.write_text("text")
    assert caught.value.filename == str(tmp_path / "taken")
    assert [path.name for path in tmp_path.iterdir()] == ["taken"]
    assert not files.is_writing()
