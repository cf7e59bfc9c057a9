"""Suspends garbage collection while libraries are imported, since their objects survive."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

# Python itself freezes a few hundred objects. More means that the application called `gc.freeze`,
# which must not be undone.
MAX_INTERPRETER_FREEZE_COUNT = 10_000


@contextmanager
def suspend_garbage_collection() -> Iterator[None]:
    """Scanning a million imported objects would take a fifth of a small fit's time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            if gc.get_freeze_count() < MAX_INTERPRETER_FREEZE_COUNT:
                # Moves all objects to the oldest generation, without scanning them.
                gc.freeze()
                gc.unfreeze()
            gc.enable()
