"""Each Numba kernel against the plain PyTensor equation of its Op."""

from dataclasses import dataclass

import numba
import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
from oracles.choice import rules
from pytensor.compile.mode import Mode
from pytensor.gradient import NullTypeGradError

from cogfit.models.choice.rules.luce import build_luce_equation
from cogfit.models.choice.rules.ratio import build_ratio_equation
from cogfit.models.choice.rules.softmax_kernel import log_ratio, log_softmax
from cogfit.models.choice.rules.thurstone import (
    GAUSSIAN_OP,
    RECTANGULAR_OP,
    build_gaussian_equation,
    get_gaussian_tables,
)
from cogfit.models.kernel import Kernel, RowKernel
from cogfit.models.kernel.compilation import hash_graph
from cogfit.models.kernel.elementary_kernel import row_exp, row_log
from cogfit.models.responses.probit import PROBIT_OP

# Without rewrites, so that an equation must be stable as it is written.
UNOPTIMIZED = Mode(linker="py", optimizer=None)
ROW_COUNT = 60
LABEL_COUNT = 5
RNG = np.random.default_rng(0)
RANKS = RNG.random((ROW_COUNT, LABEL_COUNT)).argsort(axis=1)
OFFERED = RNG.integers(1, LABEL_COUNT + 1, (ROW_COUNT, 1)) > RANKS
RESPONSE = RANKS.argmin(axis=1)
NOISE = RNG.normal(size=OFFERED.shape)
LAPSE = RNG.uniform(0.001, 0.4, ROW_COUNT)


@dataclass(frozen=True)
class OpCase:
    """`values` are the differentiable inputs. `tolerance` is the kernel's approximation error."""

    op: Kernel
    values: tuple[np.ndarray, ...]
    constants: tuple = ()
    tolerance: float = 1e-9

    def make_inputs(self):
        variables = [pt.tensor(shape=(None,) * value.ndim) for value in self.values]
        return variables, [*variables, *map(pt.as_tensor, self.constants)]


def make_choice_case(op, values, *constants, tolerance=1e-9):
    return OpCase(op, (values,), (OFFERED, RESPONSE, *constants), tolerance)


LUCE_OP = RowKernel(log_softmax, (1, 2), LABEL_COUNT, equation=build_luce_equation)
RATIO_OP = RowKernel(log_ratio, (1, 2), LABEL_COUNT, equation=build_ratio_equation)
LEGENDRE = np.polynomial.legendre.leggauss((LABEL_COUNT + 1) // 2)
SMOOTH_CASES = {
    "luce": make_choice_case(LUCE_OP, 3 * NOISE),
    "ratio": make_choice_case(RATIO_OP, np.exp(NOISE)),
    "gaussian": make_choice_case(GAUSSIAN_OP, 2 * NOISE, *get_gaussian_tables(), tolerance=2e-5),
    "rectangular": make_choice_case(RECTANGULAR_OP, 0.6 * NOISE, *LEGENDRE),
    "probit": OpCase(PROBIT_OP, (3 * NOISE[:, 0], LAPSE)),
    "exp": OpCase(row_exp, (NOISE[:, 0],)),
    "log": OpCase(row_log, (1 + LAPSE,)),
}
CASES = SMOOTH_CASES | {
    "luce tails": make_choice_case(LUCE_OP, 500 * NOISE),
    "ratio zeros": make_choice_case(RATIO_OP, np.maximum(NOISE, 0)),
    "gaussian tails": make_choice_case(
        GAUSSIAN_OP, 8 * NOISE.round(), *get_gaussian_tables(), tolerance=2e-5
    ),
    "rectangular ties and zeros": make_choice_case(RECTANGULAR_OP, 2 * NOISE.round(), *LEGENDRE),
    "probit tails": OpCase(PROBIT_OP, (np.linspace(-20, 40, ROW_COUNT), 0 * LAPSE)),
}


def evaluate_outputs(outputs, variables, values, mode=UNOPTIMIZED):
    return pytensor.function(variables, outputs, mode=mode, on_unused_input="ignore")(*values)


def assert_outputs_match(actual, expected, tolerance):
    for actual_array, expected_array in zip(actual, expected, strict=True):
        np.testing.assert_allclose(
            actual_array, expected_array, rtol=1e-9, atol=tolerance, equal_nan=False
        )


@pytest.mark.parametrize("op_case", CASES.values(), ids=CASES)
def test_kernel_matches_equation_in_value_and_gradient(op_case):
    variables, inputs = op_case.make_inputs()
    results = []
    for values in (op_case.op(*inputs, return_list=True)[0], op_case.op.equation(*inputs)):
        outputs = [values, *pt.grad(values.sum(), variables)]
        results.append(evaluate_outputs(outputs, variables, op_case.values))
    assert_outputs_match(*results, op_case.tolerance)


@pytest.mark.parametrize("op_case", CASES.values(), ids=CASES)
@pytest.mark.slow
def test_jax_mode_matches_kernel(op_case):
    variables, inputs = op_case.make_inputs()
    outputs = op_case.op(*inputs, return_list=True)
    # Constant shapes, as in a model: JAX cannot trace an `arange` of symbolic length.
    static_variables = [pt.tensor(shape=value.shape) for value in op_case.values]
    static_outputs = op_case.op(*static_variables, *inputs[len(variables) :], return_list=True)
    actual = evaluate_outputs(static_outputs, static_variables, op_case.values, "JAX")
    expected = evaluate_outputs(outputs, variables, op_case.values)
    assert_outputs_match(actual, expected, op_case.tolerance)


@pytest.mark.parametrize("op_case", SMOOTH_CASES.values(), ids=SMOOTH_CASES)
def test_hessian_vector_product_matches_finite_differences(op_case):
    variables, inputs = op_case.make_inputs()
    # Squaring makes the second derivative use both the value and the derivative outputs.
    gradients = pt.grad((op_case.op(*inputs, return_list=True)[0] ** 2).sum(), variables)
    rng = np.random.default_rng(1)
    directions = [rng.normal(size=value.shape) for value in op_case.values]
    projection = sum((g * d).sum() for g, d in zip(gradients, directions, strict=True))
    actual = evaluate_outputs(pt.grad(projection, variables), variables, op_case.values)

    def evaluate_gradients(step):
        values = [v + step * d for v, d in zip(op_case.values, directions, strict=True)]
        outputs = pt.grad((op_case.op.equation(*inputs) ** 2).sum(), variables)
        return np.array(evaluate_outputs(outputs, variables, values))

    expected = (evaluate_gradients(1e-7) - evaluate_gradients(-1e-7)) / 2e-7
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5 + 50 * op_case.tolerance)


