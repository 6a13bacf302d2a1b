import pytest

from lineal._support import out_of_core as room


@pytest.mark.parametrize(("text", "limited"), [("4096\n", True), ("max\n", False)])
def test_a_container_limits_the_memory(tmp_path, monkeypatch, text, limited):
    (tmp_path / "memory.max").write_text(text)
    monkeypatch.setattr(room, "_CONTAINER_LIMIT", tmp_path / "memory.max")
    assert (room.memory_bytes() == 4096) if limited else (room.memory_bytes() > 1e8)
