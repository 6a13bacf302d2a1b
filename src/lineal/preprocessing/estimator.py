"""The preprocessing methods as a scikit-learn transformer."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from lineal._support.weights import check_weights
from lineal.preprocessing.feature_map import FeatureMap
from lineal.preprocessing.statistics import Preprocessing


class Preprocessor(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Shift, then scale or rotate: z = (x - offset_) * scale_, or z = (x - offset_) @ projection_.

    | method | z |
    |---|---|
    | `none`, `center` | x; x - mean |
    | `minmax`, `mean-normalize` | (x - min) / (max - min); (x - mean) / (max - min) |
    | `standardize` | (x - mean) / std, with N in the denominator of the variance |
    | `decorrelate`, `whiten` | the principal components; the same with unit variance |
    | `l2-normalize` | x over its own Euclidean norm |

    A constant column is not scaled. A column that is constant in all but one row, or in 99% of them, is
    divided by no less than a tenth of the other columns' median spread. `whiten` leaves out the axes along
    which the training rows do not vary. `n_components` keeps at most that many axes.

    Rows are read in blocks, so X may be a memory map. Float32 and float16 give float32.
    """

    def __init__(self, method: str = "standardize", n_components: int | None = None) -> None:
        self.method = method
        self.n_components = n_components

    @classmethod
    def from_map(cls, feature_map: FeatureMap, n_components: int | None = None) -> Self:
        """The fitted transformer whose `map_` this is."""
        fitted = cls(feature_map.method, n_components)
        fitted.map_, fitted.n_features_in_ = feature_map, len(feature_map.offset)
        return fitted

    @property
    def offset_(self) -> np.ndarray:
        return self.map_.offset

    @property
    def scale_(self) -> np.ndarray:
        return self._factor("scale")

    @property
    def projection_(self) -> np.ndarray:
        return self._factor("projection")

    def check_settings(self) -> None:
        """Raise LinealError for settings that `fit` would refuse."""
        Preprocessing(self.method, self.n_components)

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the map. A row of weight w counts as w copies of that row."""
        preprocessing = Preprocessing(self.method, self.n_components)
        rows = self._validated(X, reset=True)
        self.map_ = preprocessing.fit(rows, check_weights(sample_weight, len(rows)))
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return self.map_.apply(self._validated(X, reset=False))

    def undo(self, coef: ArrayLike, intercept: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """The float64 weights (K, d) and biases that give the same scores on untransformed features."""
        check_is_fitted(self)
        self.map_.require_affine()
        return self.map_.fold(coef, intercept)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The input's names, or for principal components preprocessor0, preprocessor1 and so on."""
        names = super().get_feature_names_out(input_features)
        if not self.map_.rotates:
            return names
        return np.array([f"preprocessor{axis}" for axis in range(self.projection_.shape[1])], object)

    def _factor(self, name: str) -> np.ndarray:
        if name not in self.map_.arrays():
            raise AttributeError(f"Preprocessing by {self.map_.method} has no {name}_.")
        return self.map_.factor

    def _validated(self, X: ArrayLike, reset: bool) -> np.ndarray:
        return validate_data(self, X, reset=reset, dtype="numeric", ensure_all_finite=False)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
