import gc
import os
import re
from functools import cache

import matplotlib.pyplot as plt
import pytest

from cogfit.datasets.catalog.downloads import DownloadError
from cogfit.datasets.catalog.registry import get_source

plt.switch_backend("agg")
# Compiling makes millions of small objects, which the default threshold scans repeatedly.
gc.set_threshold(100_000)
# If COGFIT_DATA is set, a missing data set fails its tests instead of skipping them.
IS_DATA_REQUIRED = bool(os.environ.get("COGFIT_DATA"))


def pytest_configure(config):
    config.addinivalue_line("markers", "real_data(name): needs this public data set")


@cache
def get_download_error(name):
    try:
        for file in get_source(name).files:
            get_source(name).fetch(file)
    except DownloadError as error:
        return str(error)
    return None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share fits or compiled code run in one worker."""
    for item in items:
        case = getattr(item, "callspec", None) and item.callspec.params.get("case")
        theory = case.theory.name if item.path.name == "test_contract.py" and case else ""
        name = item.name if item.path.name == "test_docs.py" else item.path.stem
        # The network's races are simulated once.
        item.add_marker(
            pytest.mark.xdist_group(
                "test_wta" if theory == "wta" else theory or re.sub(r"\W", "_", name)
            )
        )


def pytest_runtest_setup(item):
    for marker in item.iter_markers("real_data"):
        if reason := get_download_error(marker.args[0]):
            (pytest.fail if IS_DATA_REQUIRED else pytest.skip)(reason)


@pytest.fixture(scope="session", autouse=True)
def use_private_cache(tmp_path_factory, worker_id):
    """One empty cache for the whole run, so that no result comes from an earlier run."""
    base = tmp_path_factory.getbasetemp()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(
            "COGFIT_DATA", str(get_source("wills2000").get_path("any").resolve().parents[1])
        )
        patch.setenv(
            "COGFIT_CACHE", str((base if worker_id == "master" else base.parent) / "cache")
        )
        yield


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")
