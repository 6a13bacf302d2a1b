import io
import shutil
import tarfile
import zipfile

import numpy as np
import pytest
from layouts import PNG, build, opened, outline, rows

from lineal.data import archives, open_data, open_rows
from lineal.errors import DataError


def pack(tmp_path, kind, *files):
    return tmp_path / shutil.make_archive(tmp_path / "set", kind, build(tmp_path / "in", *files))


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "bztar", "xztar"])
def test_an_archive_reads_like_its_folder(tmp_path, kind):
    table = {"set/labels.csv": rows("id,label,split", "a#,猫,train", "b#,dog,test")}
    archive = pack(tmp_path, kind, "set/images/a#.png", "set/images/b#.png", "__MACOSX/set/._a1.png", table)
    dataset = open_data(archive)
    assert outline(dataset) == "train 猫:3 | test dog:3"
    assert open_rows(archive).names == [str(archive / "set/images" / n) for n in rows("a#.png", "b#.png")]
    assert dataset.source == f"column 'label' of {archive / 'set/labels.csv'}"


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_a_flipped_bit_never_gives_other_pixels(tmp_path, kind):
    content = np.random.default_rng(0).bytes(3000).hex()
    archive = pack(tmp_path, kind, {"cat/a.png": [content], "dog/a.png": [content[::-1]]})
    whole = archive.read_bytes()
    for place in range(len(whole) // 10, len(whole) * 4 // 10, 97):
        archive.write_bytes(whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :])
        with pytest.raises(DataError, match="Cannot unpack"):
            open_data(archive)


def test_a_tar_cut_between_two_files_is_refused(tmp_path):
    archive = pack(tmp_path, "tar", "cat/#.png", "dog/#.png")
    with tarfile.open(archive) as tar:
        end = tar.getmembers()[-1].offset
    archive.write_bytes(archive.read_bytes()[:end])
    with pytest.raises(DataError, match="cut off"):
        open_data(archive)


@pytest.mark.parametrize("name", ["../out.png", "cat/../../out.png", "..\\out.png"])
def test_nothing_is_written_outside_the_folder(tmp_path, monkeypatch, name):
    monkeypatch.setenv("LINEAL_CACHE_DIR", str(tmp_path / "cache"))
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr(name, PNG)
    with pytest.raises(DataError, match="leads out of its folder"):
        open_data(tmp_path / "a.zip")
    assert not list(tmp_path.rglob("out.png"))


def test_links_are_named_and_not_made(tmp_path):
    with tarfile.open(tmp_path / "a.tar", "w") as tar:
        link = tarfile.TarInfo("cat")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path)
        tar.addfile(link)
        for name in ("cat/a.png", "/dog/a.png"):
            member = tarfile.TarInfo(name)
            member.size = len(PNG)
            tar.addfile(member, io.BytesIO(PNG))
    dataset, warnings = opened(tmp_path / "a.tar")
    assert (outline(dataset), "1 link" in warnings) == ("train cat:1 dog:1", True)
    assert not (tmp_path / "a.png").exists()


@pytest.mark.parametrize("kind", ["zip", "gztar"])
@pytest.mark.parametrize(("limit", "value"), [("MAX_FILES", 5), ("MAX_BYTES", 5 * len(PNG))])
def test_an_archive_past_a_limit_is_refused(tmp_path, monkeypatch, kind, limit, value):
    monkeypatch.setattr(archives, limit, value)
    with pytest.raises(DataError, match="unpack it yourself"):
        open_data(pack(tmp_path, kind, "cat/#.png", "dog/#.png"))
