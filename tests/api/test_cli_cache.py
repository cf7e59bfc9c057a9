"""The commands run in new processes, so that they see a private PyTensor directory."""

import os
import re
import subprocess
import sys

import pytest

from cogfit.datasets.catalog.registry import get_source

KEY = "0123456789abcdef" * 2
DOWNLOAD = f"cogfit/data/wills2000/{next(iter(get_source('wills2000').files))}"
FOREIGN_FILES = [
    *("cogfit/notes.txt", "cogfit/jobs/mine.npz", "cogfit/data/mine.csv"),
    *("pytensor/numba/other.nbi", f"pytensor/{KEY}.pickle", "pytensor/cogfit/mine.pickle"),
]
FILL_CACHES = """
import numpy as np, pytensor.tensor as pt
from cogfit.inference.jobs import run_jobs
from cogfit.models import cached
from cogfit.models.kernel.compilation import CompiledFunction
from cogfit.models.kernel.compilation import compile_with_disk_cache

def make_zeros():
    return {"x": np.zeros(250_000)}

cached(make_zeros)
run_jobs(make_zeros, [()], 1, None, None)
compile_with_disk_cache("key", lambda: CompiledFunction([pt.vector("x")[::-1]], {"x": np.ones(2)}))
"""


@pytest.fixture
def run_python(tmp_path):
    for name in (DOWNLOAD, *FOREIGN_FILES):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("content")
    environment = os.environ | {
        "COGFIT_CACHE": str(tmp_path / "cogfit"),
        "COGFIT_DATA": "",
        "PYTENSOR_FLAGS": f"base_compiledir={tmp_path / 'pytensor'}",
    }

    def run_code(code, **variables):
        command = [sys.executable, "-c", code]
        return subprocess.run(command, env=environment | variables, capture_output=True, text=True)

    return run_code


def format_command(*arguments):
    return f"from cogfit.cli.cache import manage_caches; manage_caches({list(arguments)})"


def list_files(directory):
    paths = (path for path in directory.rglob("*") if path.is_file() and path.stat().st_size)
    return {path.relative_to(directory).as_posix() for path in paths}


def test_info_lists_and_clear_deletes_only_rebuildable_files(run_python, tmp_path):
    info = run_python(FILL_CACHES + format_command("info")).stdout
    assert re.search(r"finished fits +1 +2\.0 MB", info)
    assert re.search(r"prepared arrays +1 +2\.0 MB", info)
    assert re.search(r"compiled graphs +1 ", info)
    assert re.search(r"machine code +[1-9]", info)
    assert re.search(rf"downloaded data +1 .* {re.escape(str(tmp_path / 'cogfit/data'))}\n", info)
    assert run_python(format_command("clear")).returncode == 0
    assert list_files(tmp_path) == {DOWNLOAD, *FOREIGN_FILES}


def test_clear_deletes_downloads_on_request_but_never_in_cogfit_data(run_python, tmp_path):
    command = format_command("clear", "--downloads")
    refused = run_python(command, COGFIT_DATA=str(tmp_path / "cogfit/data"))
    assert "Omit --downloads" in refused.stderr
    assert DOWNLOAD in list_files(tmp_path)
    assert run_python(command).returncode == 0
    assert list_files(tmp_path) == set(FOREIGN_FILES)


def test_import_loads_no_numerical_library(run_python):
    code = "import sys, cogfit.cli.cache; print({'numpy', 'pytensor'} & set(sys.modules))"
    assert run_python(code).stdout.strip() == "set()"
