"""The examples in docstrings run as printed."""

import subprocess
import sys

import pytest

# The examples define and register theories, so they run in a process of their own.
SCRIPT = """
import doctest, importlib, pkgutil, sys
import matplotlib
import cogfit

matplotlib.use("agg")
packages = [importlib.import_module(f"cogfit.{name}") for name in sys.argv[1:]]
modules = packages + [
    importlib.import_module(module.name)
    for package in packages
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
]
results = [doctest.testmod(module) for module in modules]
print(sum(result.attempted for result in results), sum(result.failed for result in results))
"""


@pytest.mark.slow
def test_docstring_examples_pass(tmp_path):
    packages = ["utils", "datasets", "models", "inference", "analyses"]
    command = [sys.executable, "-c", SCRIPT, *packages]
    output = subprocess.check_output(command, cwd=tmp_path, text=True)
    attempted_count, failed_count = map(int, output.splitlines()[-1].split())
    assert attempted_count > 100
    assert failed_count == 0, output