@pytest.mark.parametrize("label_count", [2, 3, 10, 50])
@pytest.mark.parametrize("deficit", [-8.0, 0.0, 3.0, 39.0, 200.0])
def test_gaussian_equation_matches_adaptive_quadrature(label_count, deficit):
    for rivals in (np.full(label_count - 1, deficit), np.linspace(deficit, 0, label_count - 1)):
        utility = np.array([0, *rivals])
        inputs = utility[None], np.ones((1, label_count), bool), np.array([0])
        actual = build_gaussian_equation(*map(pt.as_tensor, inputs)).eval(mode=UNOPTIMIZED)
        expected = rules.compute_gaussian_log_probability(utility, 0)
        assert actual.item() == pytest.approx(expected, abs=1e-7)


@numba.njit
def scale_powers(x, factor):
    """(rows,) and (rows,) → factor × (x², x³), as (rows, 2), with its derivatives."""
    powers = np.column_stack((x**2, x**3))
    factors = np.column_stack((factor, factor))
    return factors * powers, factors * np.column_stack((2 * x, 3 * x**2)), powers


def build_powers_equation(x, factor):
    return factor[:, None] * pt.stack([x**2, x**3], axis=1)


def test_second_derivative_with_matrix_values_and_dependent_inputs():
    x = pt.vector("x")
    op = RowKernel(scale_powers, (2, 2, 2), equation=build_powers_equation)
    gradient = pt.grad((op(x, x)[0] * [1, 10]).sum(), x)
    (actual,) = evaluate_outputs([pt.grad(gradient.sum(), x)], [x], [np.array([1.0, 2.0])])
    # The second derivative of x³ + 10 x⁴.
    np.testing.assert_allclose(actual, [126, 492])


def test_second_derivative_without_equation_raises():
    x = pt.vector("x")
    gradient = pt.grad(RowKernel(scale_powers, (2, 2, 2))(x, x)[0].sum(), x)
    with pytest.raises(NullTypeGradError, match="need its `equation`"):
        pt.grad(gradient.sum(), x)


def test_graph_hash_covers_equation():
    x = pt.vector("x")
    equations = [None, build_powers_equation, lambda x, factor: -build_powers_equation(x, factor)]
    ops = [RowKernel(scale_powers, (2, 2, 2), equation=equation) for equation in equations]
    assert len({hash_graph(op(x, x)) for op in ops} - {None}) == len(ops)


@pytest.mark.parametrize("op_case", SMOOTH_CASES.values(), ids=SMOOTH_CASES)
def test_builtin_op_is_cacheable(op_case):
    assert hash_graph(op_case.op(*op_case.make_inputs()[1], return_list=True)) is not None
