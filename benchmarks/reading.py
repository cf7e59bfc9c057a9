"""Time `cogfit.read` on simulated CSV files, each in a new process.

python benchmarks/reading.py [ROWS ...]
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from processes import run_python

import cogfit

BLOCK_ROWS = 1_000_000


def make_choices(row_count, rng):
    return {
        "condition": rng.choice(["fast", "slow"], row_count),
        **{f"evidence_{label}": rng.normal(size=row_count).round(3) for label in "ABC"},
        "response": rng.choice(list("ABC"), row_count),
    }


def make_comparisons(row_count, rng):
    return {
        "left": rng.integers(1, 10, row_count),
        "right": rng.integers(1, 10, row_count),
        "question": rng.choice(["more", "less"], row_count),
        "response": rng.choice(["left", "right"], row_count),
        "rt": rng.lognormal(-0.5, 0.3, row_count).round(4),
    }


def write_trials(path, make_columns, row_count):
    """Write subjects of 1,000 trials, in blocks to bound the memory of this process."""
    rng = np.random.default_rng(0)
    for start in range(0, row_count, BLOCK_ROWS):
        subjects = np.arange(start, min(start + BLOCK_ROWS, row_count)) // 1000
        frame = pd.DataFrame({"subject": subjects, **make_columns(len(subjects), rng)})
        frame.to_csv(path, mode="a", header=not start, index=False)


def time_reading(path):
    read = cogfit.read
    start_time = time.process_time()
    read(path)
    print(time.process_time() - start_time)


def main():
    if sys.argv[1:2] == ["--read"]:
        time_reading(sys.argv[2])
        return
    for row_count in map(int, sys.argv[1:] or [1_000_000, 10_000_000]):
        for make_columns in (make_choices, make_comparisons):
            with TemporaryDirectory() as directory:
                path = Path(directory, "trials.csv")
                write_trials(path, make_columns, row_count)
                result = run_python([__file__, "--read", path])
            print(
                f"{row_count:,} {make_columns.__name__.removeprefix('make_')}: "
                f"{float(result.output):.2f} CPU s, peak {result.peak_megabytes:,.0f} MB"
            )


if __name__ == "__main__":
    main()
