"""The root of the user's cache."""

import os
from pathlib import Path

import pooch


def get_cache_directory() -> Path:
    return Path(os.environ.get("COGFIT_CACHE") or pooch.os_cache("cogfit"))
