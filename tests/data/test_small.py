import multiprocessing
import subprocess
import sys

import numpy as np
import pytest
from pictures import noise, save
from PIL import Image

from lineal import read_image
from lineal.data import decode, workers
from lineal.data.digests import picture_digest
from lineal.data.small import decode_small


def by_row(stacks):
    return {row: picture for stack in stacks for row, picture in zip(stack.rows, stack.pictures, strict=True)}


def test_small_images_of_any_kind_match_the_general_decoder(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    paths = [
        save(tmp_path / "plain.png"),
        save(tmp_path / "turned.png", exif=exif),
        save(tmp_path / "keyed.png", transparency=tuple(noise()[0, 0].tolist())),
        save(tmp_path / "grey.png", noise()[..., 0]),
        save(tmp_path / "other.png", noise(size=(5, 7))),
        save(tmp_path / "photo.jpg"),
        save(tmp_path / "large.png", np.zeros((200, 200), np.uint8)),
        tmp_path / "cut.png",
    ]
    paths[-1].write_bytes(paths[0].read_bytes()[:200])
    stacks = decode_small(paths)
    assert sorted(by_row(stacks)) == list(range(6))
    for stack in stacks:
        for row, picture, digest in zip(*stack, strict=True):
            assert np.array_equal(picture, read_image(paths[row]))
            assert digest == picture_digest(Image.fromarray(picture))


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "MIN_FILES", 16)
    return [save(tmp_path / f"{index}.png", noise(index)) for index in range(20)]


def test_a_worker_does_the_decoding_and_is_ended(files, monkeypatch):
    before = set(multiprocessing.active_children())
    with workers.small_decoder(files) as decoder:
        monkeypatch.setattr(decode, "picture_of", None)
        assert np.array_equal(decoder(files)[0].pictures, [noise(index) for index in range(20)])
        assert set(multiprocessing.active_children()) > before
    assert set(multiprocessing.active_children()) == before


def test_decoding_goes_on_after_a_worker_dies(files):
    before = set(multiprocessing.active_children())
    with workers.small_decoder(files) as decoder:
        decoder(files)
        for worker in set(multiprocessing.active_children()) - before:
            worker.terminate()
        for _ in range(2):
            assert np.array_equal(by_row(decoder(files))[7], noise(7))


def test_decoding_goes_on_where_no_process_can_start(files, monkeypatch):
    def refuse(**options):
        raise NotImplementedError("no semaphores")

    monkeypatch.setattr("joblib.externals.loky.ProcessPoolExecutor", refuse)
    with workers.small_decoder(files) as decoder:
        assert np.array_equal(by_row(decoder(files))[7], noise(7))


def test_a_script_without_a_main_guard_runs_once(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "from multiprocessing import active_children\n"
        "from lineal.data.workers import MIN_FILES, small_decoder\n"
        "open('runs', 'a').write('x')\n"
        "with small_decoder(['a.png'] * MIN_FILES) as decode:\n"
        "    print(decode(['a.png'])[0].pictures.sum(), bool(active_children()))\n"
    )
    save(tmp_path / "a.png")
    done = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert (done.stdout.split(), done.stderr) == ([str(noise().sum()), "True"], "")
    assert (tmp_path / "runs").read_text() == "x"
