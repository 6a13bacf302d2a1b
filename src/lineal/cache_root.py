"""Where downloads and cached features are kept."""

import os
from pathlib import Path

import platformdirs


def cache_dir() -> Path:
    """$LINEAL_CACHE_DIR, or the user's cache folder. It may not exist yet."""
    return Path(os.environ.get("LINEAL_CACHE_DIR") or platformdirs.user_cache_dir("lineal")).expanduser()
