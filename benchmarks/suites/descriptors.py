"""GIST, SIFT, HOG and whitening: speed against their peers, accuracy, and accuracy under occlusion.

Speed: the images are in memory, nothing is cached, and each side's best of three runs counts. lineal uses
every core, and so does OpenCV; scikit-image and NumPy's FFT have no threads. The NumPy GIST has its filters
made beforehand, in float32. OpenCV gets lineal's grid and patch size, made beforehand. Whitening is
`fit_transform` on float32 pixels, run once on each side.

Accuracy: default settings, `reg` by cross-validation on the training images, and every test image.
Occlusion: the same models, with a grey box over a random quarter of each test image.

Agreement: the lowest correlation with the original code's output, over all the images in `gist/cover`.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.harness import Row, race, timed
from benchmarks.peers import descriptors as peers
from lineal import ImageClassifier, read_image
from lineal._support.parallel import all_cores
from lineal.data import open_data
from lineal.data.decode import quiet_decoders
from lineal.features import Gist, Hog, Pixels
from lineal.features.local_sift import dense_sift
from lineal.preprocessing import Preprocessor
from lineal.report.perturbations import occlusion

SCENE_TARGETS = {"pixels": "", "hog": "", "gist": "73%", "sift": "82%", "gist+sift": "84%"}


def run(data: Path) -> Iterator[Row]:
    yield from speeds(data)
    yield whitening(data)
    yield agreement(data / "gist")
    for features, target in SCENE_TARGETS.items():
        yield from accuracy("15-Scenes", data / "scenes", features, target, occlude=True)
    yield from accuracy("CIFAR-10", data / "cifar10", "hog", "62%", occlude=False)


def speeds(data: Path) -> Iterator[Row]:
    import cv2

    scenes = load(data / "scenes", 100, 256, "L")
    bank = peers.gabor_bank(256, 256).astype(np.float32)
    ours, _ = timed(lambda: Gist(256).transform(scenes), 3)
    theirs, _ = timed(lambda: [peers.numpy_gist(image, bank) for image in scenes], 3)
    yield race("GIST, 100 images of 256 px", ours, {"NumPy FFT": theirs}, "4x")

    grid, sift = peers.opencv_grid(dense_sift(scenes[0]).centres, (256, 256)), cv2.SIFT_create()
    ours, count = timed(lambda: count_dense_descriptors(scenes), 3)
    theirs, their_count = timed(lambda: sum(len(sift.compute(image, grid)[1]) for image in scenes), 3)
    assert count == their_count
    yield race(f"Dense SIFT, 100 images of {len(grid):,} patches", ours, {"OpenCV": theirs}, "10x")

    for folder, count, side in ("cifar10", 4000, 32), ("scenes", 1000, 128):
        images = load(data / folder, count, side, "RGB")
        ours, _ = timed(partial(Hog(side).transform, images), 3)
        theirs, _ = timed(lambda images=images: [peers.skimage_hog(image) for image in images], 3)
        yield race(f"HOG, {count:,} RGB images of {side} px", ours, {"scikit-image": theirs}, "10x")


def load(folder: Path, count: int, side: int, mode: str) -> np.ndarray:
    paths = open_data(folder).train.images
    chosen = (paths[index] for index in np.linspace(0, len(paths) - 1, count, dtype=int))
    return np.array([Image.fromarray(read_image(path)).convert(mode).resize((side, side)) for path in chosen])


def count_dense_descriptors(images: np.ndarray) -> int:
    with quiet_decoders(), all_cores(len(images)) as threads:
        return sum(len(patches.descriptors) for patches in threads.map(dense_sift, images))


def whitening(data: Path) -> Row:
    from sklearn.decomposition import PCA

    X = Pixels(32, color=True).transform(open_data(data / "cifar10").train.images)
    ours, _ = timed(lambda: Preprocessor("whiten").fit_transform(X).shape)
    theirs, _ = timed(lambda: PCA(whiten=True).fit_transform(X).shape)
    eigh, _ = timed(lambda: PCA(whiten=True, svd_solver="covariance_eigh").fit_transform(X).shape)
    note = f"{eigh.seconds / ours.seconds:.1f}x with PCA's solver set to covariance_eigh ({eigh})"
    return race(
        f"Whitening CIFAR-10 pixels, {len(X):,} x 3,072", ours, {"scikit-learn PCA": theirs}, "1x", note
    )


def agreement(folder: Path) -> Row:
    from scipy.io import loadmat

    gist = Gist((230, 346), color=False, blocks=5, root=False, crop=True)
    ours = gist.transform(sorted((folder / "cover").iterdir()))
    original = loadmat(folder / "train_gist.mat")["train_feats"]
    lowest = min(np.corrcoef(*rows)[0, 1] for rows in zip(ours, original, strict=True))
    return Row(f"GIST against the original's values, {len(ours)} images", "", "", f"{lowest:.5f}", "0.999")


def accuracy(name: str, folder: Path, features: str, target: str, occlude: bool) -> Iterator[Row]:
    dataset = open_data(folder)
    model = ImageClassifier(features=features, cache=False)
    seconds, _ = timed(lambda: model.fit(dataset.train.images, dataset.train.labels))
    images, labels = dataset.test.images, dataset.test.labels
    yield Row(
        f"{name}, `{features}`", str(seconds), "", f"{np.mean(model.predict(images) == labels):.1%}", target
    )
    if occlude:
        rng = np.random.default_rng(0)
        covered = [occlusion(Image.fromarray(read_image(path)), rng) for path in images]
        yield Row(
            f"{name}, `{features}`, a quarter covered",
            "",
            "",
            f"{np.mean(model.predict(covered) == labels):.1%}",
            "",
        )
