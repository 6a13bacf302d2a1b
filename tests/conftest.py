import signal

import numpy as np
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")
# A shell ignores Ctrl-C in background jobs, and the commands that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("LINEAL_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture
def blobs():
    X = np.random.default_rng(0).standard_normal((300, 10))
    y = np.arange(300) % 3
    X[np.arange(300), y] += 3
    return X, y
