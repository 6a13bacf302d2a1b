import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lineal import ImageClassifier
from lineal.report.plane import find_plane


@settings(max_examples=12)
@given(
    n_classes=st.sampled_from([2, 3, 5, 12]),
    width=st.sampled_from([1, 2, 20]),
    preprocess=st.sampled_from(["center", "whiten"]),
)
def test_the_slice_shows_the_model_itself(n_classes, width, preprocess):
    rng = np.random.default_rng(0)
    y = np.arange(120) % n_classes
    X = 100 + rng.standard_normal((120, width)) + 2 * rng.standard_normal((n_classes, width))[y]
    model = ImageClassifier(preprocess=preprocess, reg=0.01, cv=0).fit(X, y)
    plane = find_plane(model.model_, model.training_)
    places = np.column_stack([np.ones(20), rng.standard_normal((20, 2))])
    assert places @ plane.scores == pytest.approx(model.model_.scores(places @ plane.frame), abs=1e-6)
    assert len(set(plane.labels)) == min(n_classes, 6)
    assert n_classes > 3 or plane.agreement == 1
