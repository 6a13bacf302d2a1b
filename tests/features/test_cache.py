import os
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from pictures import noise, save

from lineal import LinealError, LinealWarning
from lineal.features import Pixels, cache
from lineal.features.cache import FeatureCache

PIXELS = Pixels(8)


@pytest.fixture
def photos(tmp_path):
    return [save(tmp_path / f"{index}.bmp", noise(index, (130, 130))) for index in range(6)]


def computed(photos, representation=PIXELS):
    """How many were not in the cache, once their features are seen to be right."""
    result = representation.extract(photos)
    assert np.array_equal(result.features, representation.transform(photos))
    return result.computed


def test_only_new_content_or_a_new_recipe_is_computed(photos):
    assert computed(photos[:4]) == 4
    photos[0] = photos[0].rename(photos[0].with_name("moved.bmp"))
    assert computed(photos[::-1]) == 2
    assert computed(photos, Pixels(8, color=False)) == 6
    assert cache.usage().entries == 12
    cache.clear()
    assert (cache.usage().entries, computed(photos)) == (0, 6)


def test_a_file_replaced_with_the_same_size_and_time_is_computed_again(photos):
    computed(photos)
    before = photos[0].stat()
    save(photos[0], noise(99, (130, 130)))
    os.utime(photos[0], ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (photos[0].stat().st_size, computed(photos)) == (before.st_size, 1)


def test_learned_arrays_are_part_of_the_key():
    assert len({cache.recipe_key(({}, {"words": np.full(3, value)})) for value in (1, 1, 2)}) == 2


@pytest.mark.parametrize(
    "damage",
    [
        lambda data, row: b"not a database" * 99,
        lambda data, row: data[: len(data) // 2],
        lambda data, row: data.replace(row, bytes(len(row))),
        lambda data, row: data.replace(b"CREATE TABLE", b"CRE\xffTE TABLE"),
    ],
)
def test_a_damaged_cache_gives_fresh_features_and_heals(photos, damage):
    row = PIXELS.extract(photos).features[0, :8].tobytes()
    path = cache.usage().path
    path.write_bytes(damage(path.read_bytes(), row))
    assert computed(photos) > 0
    assert computed(photos) == 0


def test_a_cache_that_cannot_be_written_only_warns(photos, monkeypatch):
    monkeypatch.setenv("LINEAL_CACHE_DIR", str(photos[0] / "cache"))
    with pytest.warns(LinealWarning, match="goes on without it"):
        assert computed(photos) == 6


def test_a_full_disk_keeps_earlier_entries(photos, monkeypatch):
    computed(photos)
    monkeypatch.setattr(cache, "_SETUP", "PRAGMA max_page_count = 1;")
    with pytest.warns(LinealWarning, match="full"):
        assert computed(photos, Pixels(64)) == 6
    assert computed(photos) == 0


def test_runs_at_once_agree(photos):
    expected = PIXELS.transform(photos)

    def run(_):
        with closing(FeatureCache(True)) as store:
            for index, row in enumerate(expected):
                store.put(bytes([index]), index, row)
        with closing(FeatureCache(True)) as store:
            return [row for _, row in store.get([bytes([index]) for index in range(6)]).values()]

    with ThreadPoolExecutor(6) as pool:
        assert all(np.array_equal(rows, expected) for rows in pool.map(run, range(12)))


def test_a_killed_run_keeps_what_it_finished():
    script = (
        "import os, numpy; from lineal.features import cache\n"
        "store = cache.FeatureCache(True)\n"
        "for key in range(1500): store.put(key.to_bytes(2), key, numpy.full(3, key))\n"
        "os._exit(1)"
    )
    subprocess.run([sys.executable, "-c", script], check=False)
    with closing(FeatureCache(True)) as store:
        digest, row = store.get([b"\0\7"])[b"\0\7"]
    assert (digest, row.tolist()) == (7, [7, 7, 7])


def test_the_longest_unused_entries_make_room(monkeypatch):
    monkeypatch.setenv("LINEAL_CACHE_MB", "1")
    keys = [bytes([index]) for index in range(120)]
    for used, new in (([], keys[:60]), (keys[:5], keys[60:])):
        with closing(FeatureCache(True)) as store:
            store.get(used)
            for key in new:
                store.put(key, 0, np.ones(3000))
        with closing(sqlite3.connect(cache.usage().path)) as database, database:
            database.execute("UPDATE features SET day = day - 1")
    with closing(FeatureCache(True)) as store:
        left = set(store.get(keys))
    assert left >= {*keys[:5], *keys[60:]}
    assert keys[5] not in left
    assert cache.usage().bytes <= cache.usage().limit == 10**6


def test_the_cache_can_be_turned_off(photos, monkeypatch):
    PIXELS.extract(photos, cache=False)
    monkeypatch.setenv("LINEAL_CACHE_MB", "0")
    PIXELS.extract(photos)
    assert not list(cache.cache_dir().iterdir())
    monkeypatch.setenv("LINEAL_CACHE_MB", "lots")
    with pytest.raises(LinealError, match="LINEAL_CACHE_MB"):
        PIXELS.extract(photos)
