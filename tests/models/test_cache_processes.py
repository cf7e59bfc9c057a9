"""Caches that are shared by processes, with files edited or damaged between them."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
PREAMBLE = """
import json, numba, numpy as np, pytensor.tensor as pt
from numba.core import event
from cogfit.models import cached
from cogfit.models.kernel.compilation import CompiledFunction, compile_with_disk_cache, hash_graph
from cogfit.models.kernel import Kernel

recorder = event.RecordingListener()
event.register("numba:compile", recorder)
output = {}

def evaluate_graph(function):
    inputs = {"x": np.array([1.0])}
    graph = [function(pt.vector("x"))]
    compiled = compile_with_disk_cache(hash_graph(graph), lambda: CompiledFunction(graph, inputs))
    return compiled(inputs)[0].item()
"""
EPILOGUE = """
output["compiled"] = sorted({item.data["dispatcher"].__name__ for _, item in recorder.buffer})
print(json.dumps(output))
"""


@pytest.fixture
def run_script(tmp_path):
    """Runs source in a new process, whose caches are under `tmp_path / "caches"`."""
    environment = os.environ | {
        "COGFIT_CACHE": str(tmp_path / "caches/cogfit"),
        "PYTENSOR_FLAGS": f"base_compiledir={tmp_path / 'caches/pytensor'}",
        "NUMBA_CACHE_DIR": str(tmp_path / "caches/numba"),
        "PYTHONHASHSEED": "random",
        # Python's own cache misses an edit of equal length within one second.
        "PYTHONDONTWRITEBYTECODE": "1",
    }

    def run_source(source):
        (tmp_path / "script.py").write_text(PREAMBLE + source + EPILOGUE)
        command = [sys.executable, tmp_path / "script.py"]
        process = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert process.returncode == 0, process.stderr
        return json.loads(process.stdout)

    return run_source


@pytest.fixture
def package_copy(tmp_path):
    """A copy of cogfit, which `run_script` imports."""
    ignore = shutil.ignore_patterns("__pycache__")
    package = shutil.copytree(ROOT / "api", tmp_path / "cogfit", ignore=ignore)
    for layer in ("utils", "datasets", "models", "inference"):
        shutil.copytree(ROOT / layer, package / layer, ignore=ignore)
    return package


def replace_text(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new), encoding="utf-8")


def test_edit_to_callee_recompiles_only_its_callers(run_script, package_copy):
    script = """
from cogfit.models.choice.rules.rectangular_kernel import log_rectangular_choice
from cogfit.models.kernel.elementary_kernel import compute_row_exp as kernel
log_rectangular_choice(np.ones((1, 1)), np.ones((1, 1), bool), np.zeros(1, int), *np.ones((2, 1)))
output["direct"] = kernel(np.array([1.0])).item()
output["graph"] = evaluate_graph(Kernel(kernel, [1]))
"""
    original = run_script(script)
    replace_text(
        package_copy / "models/kernel/vector_kernel.py", "mask_below(total *", "mask_below(-total *"
    )
    edited = run_script(script)
    assert [original["direct"], original["graph"]] == pytest.approx([np.e, np.e])
    assert [edited["direct"], edited["graph"]] == pytest.approx([-np.e, -np.e])
    assert "log_rectangular_choice" in set(original["compiled"]) - set(edited["compiled"])


def test_edit_to_registered_operator_takes_effect(run_script, package_copy):
    script = """
from cogfit.models.kernel.simd_kernel import simd_reduce_maximum, simd_broadcast
@numba.njit
def kernel(x):
    return x * simd_reduce_maximum(simd_broadcast(x[0]) + 3.0)
op = Kernel(kernel, [1])
key_before = hash_graph([op(pt.vector("x"))])
output["sum"] = evaluate_graph(op)
assert hash_graph([op(pt.vector("x"))]) == key_before, "Compiling changed the key."
"""
    assert run_script(script)["sum"] == 4
    replace_text(package_copy / "models/kernel/simd_kernel.py", "fadd, operator", "fsub, operator")
    assert run_script(script)["sum"] == -2


USER_MODULE = """
import numba, settings

@numba.njit(cache=True)
def scale(x):
    return settings.FACTOR * x

@numba.njit(cache=True)
def kernel(x):
    return scale(x)

def make_kernel(factor):
    return numba.njit(lambda x: factor * x)

def prepare():
    return {"x": settings.get_offset()}

def prepare_with_import():
    from settings import FACTOR
    return {"x": FACTOR}
