"""How often the predictive check flags data that were simulated from the fitted theory itself.

python benchmarks/check_calibration.py choice|times|concepts [DATA SETS]
"""

import sys

import numpy as np

import cogfit
from cogfit.models import EqualVariance, SimpleBoolean, Thurstone


def load_case(name):
    if name == "choice":
        return Thurstone(), cogfit.datasets.load("wills2000")
    if name == "times":
        data = cogfit.datasets.load("rouder2005")
        return EqualVariance(), data.subset(data.codes("subject") < 3)
    data = cogfit.datasets.load("piantadosi2016")
    return SimpleBoolean(), data.subset(data.rows["sequence"].isin(["hg06 L1", "hg09 L1"]))


def main(name, dataset_count="100"):
    theory, data = load_case(name)
    source_fit = cogfit.fit(theory, data, seed=0)
    settings = {"chains": 2, "draws": 250, "retries": 0, "progress": False}
    experiments = source_fit.predictive(draws=int(dataset_count)).iterate_experiments()
    p_values = np.array(
        [
            cogfit.fit(theory, simulated, seed=seed, **settings).predictive_check.p
            for seed, simulated in enumerate(experiments, 1)
        ]
    )
    flagged_count = (p_values < 0.05).sum()
    print(f"{name}: {flagged_count} of {len(p_values)} flagged, median p {np.median(p_values):.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
