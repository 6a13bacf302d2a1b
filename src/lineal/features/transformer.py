"""scikit-learn's transformer interface, without importing scikit-learn until it is asked for.

Importing it takes longer than classifying a photo does.
"""

import inspect
import sys
from typing import Any, Self

import numpy as np


class Transformer:
    """Works with `clone`, `Pipeline` and `GridSearchCV`. `__init__` must store its arguments unchanged."""

    def fit(self, images: Any, y: Any = None) -> Self:
        raise NotImplementedError

    def transform(self, images: Any) -> Any:
        raise NotImplementedError

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        raise NotImplementedError

    def fit_transform(self, images: Any, y: Any = None, **settings: Any) -> Any:
        return self.fit(images, y, **settings).transform(images)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in sorted(self._defaults())}

    def set_params(self, **params: Any) -> Self:
        if unknown := sorted(params.keys() - self._defaults().keys()):
            raise ValueError(f"Invalid parameter {unknown[0]!r} for {self}. It has {list(self._defaults())}.")
        vars(self).update(params)
        return self

    def set_output(self, *, transform: str | None = None) -> Self:
        """Make `transform` return a "pandas" or "polars" data frame, or the "default" array."""
        if transform is not None:
            self._sklearn_output_config = {"transform": transform}  # `clone` copies this attribute.
        return self

    def _as_output(self, features: np.ndarray, images: Any) -> Any:
        """`features` in the form that `set_output` or `sklearn.set_config` asks for."""
        usual = sys.modules["sklearn"].get_config()["transform_output"] if "sklearn" in sys.modules else None
        kind = getattr(self, "_sklearn_output_config", {}).get("transform", usual)
        if kind in (None, "default"):
            return features
        from sklearn.preprocessing import FunctionTransformer

        names = self._feature_names(features.shape[1])
        framer = FunctionTransformer(lambda _: features, feature_names_out=lambda *_: names)
        return framer.set_output(transform=kind).fit_transform(images)

    def _feature_names(self, count: int) -> np.ndarray:
        return np.array([f"{type(self).__name__.lower()}{index}" for index in range(count)], object)

    def _require_fitted(self, lack: str = "is not fitted") -> None:
        if not self.__sklearn_is_fitted__():
            from sklearn.exceptions import NotFittedError

            raise NotFittedError(
                f"{type(self).__name__} {lack} yet. Call fit with the training images first."
            )

    @classmethod
    def _defaults(cls) -> dict[str, Any]:
        return {name: parameter.default for name, parameter in inspect.signature(cls).parameters.items()}

    def __repr__(self) -> str:
        given = ((name, repr(getattr(self, name)), repr(usual)) for name, usual in self._defaults().items())
        changed = ", ".join(f"{name}={value}" for name, value, usual in given if value != usual)
        return f"{type(self).__name__}({changed})"

    def __sklearn_is_fitted__(self) -> bool:
        """Most representations learn nothing; one that does overrides this."""
        return True

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags, TransformerTags

        return Tags(None, TargetTags(required=False), TransformerTags(preserves_dtype=[]))
