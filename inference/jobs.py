"""Runs many fits on an executor, and caches each result so that a rerun resumes."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import loky
import pytensor

from cogfit.models.tensors import Arrays
from cogfit.utils.cache.arrays import read_arrays, write_arrays
from cogfit.utils.cache.files import get_jobs_directory
from cogfit.utils.cache.hashing import hash_content_or_none
from cogfit.utils.cache.provenance import hash_source_code, is_source_unchanged
from cogfit.utils.cores import count_cores, create_thread_pool
from cogfit.utils.errors import InputError
from cogfit.utils.progress import show_progress

# Bounds the simulated tables that wait in memory.
MAX_PENDING_JOBS = 256
MIN_JOBS_FOR_PROCESSES = 12


def _hash_job(job: Callable[..., Arrays], arguments: tuple[Any, ...]) -> str | None:
    """A digest of all that a job's result depends on, or None if that cannot be known."""
    if not is_source_unchanged():
        return None
    return hash_content_or_none(hash_source_code(), pytensor.config.floatX, job, arguments)


def _get_result_path(key: str) -> Path:
    return get_jobs_directory() / f"{key[:32]}.npz"


def _run_job(job: Callable[..., Arrays], *arguments: Any) -> tuple[str | None, Arrays]:
    """The key as the worker computes it, and the result. A worker may have other code."""
    key = _hash_job(job, arguments)
    return key, job(*arguments)


@contextmanager
def open_cluster(address: str | None) -> Iterator[Executor | None]:
    """The executor of the Dask scheduler at `address`, if there is one."""
    if address is None:
        yield None
        return
    if find_spec("distributed") is None:
        raise InputError("A cluster needs Dask. Install it: pip install 'cogfit[dask]'")
    from distributed import Client

    try:
        client = Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address}. Start one, or leave out --scheduler."
        ) from error
    with client:
        yield client.get_executor(pure=False)


@contextmanager
def _open_local_pool(job_count: int) -> Iterator[Executor]:
    """Threads share compiled code, and processes take seconds to start but share no GIL."""
    if job_count < MIN_JOBS_FOR_PROCESSES:
        with create_thread_pool() as pool:
            yield pool
        return
    one_thread = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    processes = loky.ProcessPoolExecutor(min(count_cores(), job_count // 4), env=one_thread)
    try:
        yield processes
    finally:
        processes.shutdown(kill_workers=True)


def run_jobs(
    job: Callable[..., Arrays],
    arguments: Iterable[tuple[Any, ...]],
    job_count: int,
    executor: Executor | None,
    title: str | None,
) -> list[Arrays]:
    """Call `job` on each tuple of `arguments`, in order. `title` heads a progress bar."""
    results: dict[int, Arrays] = {}
    pending: dict[Future[tuple[str | None, Arrays]], tuple[int, str | None]] = {}

    def collect_results(timeout: float | None) -> None:
        for future in wait(pending, timeout, FIRST_COMPLETED).done:
            index, key = pending.pop(future)
            worker_key, results[index] = future.result()
            if key is not None and worker_key == key:
                write_arrays(_get_result_path(key), results[index])
        report_progress(len(results))

    with ExitStack() as stack:
        pool = executor or stack.enter_context(_open_local_pool(job_count))
        stack.callback(lambda: [future.cancel() for future in pending])
        report_progress = stack.enter_context(
            show_progress(title or "", job_count, show=bool(title))
        )
        for index, job_arguments in enumerate(arguments):
            key = _hash_job(job, job_arguments)
            cached_result = read_arrays(_get_result_path(key)) if key else None
            if cached_result is None:
                pending[pool.submit(_run_job, job, *job_arguments)] = index, key
            else:
                results[index] = cached_result
            collect_results(None if len(pending) >= MAX_PENDING_JOBS else 0)
        while pending:
            collect_results(None)
    return [results[index] for index in range(len(results))]
