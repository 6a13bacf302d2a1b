import numpy as np
import pytest

from lineal._support.out_of_core import require_finite
from lineal.errors import DataError


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_the_first_bad_row_of_a_memory_map_is_named(tmp_path, value):
    X = np.memmap(tmp_path / "X", np.float16, "w+", shape=(5000, 1000))
    require_finite(X)
    X[4321, 7] = X[4999, 0] = value
    with pytest.raises(DataError, match="Row 4321 of X_test holds NaN or infinity"):
        require_finite(X, name="X_test")
    with pytest.raises(DataError, match="Row 4321 of the features"):
        require_finite(X[4000:], first_row=4000)
