"""The behavior of nutpie and CPython that the adapter relies on."""

import ctypes
import itertools
import signal
import threading
import time
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from cogfit.models.nuts.adapter import (
    RECORD_VARIABLE,
    RELEASE_TIMEOUT_SECONDS,
    FunctionModel,
    SamplerError,
    run_chains,
)
from cogfit.models.nuts.settings import Sampling

SHORT = Sampling(draws=25, tune=25, chains=3)
LONG = Sampling(draws=200_000, tune=25, chains=3)
STANDARD_NORMAL = FunctionModel(
    dimension=2,
    log_density=lambda position: (-0.5 * position @ position, -position),
    record=lambda position: np.append(position, position.sum()),
    record_size=3,
    make_initial_point=lambda seed: np.random.default_rng(seed).normal(size=2),
)


def count_thread_states():
    def bind_function(name, *argument_types):
        return ctypes.PYFUNCTYPE(ctypes.c_void_p, *argument_types)((name, ctypes.pythonapi))

    get_head = bind_function("PyInterpreterState_ThreadHead", ctypes.c_void_p)
    get_next = bind_function("PyThreadState_Next", ctypes.c_void_p)
    state = get_head(bind_function("PyInterpreterState_Get")())
    state_count = 0
    while state:
        state_count += 1
        state = get_next(state)
    return state_count


@pytest.fixture(autouse=True)
def assert_no_leaked_thread_state():
    initial_count = count_thread_states()
    yield
    # A chain's thread can still be leaving its last callback.
    deadline = time.monotonic() + 5
    while count_thread_states() > initial_count and time.monotonic() < deadline:
        time.sleep(0.01)
    assert count_thread_states() <= initial_count


def make_model_with_hook(hook):
    """Call `hook` once, in the log density of a chain that has finished some iterations."""
    call_numbers = itertools.count()

    def compute_log_density(position):
        if next(call_numbers) == 1000:
            hook()
        return STANDARD_NORMAL.log_density(position)

    return replace(STANDARD_NORMAL, log_density=compute_log_density)


def test_function_model_returns_recorded_values_and_gradients():
    chains = run_chains(STANDARD_NORMAL, SHORT, seed=0, max_tree_depth=2, store_gradients=True)
    values = chains.posterior[RECORD_VARIABLE].to_numpy()
    assert values.shape == (3, 25, 3)
    np.testing.assert_array_equal(values[..., :2], chains.sample_stats["unconstrained_draw"])
    np.testing.assert_array_equal(-values[..., :2], chains.sample_stats["gradient"])
    assert chains.sample_stats["depth"].max() <= 2


def test_progress_counts_the_iterations_of_all_chains():
    counts = []
    run_chains(STANDARD_NORMAL, SHORT, seed=0, report=counts.append)
    assert counts[-1] == 3 * 50


@pytest.mark.parametrize("cores", [1, 2, 3])
def test_each_chain_keeps_one_thread_state_from_its_first_iteration_to_its_last(cores):
    # A thread-local value lives as long as the thread state.
    local = threading.local()
    state_ids = itertools.count()
    recorded_ids = []

    def record_state_id(position):
        if not hasattr(local, "state_id"):
            local.state_id = next(state_ids)
        recorded_ids.append(local.state_id)
        return STANDARD_NORMAL.record(position)

    run_chains(replace(STANDARD_NORMAL, record=record_state_id), SHORT, seed=0, cores=cores)
    assert list(Counter(recorded_ids).values()) == [SHORT.tune + SHORT.draws] * SHORT.chains


def test_repeated_runs_leak_no_thread_state():
    for seed in range(30):
        run_chains(STANDARD_NORMAL, SHORT, seed=seed, cores=1 + seed % 3)


@pytest.mark.parametrize("cores", [1, 3])
def test_keyboard_interrupt_stops_the_run(cores, request):
    # A background job inherits an ignored SIGINT.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    model = make_model_with_hook(lambda: signal.raise_signal(signal.SIGINT))
    start = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        run_chains(model, LONG, seed=0, cores=cores)
    assert time.monotonic() - start < RELEASE_TIMEOUT_SECONDS


@pytest.mark.parametrize("cores", [1, 3])
def test_exception_in_the_log_density_propagates(cores):
    def raise_error():
        raise ValueError("invalid position")

    # nutpie raises PyO3's PanicException, which is not an Exception.
    with pytest.raises(BaseException, match="invalid position"):
        run_chains(
            make_model_with_hook(raise_error), replace(SHORT, draws=500), seed=0, cores=cores
        )


def test_density_without_a_finite_point_raises_sampler_error():
    model = replace(STANDARD_NORMAL, log_density=lambda position: (np.nan, position))
    with pytest.raises(SamplerError):
        run_chains(model, SHORT, seed=0)
