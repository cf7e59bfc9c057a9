"""Choose the theory for piantadosi2016 by cross-validation within list L1. L2 is never read.

Concepts are split into four folds. Each fold is scored at the posterior mode of the other three.
Usage: python benchmarks/concept_selection.py [PART OF A CANDIDATE'S NAME ...]
"""

import sys
from dataclasses import dataclass

import numpy as np

import cogfit
from cogfit.analyses.reproductions.piantadosi2016 import compute_log_likelihoods, score_predictions
from cogfit.inference.sampling.density import Density
from cogfit.inference.scoring.scores import compute_standard_error
from cogfit.models import ExtendedLogic, Quantifiers, RulesAndExemplars
from cogfit.models.kernel.compilation import compile_once
from cogfit.models.likelihood.cells import Likelihood
from cogfit.models.likelihood.evaluator import Evaluator
from cogfit.models.likelihood.graphs import hash_structure
from cogfit.models.likelihood.pymc_model import build_model, get_shared_values

FOLD_COUNT = 4
START_COUNT = 4


@dataclass(frozen=True, kw_only=True)
class MixedQuantifiers(RulesAndExemplars):
    language = "quantifiers"


@dataclass(frozen=True, kw_only=True)
class MixedExtended(RulesAndExemplars):
    language = "extended-logic"


CANDIDATES = {
    "rules-and-exemplars": RulesAndExemplars(),
    "with counting": RulesAndExemplars(add=["count", "count_equal", "count_greater", "most"]),
    "no lax learners": RulesAndExemplars(fix={"lax_share": 0.0, "lax_cost": 1.0}),
    "no emphasis": RulesAndExemplars(fix={"emphasis": 1.0}),
    "constant use of rules": RulesAndExemplars(fix={"practice": 0.0, "doubt": 0.0}),
    "no exemplars": RulesAndExemplars(fix={"guess_weight": 1e9}),
    "fixed grammar": RulesAndExemplars(fit_grammar=False),
    "language quantifiers": MixedQuantifiers(),
    "language extended-logic": MixedExtended(),
    "rules alone, fitted extended-logic": ExtendedLogic(fit_grammar=True),
    "rules alone, extended-logic": ExtendedLogic(),
    "rules alone, quantifiers": Quantifiers(),
}


def compute_held_out_probabilities(theory, data):
    """Return (rows, labels), each row from the fit that held out its concept."""
    likelihood = Likelihood(theory, data)

    def compile_density():
        model = build_model(likelihood, pointwise=False)
        return Density(model, likelihood.free_names, get_shared_values(likelihood))

    density = compile_once(hash_structure(likelihood), compile_density)
    order = np.random.default_rng(0).permutation(len(data.levels("concept")))
    fold_of_row = order[data.codes("concept")] % FOLD_COUNT
    start_count = START_COUNT if theory.starts else 1
    probabilities = np.empty(data.offered.shape)
    for fold in range(FOLD_COUNT):
        is_held_out = fold_of_row == fold
        training_counts = np.where(is_held_out, 0, data.counts)
        training = get_shared_values(likelihood.replace_counts(training_counts))
        mode = density.find_map_estimate(training, start_count, seed=fold, cores=1)
        values = density.compute_recorded_variables(training, mode)
        draw = {
            model.name: np.array(values[model.name])[None]
            if model.priors
            else model.get_fixed_values()
            for model in likelihood.parameter_models
        }
        cell_probabilities = Evaluator(likelihood).compute_probabilities(draw)
        probabilities[is_held_out] = cell_probabilities[likelihood.cell_of_row[is_held_out]]
    return probabilities


def main(name_filters):
    data = cogfit.datasets.load("piantadosi2016")
    data = data.subset(data.rows["list"] == "L1")
    baseline = None
    print("| candidate | log-likelihood | difference from the first (SE) | R² |\n|---|---|---|---|")
    for name, theory in CANDIDATES.items():
        if name_filters and not any(substring in name for substring in name_filters):
            continue
        probabilities = compute_held_out_probabilities(theory, data)
        pointwise = compute_log_likelihoods(data, probabilities)
        scores = score_predictions(data, probabilities)
        if baseline is None:
            baseline = pointwise
        differences = pointwise - baseline
        mean = np.average(differences, weights=data.counts)
        se = compute_standard_error(differences, data.counts, data.codes("concept")) / data.trials
        cells = f"{scores['log_likelihood']:.4f} | {mean:.4f} ({se:.4f}) | {scores['r2']:.3f}"
        print(f"| {name} | {cells} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
