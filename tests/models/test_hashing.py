import sys
from types import ModuleType

import cloudpickle
import numba
import numpy as np
import pandas as pd
import pytest
from contract_cases import CASES
from numba.core.dispatcher import Dispatcher

from cogfit.models import cached
from cogfit.models.kernel.numba_hashing import hash_kernel
from cogfit.utils.cache.hashing import hash_content, hash_content_or_none
from cogfit.utils.cache.provenance import get_module_version

PREAMBLE = """
import dataclasses, enum, functools, os, pathlib, threading, typing
import numba, numpy as np, scipy.special
"""
# Each defines `target`, which depends on the number that replaces VALUE.
DEPENDENCIES = {
    "constant": "def target(): return VALUE",
    "default": "def target(x=VALUE): return x",
    "keyword default": "def target(*, x=VALUE): return x",
    "closure": "target = (lambda x: lambda: x)(VALUE)",
    "global": "X = VALUE\ndef target(): return X",
    "global in nested code": "X = VALUE\ndef target(): return [lambda: X]",
    "global after 300 names": "X = VALUE\ndef target(o): return "
    + "".join(f"o.a{index}, " for index in range(300))
    + "X",
    "array": "X = np.arange(5000); X[2500] = VALUE\ndef target(): return X",
    "list that is also appended to": "X = [VALUE]\ndef target(): X.append(0); return X[0]",
    "set": "X = {'a', 'b', VALUE}\ndef target(): return X",
    "helper": "def helper(): return VALUE\ndef target(): return helper()",
    "recursion": "def helper(): return target() + VALUE\ndef target(): return helper()",
    "function attribute": "def target(): return target.x\ntarget.x = VALUE",
    "catalog": "import cogfit\ndef target(): return cogfit.datasets.load('VALUE')",
    "partial": "target = functools.partial(scipy.special.erfcx, VALUE)",
    "library decorator": "target = np.vectorize(lambda x: VALUE)",
    "wraps of a library function": "target = functools.wraps(np.mean)(lambda x: VALUE)",
    "lru_cache": "@functools.cache\ndef target(): return VALUE",
    "base class": "class A:\n x = property(lambda _: VALUE)\nclass B(A): pass\ntarget = B()",
    "dataclass": "@dataclasses.dataclass(slots=True)\nclass A:\n x: int\ntarget = A(VALUE)",
    "named tuple": "class A(typing.NamedTuple):\n x: int\ntarget = A(VALUE)",
    "enum": "class A(enum.Enum):\n X = VALUE\ntarget = A.X",
    "dispatcher": "X = VALUE\ntarget = numba.njit(lambda: X)",
    "dispatcher option": "target = numba.njit(fastmath=VALUE == 1)(lambda: 0)",
}
UNKNOWN_DEPENDENCIES = {
    "lock": "X = threading.Lock()\ndef target(): return X",
    "path": "X = pathlib.Path('a')\ndef target(): return X.read_text()",
    "open": "def target(): return open('a').read()",
    "np.load": "def target(): return np.load('a')",
    "imported reader": "from pandas import read_csv\ndef target(): return read_csv('a')",
    "cogfit.read": "import cogfit\ndef target(): return cogfit.read('a')",
    "environment": "def target(): return os.environ['A']",
    "filled lru_cache": "X = 1\n@functools.cache\ndef target(): return X\ntarget()\nX = 2",
}


def define_target(source):
    namespace = {"__name__": "notebook"}
    exec(PREAMBLE + source, namespace)
    return namespace["target"]


@pytest.mark.parametrize("source", DEPENDENCIES.values(), ids=DEPENDENCIES)
def test_hash_follows_dependency(source):
    original = hash_content(define_target(source.replace("VALUE", "1")))
    moved = hash_content(define_target("\nUNUSED = 3\n" + source.replace("VALUE", "1")))
    edited = hash_content(define_target(source.replace("VALUE", "2")))
    assert original == moved != edited


@pytest.mark.parametrize("source", UNKNOWN_DEPENDENCIES.values(), ids=UNKNOWN_DEPENDENCIES)
def test_unknown_dependency_has_no_hash(source):
    assert hash_content_or_none(define_target(source)) is None


def test_distinct_values_have_distinct_hashes():
    values = [
        *(1, 1.0, True, "1", b"1", (1,), [1], {1}, np.int64(1), np.array(1), np.array([1])),
        *({"a": 1, "b": 2}, {"b": 2, "a": 1}, ((1,), 2), (1, (2,))),
        pd.DataFrame({"a": pd.Categorical(["x", "y"], ["x", "y"])}),
        pd.DataFrame({"a": pd.Categorical(["x", "y"], ["y", "x"])}),
        pd.DataFrame({"a": pd.Categorical(["x", "y"], ["x", "y", "z"])}),
    ]
    assert len(set(map(hash_content, values))) == len(values)


def test_hash_reads_only_the_used_attributes_of_a_user_module():
    module = ModuleType("settings")
    module.used = 1
    target = define_target("def target(): return settings.used")
    target.__globals__["settings"] = module
    original = hash_content(target)
    module.unused = 1
    assert hash_content(target) == original
    module.used = 2
    assert hash_content(target) != original


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.theory.name)
def test_builtin_theory_has_same_hash_after_pickling(case):
    assert hash_content(cloudpickle.loads(cloudpickle.dumps(case.theory))) == hash_content(
        case.theory
    )


def test_every_builtin_kernel_has_a_hash():
    modules = [module for name, module in sys.modules.items() if name.endswith("_kernel")]
    members = (value for module in modules for value in vars(module).values())
    kernels = [value for value in members if isinstance(value, Dispatcher)]
    assert kernels
    assert [kernel for kernel in kernels if hash_kernel(kernel) is None] == []


def test_cached_recomputes_a_function_that_reads_a_file(tmp_path):
    compute = define_target("def target(path): return {'x': np.loadtxt(path)}")
    for value in (1, 2):
        (tmp_path / "x.txt").write_text(str(value))
        assert cached(compute, str(tmp_path / "x.txt"))["x"] == value


def test_stale_dispatcher_does_not_corrupt_prepared_arrays():
    source = "X = {}\nread = numba.njit(lambda: X)\ndef target(): return dict(x=read())"
    compute = define_target(source.format(101))
    assert cached(compute)["x"] == 101
    compute.__globals__["X"] = 102
    # Numba keeps the value that it compiled in.
    assert cached(compute)["x"] == 101
    assert cached(define_target(source.format(102)))["x"] == 102


def test_compiling_a_dispatcher_keeps_its_hash():
    offset = 1
    dispatcher = numba.njit(lambda x: x + offset)
    original = hash_content(dispatcher)
    dispatcher(1)
    assert hash_content(dispatcher) == original


def test_theories_and_kernels_are_hashed_by_code_and_the_core_by_version():
    for name in ("choice.rules.luce", "magnitudes", "concepts.theory", "responses.probit_kernel"):
        assert get_module_version(f"cogfit.models.{name}") is None
    for name in ("theory", "kernel", "likelihood.cells", "parameters.model", "responses.probit"):
        assert get_module_version(f"cogfit.models.{name}") is not None
