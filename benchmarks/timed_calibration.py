"""Simulation-based calibration of a timed rule: every true value is drawn from its prior.

python benchmarks/timed_calibration.py diffusion|racing-diffusion|lba [DATA SETS] [DEADLINE]

Each data set has one simulated person with 200 trials, or 100 for the diffusion. A true value's
rank in its posterior should be uniform, and 95% of the intervals should cover it.
"""

import sys

import cogfit
from cogfit.models.theory import parse_theory

DIFFUSION_DESIGN = {"options": 2, "repeats": 10}
RACE_DESIGN = {"options": 4, "repeats": 20}


def main(name, dataset_count="100", deadline=None):
    size = DIFFUSION_DESIGN if name.startswith("diffusion") else RACE_DESIGN
    design = cogfit.design("menus", subjects=1, stimuli=10, **size)
    if deadline:
        design = cogfit.read(design.rows, design=True, deadline=float(deadline))
    study = cogfit.recover(
        parse_theory(name), design, datasets=int(dataset_count), seed=2, chains=2, draws=500
    )
    print(study)


if __name__ == "__main__":
    main(*sys.argv[1:])