"""
USER_SCRIPT = """
import user
output["kernel"] = evaluate_graph(Kernel(user.kernel, [1]))
output["factory"] = [evaluate_graph(Kernel(user.make_kernel(factor), [1])) for factor in (5.0, 7.0)]
output["prepared"] = [cached(f)["x"].item() for f in (user.prepare, user.prepare_with_import)]
"""
SETTINGS = "FACTOR = {}\ndef get_offset(): return {} if 'a' in {{'a', 'b', 'c', 'd'}} else 0"


def list_cache_files(tmp_path):
    return sorted(path for path in (tmp_path / "caches").rglob("*") if path.is_file())


def test_user_code_is_reused_until_edited(run_script, tmp_path):
    (tmp_path / "user.py").write_text(USER_MODULE)
    (tmp_path / "settings.py").write_text(SETTINGS.format(2.0, 10))
    cold = run_script(USER_SCRIPT + "user.kernel(np.ones(1))")
    assert (cold["kernel"], cold["factory"], cold["prepared"]) == (2, [5, 7], [10, 2])

    files = list_cache_files(tmp_path)
    assert run_script(USER_SCRIPT) == cold | {"compiled": []}
    assert list_cache_files(tmp_path) == files

    (tmp_path / "settings.py").write_text(SETTINGS.format(3.0, 20))
    # The user's own `cache=True` is now stale, and this call loads it.
    edited = run_script("import user\noutput['direct'] = user.kernel(np.ones(1))[0]" + USER_SCRIPT)
    assert (edited["direct"], edited["kernel"], edited["prepared"]) == (2, 3, [20, 3])


def test_edit_after_import_does_not_affect_later_processes(run_script, tmp_path):
    (tmp_path / "user.py").write_text("def prepare(): return {'x': 1}")
    call = "output['x'] = int(cached(user.prepare)['x'])"
    edit = "open(user.__file__, 'w').write(\"def prepare(): return {'x': 2}\")"
    assert run_script(f"import user\n{edit}\n{call}")["x"] == 1
    assert run_script(f"import user\n{call}")["x"] == 2


def test_recursive_kernel_runs_with_cold_and_warm_cache(run_script):
    script = """
@numba.njit
def factorial(n):
    return 1 if n < 2 else n * factorial(n - 1)
@numba.njit
def kernel(x):
    return factorial(4) * x
output["value"] = evaluate_graph(Kernel(kernel, [1]))
"""
    assert [run_script(script)["value"] for _ in range(2)] == [24, 24]


ALL_CACHES_SCRIPT = """
from concurrent.futures import ThreadPoolExecutor
from cogfit.inference.jobs import run_jobs
from cogfit.models.kernel.elementary_kernel import compute_row_exp as kernel

def compute_double(x):
    return {"x": np.full(100, 2 * x)}

output["values"] = [
    round(evaluate_graph(lambda x: Kernel(kernel, [1])(x) + 1), 6),
    int(cached(compute_double, 2)["x"][0]),
    int(run_jobs(compute_double, [(3,)], 1, ThreadPoolExecutor(1), None)[0]["x"][0]),
]
"""
EXPECTED_VALUES = [3.718282, 4, 6]


def test_damaged_entries_are_rebuilt(run_script, tmp_path):
    cold = run_script(ALL_CACHES_SCRIPT)
    assert cold["values"] == EXPECTED_VALUES
    files = list_cache_files(tmp_path)
    contents = [path.read_bytes() for path in files]
    for path, content in zip(files, contents, strict=True):
        path.write_bytes(content[: len(content) // 2])
    assert run_script(ALL_CACHES_SCRIPT) == cold
    assert run_script(ALL_CACHES_SCRIPT)["compiled"] == []
    # Each file gets the intact content of another.
    for path, content in zip(files, np.roll(np.array(contents, object), 1), strict=True):
        path.write_bytes(content)
    assert run_script(ALL_CACHES_SCRIPT) == cold


def test_unwritable_cache_directories_do_not_raise(run_script, tmp_path):
    (tmp_path / "caches").write_text("A file, so that no directory can be created under it.")
    assert run_script(ALL_CACHES_SCRIPT)["values"] == EXPECTED_VALUES


@pytest.mark.skipif(sys.platform == "win32", reason="RLIMIT_FSIZE needs POSIX")
def test_full_disk_does_not_raise_or_leave_partial_files(run_script, tmp_path):
    limit = "import resource\nresource.setrlimit(resource.RLIMIT_FSIZE, (16, 16))"
    assert run_script(limit + ALL_CACHES_SCRIPT)["values"] == EXPECTED_VALUES
    assert [path for path in list_cache_files(tmp_path) if path.stat().st_size] == []
