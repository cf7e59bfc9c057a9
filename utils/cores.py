"""The cores that this process may use, which a container or a batch system may limit."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache

import loky


@cache
def count_cores() -> int:
    return loky.cpu_count()


def create_thread_pool(max_thread_count: int | None = None) -> ThreadPoolExecutor:
    """At most one thread for each core, for work that releases the GIL."""
    return ThreadPoolExecutor(min(count_cores(), max_thread_count or count_cores()))
