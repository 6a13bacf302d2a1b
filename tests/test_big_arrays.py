import tracemalloc

import numpy as np

from lineal._support.files import cache_dir
from lineal._support.out_of_core import map_rows, stack_rows, take_rows


def test_what_is_made_from_a_memory_map_stays_out_of_memory(tmp_path):
    X = np.lib.format.open_memmap(tmp_path / "X.npy", "w+", np.float32, (30_000, 400))
    X[:, 0] = np.arange(len(X))
    rows = np.arange(1, len(X))
    tracemalloc.start()
    taken, stacked = take_rows(X, rows), stack_rows([X, X[:5]])
    doubled = map_rows(lambda block: 2 * X[block], X, 400, np.float32)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 4
    np.testing.assert_array_equal(taken[:, 0], rows)
    np.testing.assert_array_equal(stacked[:, 0], np.r_[: len(X), :5])
    np.testing.assert_array_equal(doubled[:, 0], 2 * X[:, 0])
    assert not list(cache_dir().iterdir())
