"""Calibration and parameter recovery of the choice rules, on simulated data.

    python benchmarks/choice_recovery.py [STUDY ...]

True values come from the priors, so ranks should be uniform and coverage near 95%.
"""

import os
import sys
import time
from tempfile import TemporaryDirectory
from typing import NamedTuple

import cogfit
from cogfit.models import DeltaRule, Luce, Ratio, Theory, Thurstone, WinnerTakeAll


class Study(NamedTuple):
    theories: list[Theory]
    design_options: dict[str, object]
    dataset_count: int


MENUS = {"name": "menus", "subjects": 10, "options": 3, "stimuli": 12}
MANY_TRIALS = MENUS | {"subjects": 1, "stimuli": 40, "repeats": 200}
LEARNING = {"name": "wills-experiment-2", "subjects": 6}
STUDIES = {
    "refits": Study([Luce(pooled=True)], MENUS, 100),
    "calibration": Study([Thurstone()], MENUS, 200),
    "rules": Study(
        [
            Luce(bias=True, lapse=True),
            Thurstone(noise="rectangular"),
            Thurstone(magnitudes="exponential"),
            Ratio(magnitudes="power"),
            Ratio(response_scaling=True),
        ],
        MANY_TRIALS,
        40,
    ),
    "network": Study([WinnerTakeAll(), WinnerTakeAll(fix={"sensitivity": 0.1})], MANY_TRIALS, 40),
    "ridge": Study([WinnerTakeAll(priors={"threshold": "Uniform(0.1, 0.72)"})], MANY_TRIALS, 40),
    "learners": Study(
        [
            Ratio(magnitudes="exemplar", pooled=True),
            Ratio(magnitudes="prototype", pooled=True),
            Thurstone(magnitudes="delta_rule", pooled=True),
            Thurstone(magnitudes=DeltaRule(fit_rate=True), pooled=True),
        ],
        LEARNING,
        20,
    ),
}


def run_study(study):
    for theory in study.theories:
        start_time = time.perf_counter()
        design = cogfit.design(**study.design_options)
        recovery = cogfit.recover(theory, design, datasets=study.dataset_count, progress=False)
        print(recovery)
        seconds = time.perf_counter() - start_time
        print(f"{study.dataset_count} fits in {seconds:.0f} s\n", flush=True)


def main():
    with TemporaryDirectory() as cache_directory:
        # An empty cache, so that no fit is loaded from an earlier run.
        os.environ["COGFIT_CACHE"] = cache_directory
        for name in sys.argv[1:] or STUDIES:
            run_study(STUDIES[name])


if __name__ == "__main__":
    main()
