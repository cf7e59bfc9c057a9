"""Progress of long steps, on standard error: a bar in a terminal, and lines anywhere else."""

import multiprocessing
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

SLOW_STEP_SECONDS = 2.0
LINE_INTERVAL_SECONDS = 15.0

type ProgressCallback = Callable[[float], None]

_inside_step: ContextVar[bool] = ContextVar("inside_step", default=False)


@contextmanager
def show_progress(
    title: str, total: float | None, *, show: bool = True, only_if_slow: bool = False
) -> Iterator[ProgressCallback]:
    """Yield a callback that takes the completed amount, out of `total`.

    A step that is `only_if_slow` appears after `SLOW_STEP_SECONDS`, and never in a worker or
    inside another step.
    """
    if only_if_slow and (_inside_step.get() or _is_worker()):
        show = False
    with suppress_slow_step_progress(True):
        if not show:
            yield lambda _: None
            return
        with _display_progress(title, total, only_if_slow) as report_progress:
            yield report_progress


@contextmanager
def suppress_slow_step_progress(is_silent: bool) -> Iterator[None]:
    with _inside_step.set(is_silent or _inside_step.get()):
        yield


def iterate_with_progress[T](
    items: Iterable[T], title: str, total: int, *, show: bool = True
) -> Iterator[T]:
    with show_progress(title, total, show=show) as report_progress:
        for completed_count, item in enumerate(items, 1):
            yield item
            report_progress(completed_count)


def collect_with_progress[T](items: Iterable[T], title: str, total: int) -> list[T]:
    """`list(items)`, with progress if that is slow."""
    results = []
    with show_progress(title, total, only_if_slow=True) as report_progress:
        for item in items:
            results.append(item)
            report_progress(len(results))
    return results


def _is_worker() -> bool:
    is_main_thread = threading.current_thread() is threading.main_thread()
    return not is_main_thread or multiprocessing.parent_process() is not None


@contextmanager
def _display_progress(
    title: str, total: float | None, only_if_slow: bool
) -> Iterator[ProgressCallback]:
    # Rich's notebook display needs ipywidgets, so a notebook gets lines, as a log file does.
    is_terminal = sys.stderr is not None and sys.stderr.isatty()
    console = Console(stderr=True, force_jupyter=False, force_terminal=is_terminal)
    progress = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        console=console,
        redirect_stdout=False,
    )
    task = progress.add_task(title, total=total)
    finished = threading.Event()

    def render_until_finished() -> None:
        is_delayed = only_if_slow or not is_terminal
        is_slow = not finished.wait(SLOW_STEP_SECONDS if is_delayed else 0)
        if only_if_slow and not is_slow:
            return
        if is_terminal:
            with progress:
                finished.wait()
            return
        while not finished.is_set():
            console.print(progress)
            finished.wait(LINE_INTERVAL_SECONDS)
        console.print(progress)

    thread = threading.Thread(target=render_until_finished, daemon=True)
    thread.start()
    try:
        yield lambda completed_count: progress.update(task, completed=completed_count)
        progress.update(task, total=total or 1, completed=total or 1)
    finally:
        finished.set()
        thread.join()
