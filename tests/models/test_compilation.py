import re
import shutil
from pathlib import Path
from threading import Lock
from uuid import uuid4

import numba
import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
from pytensor.graph.op import Op
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_default_op_cache_key

from cogfit.models.kernel import Kernel, compilation, machine_code
from cogfit.models.kernel.compilation import CompiledFunction, compile_with_disk_cache, hash_graph

TRIAL_DATA = np.array([1234.5, 6789.25])
INPUTS = {"x": np.array([1.0, 2.0]), "trials": TRIAL_DATA}


@pytest.fixture
def evaluate_in_new_process(tmp_path, monkeypatch):
    """Evaluates `function(x) + trials`, as a new process with the same disk cache would."""
    monkeypatch.setattr(compilation, "get_graphs_directory", lambda: tmp_path)
    monkeypatch.setattr(machine_code, "get_machine_code_directory", lambda: tmp_path / "numba")
    key = uuid4().hex

    def evaluate_function(function):
        def build_function():
            return CompiledFunction(
                [function(pt.vector("x")) + pytensor.shared(TRIAL_DATA, "trials")], INPUTS
            )

        compilation._builds.pop(key, None)
        return (compile_with_disk_cache(key, build_function)(INPUTS)[0] - TRIAL_DATA).tolist()

    return evaluate_function


def test_cached_graph_is_reused_and_contains_no_data(evaluate_in_new_process, tmp_path):
    assert evaluate_in_new_process(pt.square) == [1, 4]
    assert evaluate_in_new_process(lambda _: pytest.fail("built again")) == [1, 4]
    (cache_file,) = tmp_path.glob("*.pickle")
    assert TRIAL_DATA.tobytes() not in cache_file.read_bytes()


def test_truncated_graph_is_rebuilt(evaluate_in_new_process, tmp_path):
    evaluate_in_new_process(pt.square)
    (cache_file,) = tmp_path.glob("*.pickle")
    cache_file.write_bytes(cache_file.read_bytes()[:50])
    assert evaluate_in_new_process(pt.neg) == [-1, -2]


def test_graph_without_machine_code_is_rebuilt(evaluate_in_new_process, tmp_path):
    evaluate_in_new_process(pt.square)
    shutil.rmtree(tmp_path / "numba")
    assert evaluate_in_new_process(pt.neg) == [-1, -2]


@pytest.mark.filterwarnings("ignore:Numba will use object mode")
def test_object_mode_graph_is_not_cached(evaluate_in_new_process):
    as_op = pytensor.wrap_py([pt.dvector], [pt.dvector])
    assert evaluate_in_new_process(as_op(lambda x: 2 * x)) == [2, 4]
    assert evaluate_in_new_process(as_op(lambda x: 3 * x)) == [3, 6]


def test_graph_hash_covers_constants_inside_scan():
    def hash_scan(middle):
        weights = np.r_[np.ones(500), middle, np.ones(500)]
        steps = pytensor.scan(lambda x: (x * weights).max(), pt.vector("x"), return_updates=False)
        return hash_graph([steps])

    assert hash_scan(2.0) == hash_scan(2.0) != hash_scan(3.0)


def evaluate_graph(op):
    """`op(x)` at x = (1, 2), through every cache of compiled graphs."""
    outputs = [op(pt.vector("x"))]
    inputs = {"x": INPUTS["x"]}
    compiled = compile_with_disk_cache(
        hash_graph(outputs), lambda: CompiledFunction(outputs, inputs)
    )
    return compiled(inputs)[0].tolist()


def evaluate_interpreted(op):
    return op(INPUTS["x"]).eval(mode=compilation.INTERPRETED_MODE).tolist()


def execute_source(source, **namespace):
    """Globals after running `source` as a notebook cell."""
    namespace |= {"__name__": "notebook", "numba": numba, "np": np}
    exec(source, namespace)
    return namespace


