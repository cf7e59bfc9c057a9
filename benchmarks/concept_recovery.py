"""Simulated studies on the design of 2010: calibration, and model recovery of two languages.

Usage: python benchmarks/concept_recovery.py calibration|languages [DATA SETS]
"""

import sys

import cogfit
from cogfit.models import Quantifiers, SimpleBoolean

# Three parameters mix quickly. Rank statistics need fewer draws than the convergence criteria do.
SHORT_SAMPLING = {"tune": 150, "draws": 300}
CALIBRATION_SAMPLING = SHORT_SAMPLING | {"chains": 2, "retries": 0}


def run_calibration(dataset_count=100):
    """Draw true values from the priors. With one subject per concept, the priors matter."""
    design = cogfit.design("piantadosi2010", subjects=12, sets=25)
    print(
        cogfit.recover(
            Quantifiers(pooled=True), design, datasets=int(dataset_count), **CALIBRATION_SAMPLING
        )
    )


def run_language_recovery(dataset_count=5):
    """Recover the language on the full design: 381 subjects, twelve concepts, 70 sets."""
    theories = [SimpleBoolean(pooled=True), Quantifiers(pooled=True)]
    design = cogfit.design("piantadosi2010")
    print(cogfit.recover(theories, design, datasets=int(dataset_count), **SHORT_SAMPLING))


if __name__ == "__main__":
    studies = {"calibration": run_calibration, "languages": run_language_recovery}
    studies[sys.argv[1]](*sys.argv[2:])
