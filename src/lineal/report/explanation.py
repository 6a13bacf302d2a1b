"""Which parts of an image speak for a class."""

from typing import Any

import numpy as np

from lineal.features.heat_maps import heat_map
from lineal.model.fitted import Model
from lineal.model.prediction import require_representation


def class_heat(model: Model, image: Any, label: Any) -> np.ndarray:
    """How much each place raises this class's score above the mean of all. Labels stand alone."""
    weights = model.affine[0]
    own = weights[model.classes.tolist().index(label)] - (0 if model.multi_label else weights.mean(axis=0))
    return heat_map(require_representation(model.representation), image, own)
