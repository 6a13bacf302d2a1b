import numpy as np
import pytest

from lineal import ImageClassifier, LinealError
from lineal.report import measure_robustness
from lineal.report.perturbations import PERTURBATIONS


def test_images_that_were_trained_on_do_not_count():
    """The model memorises noise, copies and all, so only a leak could lift it far above chance."""
    noise = np.random.default_rng(0).integers(0, 256, (100, 12, 12, 3), dtype=np.uint8)
    images, labels = np.concatenate([noise, noise]), np.arange(200) % 4
    model = ImageClassifier("pixels", reg=1e-3, preprocess="standardize").fit(images, labels)
    assert model.score(images, labels) == 1
    trials = measure_robustness(model)
    assert [trial.rate.name for trial in trials] == ["unchanged", *PERTURBATIONS]
    assert all(trial.rate.n == 40 and trial.rate.value < 0.5 for trial in trials)


def test_a_model_of_brightness_fails_under_lighting_alone():
    labels = np.arange(120) % 2
    images = np.random.default_rng(0).integers(0, 20, (120, 8, 8, 3)) + 105 + 25 * labels[:, None, None, None]
    model = ImageClassifier("pixels", reg=1e-3).fit(images.astype(np.uint8), labels, test=0.5)
    accuracy = {trial.rate.name: trial.rate.value for trial in measure_robustness(model)}
    assert accuracy["unchanged"] == accuracy["viewpoint"] == accuracy["deformation"] == 1
    assert 0.3 < accuracy["lighting"] < 0.7


def test_features_alone_are_refused(blobs):
    with pytest.raises(LinealError, match="only features"):
        measure_robustness(ImageClassifier(reg=0.1).fit(*blobs))
