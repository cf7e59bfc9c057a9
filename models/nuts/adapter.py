"""The only module that calls nutpie or CPython's C API.

It relies on these internals. `tests/models/test_nuts_adapter.py` fails if one changes.

- `nutpie.compiled_pyfunc.from_pyfunc`, because `nutpie.compile_pymc_model` takes several seconds
  in every process, even if Numba has cached the log density.
- The background sampler of `nutpie.sample(blocking=False)`, because the blocking call swallows
  Ctrl-C and returns the draws so far.
- `PyGILState_Ensure` and `PyGILState_Release`, and nutpie's one call of the expand function per
  iteration, on the chain's thread. See `_ThreadStates`.
"""

import ctypes
import threading
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import nutpie
import pymc as pm
import xarray as xr
from nutpie.compiled_pyfunc import from_pyfunc
from nutpie.sample import CompiledModel

from cogfit.models.nuts.settings import Sampling
from cogfit.models.tensors import Arrays
from cogfit.utils.progress import ProgressCallback

# The posterior variable that holds the output of `FunctionModel.record`.
RECORD_VARIABLE = "values"
MAX_TREE_DEPTH = 10
# How long a stopping run waits for its chains to finish their current iteration.
RELEASE_TIMEOUT_SECONDS = 5.0

type LogDensity = Callable[[np.ndarray], tuple[float, np.ndarray]]


class SamplerError(RuntimeError):
    """A chain failed, usually because no initial point has a finite log density."""


@dataclass(frozen=True, kw_only=True)
class FunctionModel:
    """A posterior as thread-safe functions of an unconstrained vector of length `dimension`.

    log_density: returns the value and the gradient.
    record: returns the `record_size` numbers to store for a draw.
    make_initial_point: takes a seed.
    """

    dimension: int
    log_density: LogDensity
    record: Callable[[np.ndarray], np.ndarray]
    record_size: int
    make_initial_point: Callable[[int], np.ndarray]


@dataclass(frozen=True, eq=False)
class Chains:
    """Draws after tuning. The first two dimensions of each variable are `chain` and `draw`."""

    posterior: xr.Dataset
    sample_stats: xr.Dataset


def compile_pymc_model(model: pm.Model) -> CompiledModel:
    """Compile `model` for `run_chains`. See also `replace_model_data`."""
    return nutpie.compile_pymc_model(model)


def replace_model_data(model: CompiledModel, data: Arrays) -> CompiledModel:
    """Copy a compiled model with other values of its `pm.Data` variables."""
    return model.with_data(**data)


def run_chains(
    model: FunctionModel | CompiledModel,
    settings: Sampling,
    *,
    seed: int,
    cores: int | None = None,
    max_tree_depth: int = MAX_TREE_DEPTH,
    store_gradients: bool = False,
    report: ProgressCallback | None = None,
) -> Chains:
    """Run NUTS once. Raise SamplerError if a chain fails, and KeyboardInterrupt on Ctrl-C.

    `store_gradients` adds `gradient` and `unconstrained_draw` to the sample statistics. `report`
    gets the number of finished iterations of all chains.
    """
    thread_states = _ThreadStates()
    errors: list[BaseException] = []
    if isinstance(model, FunctionModel):
        iteration_count = settings.tune + settings.draws
        model = _convert_function_model(model, iteration_count, thread_states, errors)
    sampler = nutpie.sample(
        model,
        seed=seed,
        cores=cores,
        draws=settings.draws,
        tune=settings.tune,
        chains=settings.chains,
        target_accept=settings.target_accept,
        adaptation="low_rank" if settings.low_rank else "diag",
        maxdepth=max_tree_depth,
        store_gradient=store_gradients,
        store_unconstrained=store_gradients,
        progress_callback=_make_progress_callback(report) if report else None,
        progress_bar=False,
        save_warmup=False,
        blocking=False,
    )
    try:
        trace = sampler.wait()
    except KeyboardInterrupt:
        try:
            thread_states.wait_for_release()
        finally:
            sampler.cancel()
        raise
    except RuntimeError as error:
        raise SamplerError(str(error)) from error
    # With several threads, nutpie can return although one of its callbacks raised.
    if errors:
        raise errors[0]
    return Chains(trace.posterior.to_dataset(), trace.sample_stats.to_dataset())


def _make_progress_callback(
    report: ProgressCallback,
) -> Callable[[list[nutpie.ChainProgress]], None]:
    return lambda chains: report(sum(chain.finished_draws for chain in chains))


class _ThreadStates:
    """Keeps a CPython thread state alive on each of nutpie's threads while a chain runs on it.

    Otherwise CPython allocates and frees one for every gradient, which doubles the CPU time of a
    cheap fit. An extra `PyGILState_Ensure` prevents that. It must be released on its own thread,
    so `retain` and `release` are called only from nutpie's callbacks, inside nutpie's own
    Ensure/Release pair. A finalizer cannot do it: nutpie drops callbacks on arbitrary threads.

    If one chain finds no initial point, nutpie cancels the others without a callback, and those
    that have started leak their state, a few kB each.
    """

    def __init__(self) -> None:
        self._handles: dict[int, int] = {}
        self._condition = threading.Condition()
        self.is_stopping = False

    def retain(self) -> None:
        """Keep the current thread's state until `release`, unless the run is stopping."""
        thread_id = threading.get_ident()
        if thread_id in self._handles:
            return
        with self._condition:
            if not self.is_stopping:
                self._handles[thread_id] = ctypes.pythonapi.PyGILState_Ensure()

    def release(self) -> None:
        """Undo the current thread's `retain`, if there was one."""
        with self._condition:
            handle = self._handles.pop(threading.get_ident(), None)
            if handle is not None:
                ctypes.pythonapi.PyGILState_Release(handle)
                self._condition.notify_all()

    def wait_for_release(self) -> None:
        """Have every chain release its state. A canceled chain gets no callback to do so."""
        with self._condition:
            self.is_stopping = True
            self._condition.wait_for(lambda: not self._handles, RELEASE_TIMEOUT_SECONDS)


def _convert_function_model(
    model: FunctionModel,
    iteration_count: int,
    thread_states: _ThreadStates,
    errors: list[BaseException],
) -> CompiledModel:
    """A chain retains its thread state from its first iteration to its last, or to an error.

    Exceptions in the model's functions are appended to `errors`.
    """

    def wrap_callback[T](function: Callable[[np.ndarray], T]) -> Callable[[np.ndarray], T]:
        def call_function(position: np.ndarray) -> T:
            try:
                return function(position)
            except BaseException as error:
                errors.append(error)
                # The exception ends this chain. The others run to their last iteration.
                thread_states.release()
                raise

        return call_function

    def make_expand_function(*_: int) -> Callable[[np.ndarray], Arrays]:
        remaining_count = iteration_count

        def expand_position(position: np.ndarray) -> Arrays:
            nonlocal remaining_count
            remaining_count -= 1
            if remaining_count > 0 and not thread_states.is_stopping:
                thread_states.retain()
            else:
                thread_states.release()
            return {RECORD_VARIABLE: model.record(position)}

        return wrap_callback(expand_position)

    return from_pyfunc(
        ndim=model.dimension,
        make_logp_fn=lambda: wrap_callback(model.log_density),
        make_expand_fn=make_expand_function,
        expanded_dtypes=[np.dtype(float)],
        expanded_shapes=[(model.record_size,)],
        expanded_names=[RECORD_VARIABLE],
        make_initial_point_fn=model.make_initial_point,
    )
