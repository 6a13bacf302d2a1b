"""DINOv2 in float16, fed by processes. Without a GPU, the same code runs in PyTorch on the processor."""

import multiprocessing

import numpy as np
import pytest
from PIL import Image
from tiny_networks import cosines, pictures

import lineal
from lineal import LinealError
from lineal.data import decode, workers
from lineal.data.color import DEFAULT
from lineal.features import Backbone, to_recipe
from lineal.features.preparing import Step, prepare_ordinary
from lineal.features.recipes import same_recipe

torch = pytest.importorskip("torch")
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.fixture(params=["cpu:0", pytest.param("cuda", marks=needs_gpu)])
def device(request, monkeypatch):
    if request.param != "cuda":
        monkeypatch.setattr(Backbone, "_feeder", lambda self: self._runner.framing.pixels)
    return request.param


@pytest.fixture
def files(tmp_path):
    paths = [tmp_path / f"{index}.{'jpg' if index % 2 else 'png'}" for index in range(20)]
    for path, picture in zip(paths, pictures(*((200 + 9 * n, 180) for n in range(20))), strict=True):
        picture.save(path)
    return paths


def test_float16_is_close_to_float32_and_counts_as_the_same_features(folder, images, device):
    half, whole = Backbone(folder, "float16", device=device), Backbone(folder, "float32")
    features = half.extract(images, cache=False).features
    assert cosines(features, whole.transform(images)).min() > 0.9999
    assert not np.allclose(features, whole.transform(images), rtol=0, atol=1e-5)
    assert same_recipe(to_recipe(half), to_recipe(whole))
    assert not same_recipe(to_recipe(half), to_recipe(Backbone(folder, "float16", size=28, device=device)))


@needs_gpu
def test_no_image_affects_another_on_a_gpu(folder, files):
    backbone = Backbone(folder, device="cuda")
    together = backbone.extract(files * 4, cache=False).features
    np.testing.assert_array_equal(backbone.extract(files[7:8], cache=False).features[0], together[7])
    assert backbone.network().precision == "float16"


def test_a_model_made_in_float16_predicts_on_the_processor(folder, files, device, tmp_path):
    model = lineal.ImageClassifier(Backbone(folder, "float16", device=device)).fit(files, ["a", "b"] * 10)
    model.save(tmp_path / "model.safetensors")
    loaded = lineal.load(tmp_path / "model.safetensors")
    np.testing.assert_allclose(loaded.predict_proba(files), model.predict_proba(files), atol=0.02)


def test_processes_give_what_threads_do(folder, files, device, monkeypatch):
    files[3].write_bytes(files[3].read_bytes()[:900])
    files[4].write_text("no picture")
    files[5].unlink()
    Image.new("RGB", (8, 8), "red").save(files[6])
    backbone = Backbone(folder, "float16", device=device)
    expected = backbone.extract(files, cache=False)
    assert expected.kept.tolist() == [0, 1, 2, *range(6, 20)]

    monkeypatch.setattr(workers, "MIN_FILES", 16)
    decoded_here, picture_of = [], decode.picture_of
    monkeypatch.setattr(decode, "picture_of", lambda *args: decoded_here.append(1) or picture_of(*args))
    before = set(multiprocessing.active_children())
    for computed in (17, 0):
        found = backbone.extract(files)
        np.testing.assert_allclose(found.features, expected.features, atol=0 if device == "cuda" else 1e-2)
        np.testing.assert_array_equal(found.digests, expected.digests)
        assert (found.skipped, found.computed) == (expected.skipped, computed)
    assert len(decoded_here) <= 2  # the file that is cut off, once a run
    assert set(multiprocessing.active_children()) == before


def test_a_huge_image_is_left_for_the_caller_to_open_in_its_turn(files, monkeypatch):
    monkeypatch.setattr(decode, "_HUGE_PIXELS", 209 * 180)
    jobs = {row: (path, [Step(None, np.asarray)]) for row, path in enumerate(files)}
    assert list(prepare_ordinary(jobs, DEFAULT, keyed=True)) == [0, 1]


def test_a_module_cannot_be_asked_for_float16(images):
    with pytest.raises(LinealError, match="cannot be float16"):
        Backbone(torch.nn.AdaptiveAvgPool2d(1), "float16", size=28).transform(images)
