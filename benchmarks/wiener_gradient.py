"""One gradient of the diffusion likelihood on rouder2005's trials, beside HSSM's analytical one.

    pip install hssm && python benchmarks/wiener_gradient.py

Each subject has a drift per unit of distance, a boundary, a start point and a non-decision time.
All contenders get the same unmerged trials, in float64. cogfit's density also includes contaminants
and is truncated to the window.
"""

from functools import partial
from timeit import repeat

import jax
import numpy as np
import pytensor
import pytensor.tensor as pt
from hssm.likelihoods.analytical import logp_ddm

import cogfit
from cogfit.models.responses.diffusion import wiener
from cogfit.models.responses.timed.passage import TimedTrials

jax.config.update("jax_enable_x64", True)


def load_trials():
    data = cogfit.datasets.load("rouder2005")
    rows = data.rows.assign(subject=data.codes("subject"), is_upper=data.codes("response"))
    return rows[data.counts > 0].sort_values(["subject", "right"])


TRIALS = load_trials()
SUBJECT = TRIALS["subject"].to_numpy()
IS_UPPER = TRIALS["is_upper"].to_numpy()
RT = TRIALS["rt"].to_numpy()
DISTANCE = (TRIALS["right"] - TRIALS["left"]).to_numpy()
VALUES = np.tile([[1.4], [1.4], [0.48], [0.15]], SUBJECT.max() + 1)


def build_cogfit_density(p, *, by_cell, lapse=0.02, window=(0.1, 3.0)):
    first_rows = np.arange(len(RT))
    if by_cell:
        first_rows = first_rows[~TRIALS.duplicated(["subject", "right"])]
    drift, boundary, start, nondecision_time = (p[i][SUBJECT[first_rows]] for i in range(4))
    no_variability = [0 * boundary] * 3
    parameters = wiener.WienerParameters(
        drift * DISTANCE[first_rows], boundary, start, nondecision_time, *no_variability
    )
    passage = wiener.WienerPassage(parameters, offered=None)
    trials = TimedTrials(np.append(first_rows, len(RT)), None, IS_UPPER, RT)
    weight = (1 - lapse) / passage.compute_window_mass(pt.as_tensor(window).astype(float))
    contaminant_weight = pt.full_like(weight, lapse / (2 * np.log(window[1] / window[0])))
    return passage.compute_log_mixture(trials, weight, contaminant_weight)


def build_hssm_density(p, **options):
    drift, boundary, start, nondecision_time = (p[i][SUBJECT] for i in range(4))
    trials = np.column_stack([RT, 2 * IS_UPPER - 1])
    return logp_ddm(trials, drift * DISTANCE, boundary / 2, start, nondecision_time, **options)


def compile_gradient(build_density, mode):
    """A function without arguments that returns the log-likelihood at VALUES and its gradient."""
    p = pt.tensor("p", shape=VALUES.shape)
    total = build_density(p).sum()
    function = pytensor.function([p], [total, pt.grad(total, p)], mode=mode, trust_input=True)
    return lambda: [np.asarray(result) for result in function(VALUES)]


def main():
    build_by_cell = partial(build_cogfit_density, by_cell=True)
    build_by_trial = partial(build_cogfit_density, by_cell=False)
    build_plain = partial(build_by_cell, lapse=0.0, window=(1e-3, 100.0))
    expected_total, expected_gradient = compile_gradient(build_plain, "NUMBA")()
    contenders = {
        "cogfit, parameters shared within a cell": (build_by_cell, "NUMBA"),
        "cogfit, parameters for every trial": (build_by_trial, "NUMBA"),
    }
    for mode in ("NUMBA", "JAX"):
        contenders[f"HSSM, {mode}"] = (build_hssm_density, mode)
        contenders[f"HSSM, {mode}, 7 terms"] = (
            partial(build_hssm_density, k_terms=7, err=1e-7),
            mode,
        )
    print(f"{len(RT):,} trials")
    for name, (build_density, mode) in contenders.items():
        evaluate_gradient = compile_gradient(build_density, mode)
        total, gradient = evaluate_gradient()
        seconds = np.median(repeat(evaluate_gradient, number=10, repeat=9)) / 10
        line = f"{name:42} {1000 * seconds:7.3f} ms"
        if "HSSM" in name:
            total_error = abs(total / expected_total - 1)
            gradient_error = np.abs(gradient - expected_gradient).max() / np.abs(gradient).max()
            error = max(total_error, gradient_error)
            line += f"  (relative difference from cogfit's plain diffusion: {error:.0e})"
        print(line, flush=True)


if __name__ == "__main__":
    main()
