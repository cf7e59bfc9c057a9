"""Recovery and calibration of the theories of comparison, on simulated experiments.

python benchmarks/magnitude_recovery.py models [DATA SETS]
python benchmarks/magnitude_recovery.py nested|calibration rt|choice [DATA SETS]
"""

import sys

import cogfit
from cogfit.models import Bartlet, DistanceRatio, EqualVariance

# The design and the true values were set before the first run. The slopes are the paper's.
DESIGN = {"subjects": 12, "numbers": (1, 2, 4, 6, 8, 9), "repeats": 3}
TRUE_VALUES = {
    "variance_scale": 0.7,
    "variance_scale_spread": 0.4,
    "slope": 4.6,
    "slope_spread": 0.5,
    "markedness": 0.7,
    "markedness_spread": 0.2,
    "sensitivity": 3.0,
    "sensitivity_spread": 0.2,
    "offset": 0.3,
    "offset_spread": 0.2,
    "boundary": 1.5,
    "boundary_spread": 0.15,
    "nondecision_time": 0.35,
    "nondecision_time_spread": 0.12,
    "start_point": 0.5,
    "start_point_spread": 0.1,
    "lapse": 0.02,
}
PROPORTIONAL_DRIFT = {"drift_exponent": 1.0}


def recover_models(dataset_count="20"):
    theories = [cls(fix=PROPORTIONAL_DRIFT) for cls in (Bartlet, DistanceRatio, EqualVariance)]
    design = cogfit.design("comparison", **DESIGN)
    return cogfit.recover(
        theories, design, datasets=int(dataset_count), values=TRUE_VALUES, seed=1, draws=1000
    )


def recover_nested_models(outcome, dataset_count="20"):
    """BARTlet against its special case alone, on the same design and values."""
    fix = PROPORTIONAL_DRIFT if outcome == "rt" else {}
    theories = [EqualVariance(fix=fix), Bartlet(fix=fix)]
    design = cogfit.design("comparison", **DESIGN, timed=outcome == "rt")
    parameter_names = set(Bartlet().describe(design)["parameter"])
    true_values = {name: value for name, value in TRUE_VALUES.items() if name in parameter_names}
    return cogfit.recover(
        theories, design, datasets=int(dataset_count), values=true_values, seed=1, draws=1000
    )


def check_calibration(outcome, dataset_count="100"):
    """Every true value comes from its prior, so its rank in the posterior should be uniform."""
    design = cogfit.design(
        "comparison", subjects=8, numbers=(1, 3, 6, 9), repeats=4, timed=outcome == "rt"
    )
    return cogfit.recover(Bartlet(), design, datasets=int(dataset_count), seed=2, draws=1000)


COMMANDS = {
    "models": recover_models,
    "nested": recover_nested_models,
    "calibration": check_calibration,
}

if __name__ == "__main__":
    print(COMMANDS[sys.argv[1]](*sys.argv[2:]))
