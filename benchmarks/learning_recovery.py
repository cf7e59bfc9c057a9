"""Calibration of ALCOVE, and recovery of the learners and their parameters, on simulated data.

    python benchmarks/learning_recovery.py calibration|models [DATA SETS]

`calibration` draws every true value from its prior, so ranks should be uniform and coverage near
95%. `models` simulates from each learner with values from its priors, and fits all of them. In
both, subjects share all parameters.
"""

import sys

import cogfit
from cogfit.models import Luce

LEARNERS = ("delta_rule", "exemplar", "prototype", "alcove")
SETTINGS = {"seed": 1, "chains": 2, "tune": 150, "draws": 250, "retries": 1, "progress": False}
# Each is 16 sequences, which fill one SIMD vector.
STUDIES = {
    "calibration": (["alcove"], {"types": [1, 2, 4, 6], "blocks": 2}, 100),
    "models": (LEARNERS, {"types": [1, 2, 4, 6], "blocks": 4}, 4),
}


def main(name, dataset_count=None):
    learners, options, default_count = STUDIES[name]
    theories = [Luce(magnitudes=learner, pooled=True, label=learner) for learner in learners]
    design = cogfit.design("shepard", subjects=4, **options)
    study = cogfit.recover(
        theories, design, datasets=int(dataset_count or default_count), **SETTINGS
    )
    print(study, study.parameters().round(2).to_string(), sep="\n")
    print(study.estimates.groupby(["model", "dataset"])["converged"].all().groupby("model").mean())


if __name__ == "__main__":
    main(*sys.argv[1:])
