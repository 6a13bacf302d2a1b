import shutil
import threading
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest
from pictures import noise, png, save, smooth
from PIL import Image

from lineal import progress
from lineal._support import out_of_core, parallel
from lineal.errors import DataError
from lineal.features import Pixels, Representation, extraction


class Corner(Representation):
    name = "corner"

    def _prepare(self, image):
        return image.getpixel((0, 0))


@pytest.fixture(autouse=True)
def many_windows_and_threads(monkeypatch):
    monkeypatch.setattr(extraction, "WINDOW", 8)
    monkeypatch.setattr(parallel, "_core_count", lambda: 4)


@pytest.mark.parametrize("representation", [Corner(), Pixels(1, color=True)])
def test_bad_files_are_named_and_the_rest_stay_aligned(tmp_path, representation):
    sides = [(12, 150)[index % 3 == 0] for index in range(50)]
    paths = [save(tmp_path / f"{i}.png", np.full((side, side), i, np.uint8)) for i, side in enumerate(sides)]
    bad = [*range(9), 20, 49]
    for index in bad[:-1]:
        paths[index].write_bytes(b"")
    paths[49].write_bytes(png(12, 12, b"\x09" * 13 * 12, kind=0))  # no such filter
    steps = []
    with progress.reporting(lambda description, total: nullcontext(steps.append)):
        result = representation.extract(paths)
    assert result.kept.tolist() == [index for index in range(50) if index not in bad]
    assert np.allclose(result.features[:, 0] / result.features[0, 0], result.kept / 9)
    assert result.skipped[:-1] == [(str(paths[index]), "the file is empty") for index in bad[:-1]]
    assert (result.skipped[-1][0], sum(steps)) == (str(paths[49]), 50)
    with pytest.raises(DataError, match=r"0\.png: the file is empty"):
        representation.transform(paths)


def test_nothing_readable_gives_no_rows():
    assert Corner().transform([]).shape == (0, 0)
    result = Corner().extract([None, np.zeros((4, 4))])
    assert (result.features.shape, [name for name, _ in result.skipped]) == ((0, 0), ["image 0", "image 1"])


@pytest.mark.parametrize("size", [(12, 10), (200, 160)])
def test_copies_share_a_digest_across_formats_and_the_cache(tmp_path, size):
    picture = noise(size=size)
    images = [save(tmp_path / "a.png", picture), save(tmp_path / "a.bmp", picture), picture, noise(1, size)]
    cold, warm = (Corner().extract(images).digests.tolist() for _ in range(2))
    assert cold == warm
    assert cold[0] == cold[1] == cold[2] != cold[3]


def test_an_image_alone_matches_itself_in_a_batch(tmp_path):
    paths = [save(tmp_path / f"{i}.jpg", smooth(i, (40 + 30 * i, 100))) for i in range(12)]
    pixels = Pixels(8).fit(paths)
    assert np.array_equal(pixels.transform(paths), [pixels.transform([path])[0] for path in paths])


def test_one_unloaded_pil_image_may_be_listed_many_times(tmp_path):
    picture = noise(size=(700, 700))
    with Image.open(save(tmp_path / "a.png", picture)) as image:
        assert np.array_equal(Corner().transform([image] * 8), [picture[0, 0]] * 8)


@pytest.mark.parametrize("error", [KeyboardInterrupt, RuntimeError])
def test_work_stops_soon_after_an_interruption(error):
    seen = []

    class Failing(Corner):
        def _prepare(self, image):
            seen.append(image)
            raise error

    before = threading.active_count()
    with pytest.raises(error):
        Failing().transform([noise()] * 5000)
    assert len(seen) < 100
    assert threading.active_count() == before


def test_streaming_reads_only_a_little_ahead():
    seen = []

    class Watched(Corner):
        def _compute_stack(self, pictures):
            seen.extend(pictures)
            return pictures[:, 0, 0]

    pieces = Watched().stream(np.zeros((5000, 8, 8), np.uint8))
    assert next(pieces).kept.tolist() == list(range(8))
    pieces.close()
    assert len(seen) < 300


def test_features_beyond_the_memory_go_to_disk_or_are_refused(monkeypatch):
    images = [noise(seed) for seed in range(100)]
    expected = Corner().transform(images)
    monkeypatch.setattr(out_of_core, "memory_bytes", lambda: 1000)
    monkeypatch.setattr(out_of_core, "_SMALL_BYTES", 0)
    features = Corner().transform(images)
    assert isinstance(features, np.memmap) and np.array_equal(features, expected)
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: SimpleNamespace(free=1000))
    with pytest.raises(DataError, match=r"100 rows of 3 numbers do not fit .* LINEAL_CACHE_DIR"):
        Corner().transform(images)


def test_long_vectors_come_a_few_at_a_time(monkeypatch):
    monkeypatch.setattr(extraction, "WINDOW", 256)
    monkeypatch.setattr(parallel, "_core_count", lambda: 2)
    pieces = Pixels(512).stream(np.zeros((300, 8, 8), np.uint8), cache=False)
    assert next(pieces).features.nbytes < 100e6
    pieces.close()
