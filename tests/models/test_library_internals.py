"""Pins the internals of CPython, Numba and PyTensor that cogfit relies on.

A failure here means that a library has changed. Each class names the modules to update.
"""

import ast
import inspect
import pickle
from functools import cache, lru_cache
from pathlib import Path
from types import CodeType

import numba
import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from pytensor.compile.mode import get_mode
from pytensor.graph.fg import FunctionGraph
from pytensor.link import utils as link_utils
from pytensor.link.numba import cache as numba_cache
from pytensor.link.numba.dispatch import basic as numba_dispatch

from cogfit.models.kernel import machine_code
from cogfit.models.kernel.compilation import CompiledFunction, compile_once, hash_graph
from cogfit.models.kernel.elementary_kernel import row_exp
from cogfit.models.kernel.numba_hashing import list_declared_signatures
from cogfit.models.kernel.pytensor_cache import redirect_pytensor_caches
from cogfit.models.kernel.simd_kernel import load_vector, multiply_add, simd_sum
from cogfit.utils.cache import cpython

ROOT = Path(__file__).parents[2]


def test_utils_imports_no_compiler_and_no_other_layer():
    modules = set()
    for path in (ROOT / "utils").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                modules.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                modules.add(node.module)
    forbidden = ("cogfit", "llvmlite", "numba", "pymc", "pytensor")
    external = (name for name in modules if not name.startswith("cogfit.utils"))
    assert [name for name in external if name.startswith(forbidden)] == []


class TestCPython:
    """`utils/cache/cpython.py`."""

    def test_bytecode_yields_globals_attributes_and_imports(self):
        source = "def f(x):\n from ..a import b\n import c\n return np.linalg.norm(x.y), lambda: Z"
        references = cpython.find_references(compile(source, "<test>", "exec"))
        assert references.paths == (("np", "linalg", "norm"), ("Z",))
        assert references.imports == ("..a", "c")

    def test_code_object_has_no_unknown_fields(self):
        hashed = {"argcount", "posonlyargcount", "kwonlyargcount", "flags", "code", "consts"}
        hashed |= {"name", "names", "varnames", "freevars", "cellvars", "exceptiontable"}
        derived = {"nlocals", "stacksize", "qualname", "branches"}
        locations = {"filename", "firstlineno", "lines", "linetable", "lnotab", "positions"}
        fields = {name.removeprefix("co_") for name in dir(CodeType) if name.startswith("co_")}
        assert hashed <= fields <= hashed | derived | locations

    def test_class_members_exclude_metadata(self):
        class Example:
            """A docstring."""

            value: int = 1

        assert Example.__annotations__ == {"value": int}
        assert cpython.list_class_members(Example) == [("value", 1)]

    def test_type_flag_identifies_extension_types(self):
        assert cpython.is_extension_type(np.ndarray)
        assert not cpython.is_extension_type(TestCPython)

    def test_memoizers_share_one_type(self):
        assert type(lru_cache(8)(abs)) is type(cache(abs)) is cpython.LRU_CACHE_TYPE


class TestNumba:
    """`jit.py`, `machine_code.py`, `numba_hashing.py` and `simd_kernel.py` in `models/kernel`."""

    def test_dispatcher_exposes_its_settings(self):
        dispatcher = numba.njit(nogil=True, locals={"y": numba.float32})(lambda x: x)
        assert dispatcher.targetoptions["nogil"]
        assert dispatcher.locals == {"y": numba.float32}
        assert dispatcher._compiler.pipeline_class is numba.core.compiler.Compiler
        assert isinstance(dispatcher._cache, NullCache)
        assert list_declared_signatures(dispatcher) == []
        assert len(list_declared_signatures(numba.njit("f8(f8)")(lambda x: x))) == 1

    def test_dispatcher_loads_a_serialized_compile_result(self):
        original = numba.njit("i8(i8)")(lambda x: x + 1)
        payload = serialize.dumps(original.overloads[(numba.int64,)]._reduce())

        class FixedCache(NullCache):
            def load_overload(self, signature, target_context):
                return CompileResult._rebuild(target_context, *pickle.loads(payload))

        other = numba.njit(lambda x: x - 1)
        other._cache = FixedCache()
        assert other(1) == 2

    def test_mutually_recursive_call_is_detectable(self):
        namespace = {"numba": numba}
        source = "@numba.njit\ndef {}(n): return 1 if n < 2 else n * {}(n - 1)\n"
        exec(source.format("f", "g") + source.format("g", "f"), namespace)
        assert namespace["f"](3) == 6
        (result,) = namespace["g"].overloads.values()
        assert machine_code._has_recursive_call(result.library)

    def test_compiler_settings_exist(self):
        assert [n for n in machine_code._COMPILER_SETTINGS if not hasattr(numba.config, n)] == []

    def test_intrinsic_exposes_its_definition(self):
        assert isinstance(simd_sum, numba.extending._Intrinsic)
        assert simd_sum._defn.__name__ == "simd_sum"

    def test_simd_vector_compiles(self):
        kernel = numba.njit(lambda x: simd_sum(multiply_add(load_vector(x, 1), 2.0, 1.0)))
        assert kernel(np.arange(17.0)) == 2 * 136 + 16


class TestPyTensor:
    """The other modules of `models/kernel`."""

    def test_compile_directory_setting_is_accessible(self):
        setting = pytensor.config._config_var_dict["base_compiledir"]
        assert setting.val == pytensor.config.base_compiledir

    def test_patched_functions_are_looked_up_at_call_time(self):
        assert "write_generated_src" in link_utils.compile_function_src.__code__.co_names
        assert "write_generated_src" in numba_cache.compile_numba_function_src.__code__.co_names
        assert "numba_njit" in numba_dispatch.numba_funcify_ensure_cache.__code__.co_names

    def test_generated_function_has_its_source_and_key(self):
        source = "def f(x):\n    return x\n"
        with redirect_pytensor_caches():
            function = numba_cache.compile_numba_function_src(
                source, "f", {}, write_to_disk=True, cache_key="key"
            )
        assert inspect.getsource(function) == source
        assert numba_cache.CACHED_SRC_FUNCTIONS[function] == "key"

    def test_linker_exposes_a_dispatcher_that_releases_the_gil(self):
        inputs = {"x": np.ones(2)}
        compiled = compile_once(None, lambda: CompiledFunction([-pt.vector("x")], inputs))
        assert compiled._dispatcher.targetoptions["nogil"]
        assert isinstance(compiled._dispatcher._cache, machine_code.MachineCodeCache)
        assert compiled(inputs)[0].tolist() == [-1, -1]

    def test_evaluating_a_graph_keeps_its_hash(self):
        x = pt.vector("x")
        output = pytensor.scan(lambda value: value + 1, x, return_updates=False).sum()
        original = hash_graph([output])
        pt.grad(output, x).eval({x: np.ones(2)}, mode="FAST_COMPILE")
        assert hash_graph([output]) == original is not None

    @pytest.mark.parametrize("mode", ["NUMBA", "FAST_COMPILE", "JAX"])
    def test_only_jax_mode_inlines_equations(self, mode):
        graph = FunctionGraph(outputs=[row_exp(pt.vector("x"))])
        get_mode(mode).excluding("inplace").optimizer.rewrite(graph)
        assert any(node.op == row_exp for node in graph.apply_nodes) == (mode != "JAX")
