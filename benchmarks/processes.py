"""Run the steps of a benchmark in new processes, with separate caches."""

import json
import os
import resource
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple


class ProcessResult(NamedTuple):
    output: str
    start_time: float
    seconds: float
    peak_megabytes: float


def make_cache_environment(cache_directory):
    """The environment variables that keep all compiled and prepared files in `cache_directory`."""
    return os.environ | {
        "COGFIT_CACHE": str(Path(cache_directory, "cogfit")),
        "NUMBA_CACHE_DIR": str(Path(cache_directory, "numba")),
        "PYTENSOR_FLAGS": f"base_compiledir={Path(cache_directory, 'pytensor')}",
        "JAX_COMPILATION_CACHE_DIR": str(Path(cache_directory, "jax")),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        "OMP_NUM_THREADS": "1",
    }


def run_python(arguments, environment=None):
    """Run `python ARGUMENTS`, and return its `ProcessResult`."""
    # A child's peak RSS starts at its parent's RSS, so a small intermediate process launches it.
    command = [sys.executable, __file__, *map(str, arguments)]
    return ProcessResult(*json.loads(subprocess.check_output(command, env=environment)))


def main():
    start_time = time.time()
    output = subprocess.check_output([sys.executable, *sys.argv[1:]], text=True)
    peak_megabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    print(json.dumps(ProcessResult(output, start_time, time.time() - start_time, peak_megabytes)))


if __name__ == "__main__":
    main()
