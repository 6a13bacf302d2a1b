"""Representations are scikit-learn transformers, though they do not inherit from it."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from photo_folders import pictures
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.utils import estimator_html_repr

from lineal import ImageClassifier
from lineal.features import Hog, Joined, Pixels, cache
from lineal.preprocessing import Preprocessor

IMAGES, LABELS = pictures(4, side=16)


@pytest.mark.parametrize("routing", [False, True])
def test_a_grid_search_sets_their_parameters(routing):
    pipeline = make_pipeline(Pixels(2), RidgeClassifier())
    with sklearn.config_context(enable_metadata_routing=routing):
        search = GridSearchCV(pipeline, {"pixels__size": [3]}, cv=2).fit(IMAGES, LABELS)
    assert (search.best_score_, search.best_estimator_[-1].n_features_in_) == (1, 27)
    assert "Pixels(size=3)" in estimator_html_repr(search)


def test_parameters_nest_clone_and_are_checked():
    model = clone(ImageClassifier(Pixels(2))).set_params(features__color=False)
    assert repr(model.features) == "Pixels(size=2, color=False)"
    assert not hasattr(clone(Joined([Hog(), Pixels()]).fit(IMAGES)), "parts_")
    with pytest.raises(ValueError, match="Invalid parameter 'side'"):
        Pixels().set_params(side=3)


def test_columns_have_names_and_come_as_a_data_frame_on_request():
    union = make_union(Pixels(1), Hog(16)).fit(IMAGES)
    assert len(union.get_feature_names_out()) == union.transform(IMAGES).shape[1]
    pipeline = clone(make_pipeline(Pixels(1), Preprocessor()).set_output(transform="pandas"))
    assert pipeline.fit_transform(IMAGES).columns.tolist() == ["pixels0", "pixels1", "pixels2"]
    whitened = make_pipeline(Pixels(1), Preprocessor("whiten", 2)).fit(IMAGES)
    assert whitened.get_feature_names_out().tolist() == ["preprocessor0", "preprocessor1"]


def test_they_take_a_column_of_a_data_frame():
    frame = pd.DataFrame({"photo": list(IMAGES), "age": range(12)}, index=range(50, 62))
    columns = ColumnTransformer([("photo", Pixels(1), "photo")], remainder="passthrough")
    table = columns.set_output(transform="pandas").fit_transform(frame)
    assert table.index.equals(frame.index)
    np.testing.assert_array_equal(table.iloc[:, :3], Pixels(1).transform(IMAGES))


def test_transform_uses_the_cache():
    Hog(16).transform(pictures(1, side=150)[0])
    assert cache.usage().entries == 3