class Scale(Op):
    __props__ = ()
    itypes = (pt.dvector,)
    otypes = (pt.dvector,)

    def __init__(self, factor):
        self.factor = factor

    def perform(self, node, inputs, outputs):
        outputs[0][0] = self.factor * inputs[0]


class CompiledScale(Scale):
    pass


@register_funcify_default_op_cache_key(CompiledScale)
def convert_scale_to_numba(op, **_):
    factor = op.factor
    return numba_njit(lambda x: factor * x)


@pytest.mark.filterwarnings("ignore:Numba will use object mode")
class TestUserOps:
    def test_redefined_wrap_py_runs_new_code(self):
        wrap = pytensor.wrap_py([pt.dvector], [pt.dvector])
        for factor in (2, 3):
            function = execute_source(f"def scale(x): return {factor} * x")["scale"]
            assert evaluate_graph(wrap(function)) == [factor, 2 * factor]

    @pytest.mark.parametrize("op_class", [Scale, CompiledScale])
    def test_attribute_outside_props_is_in_key(self, op_class):
        assert evaluate_graph(op_class(2.0)) == [2, 4]
        assert evaluate_graph(op_class(3.0)) == [3, 6]

    def test_mutated_op_is_not_reused_under_its_old_key(self):
        op = Scale(5.0)
        assert evaluate_graph(op) == [5, 10]
        op.factor = 6.0
        assert evaluate_graph(Scale(5.0)) == [5, 10]

    def test_unhashable_op_is_compiled_at_every_use(self):
        for factor in (7.0, 8.0):
            op = Scale(factor)
            op.lock = Lock()
            assert hash_graph([op(pt.vector("x"))]) is None
            assert evaluate_graph(op) == [factor, 2 * factor]


@pytest.mark.parametrize("evaluate", [evaluate_graph, evaluate_interpreted])
@pytest.mark.parametrize("signature_text", ["", "'f8(f8)'"], ids=["lazy", "declared signature"])
def test_kernel_reads_current_globals(evaluate, signature_text):
    namespace = execute_source(
        "FACTORS = np.array([2.0])\n"
        f"@numba.njit({signature_text})\n"
        "def scale(x): return FACTORS[0] * x\n"
        "@numba.njit\n"
        "def kernel(x): return scale(1.0) * x"
    )
    op = Kernel(namespace["kernel"], [1])
    assert namespace["kernel"](INPUTS["x"]).tolist() == evaluate(op) == [2, 4]
    namespace["FACTORS"][0] = 3.0
    assert evaluate(op) == [3, 6]


def test_kernel_with_user_overload_is_not_cached():
    for factor in (2, 3):
        namespace = execute_source(
            "def scale(x): raise NotImplementedError\n"
            f"numba.extending.overload(scale)(lambda x: lambda x: {factor} * x)\n"
            "@numba.njit\n"
            "def kernel(x): return scale(x)"
        )
        assert evaluate_graph(Kernel(namespace["kernel"], [1])) == [factor, 2 * factor]


def test_graph_hash_distinguishes_leaves():
    x = pt.vector("x")
    graphs = [
        x + pytensor.shared(np.zeros(2), "a"),
        x + pytensor.shared(np.zeros(2), "b"),
        x + pytensor.shared(np.zeros((2, 3)), "a"),
        x + pytensor.shared(np.zeros((3, 2)), "a"),
        x + np.zeros(2),
        x + np.zeros(2, np.int64),
        x - pt.vector("y"),
        pt.vector("y") - x,
    ]
    assert len({hash_graph([graph]) for graph in graphs} - {None}) == len(graphs)


def test_no_kernel_enables_fastmath_reordering():
    """With other flags, fresh and cached code give one seed different draws."""
    files = list(Path(compilation.__file__).parents[1].rglob("*_kernel.py"))
    flags = {
        flag for file in files for flag in re.findall(r"fastmath=([^)]*)", file.read_text("utf-8"))
    }
    assert files
    assert flags <= {'{"nnan", "nsz"}'}
