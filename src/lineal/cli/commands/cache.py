"""`lineal cache`."""

from typing import Annotated

from lineal._support.text import plain
from lineal.cli.options import option


def cache(
    clear: Annotated[bool, option(None, None, "Delete the cached features.", "--clear")] = False,
) -> None:
    """Show the feature cache, or clear it."""
    from lineal.features import cache as feature_cache

    usage = feature_cache.usage()
    held = f"{usage.entries:,} feature vectors, {usage.bytes / 1e6:,.1f} MB"
    if clear:
        feature_cache.clear()
        print(f"Deleted {held}. Downloaded models and data sets stay in {plain(usage.path.parent)}")
    else:
        print(f"{plain(usage.path)}\n{held} of at most {usage.limit / 1e6:,.0f} MB")
