"""The hypothesis search: its speed, its coverage, and the effect of its approximations.

Usage: python benchmarks/concept_search.py speed|reach|causal|doubling|large
Set COGFIT_CACHE to an empty directory when measuring times.
"""

import sys
import time
import tracemalloc
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

import cogfit
from cogfit.datasets.catalog.piantadosi2016 import CONCEPTS_OF_2010
from cogfit.inference.prediction.predictive import Predictive
from cogfit.models import ExtendedLogic, Quantifiers, Search
from cogfit.models.concepts.learner import compute_error_cost
from cogfit.models.concepts.search.compiler import compile_grammar
from cogfit.models.concepts.search.mcmc_kernel import run_chain, tabulate_grammar
from cogfit.models.concepts.search.packing import make_na_as_no_mask, pack_labels
from cogfit.models.concepts.stimuli import StimulusIndex
from cogfit.models.likelihood.cells import Likelihood


def load_first_list():
    data = cogfit.datasets.load("piantadosi2016")
    return data.subset(data.rows["list"] == "L1")


def measure_mcmc_speed(steps=300_000):
    """Time MCMC on one core, for each of the twelve concepts, with all 25 sets as data."""
    data = load_first_list()
    data = data.subset(data.rows["concept"].isin(CONCEPTS_OF_2010))
    grammar = Quantifiers().grammar(data)
    primitives = [production.rule.primitive for production in grammar.productions]
    initial_tokens = np.full(grammar.max_tokens, -1, np.int16)
    initial_tokens[:2] = [primitives.index("color"), primitives.index("x")]
    rates = []
    for sequence in StimulusIndex(data).split_sequences(grammar.features):
        run_sequence_chain = partial(
            run_chain,
            tabulate_grammar(grammar),
            compile_grammar(grammar, sequence),
            initial_tokens=initial_tokens,
            labels=pack_labels(sequence.labels),
            na_as_no_mask=make_na_as_no_mask(sequence),
            costs=np.full(len(sequence.labels), compute_error_cost(0.9, 2)),
            min_size=0,
            min_score=-np.inf,
        )
        run_sequence_chain(steps=10, rng=np.random.default_rng(0))  # compiles the kernel
        start_time = time.perf_counter()
        proposals, _, _ = run_sequence_chain(steps=steps, rng=np.random.default_rng(0))
        rates.append(np.array([steps, len(proposals)]) / (time.perf_counter() - start_time))
    columns = ["steps per second", "evaluated proposals per second"]
    print(pd.DataFrame(rates, columns=columns).describe().round())


def measure_coverage():
    """Report which sequences have an error-free hypothesis. Reads labels, and no responses."""
    report = ExtendedLogic().learner(cogfit.datasets.load("piantadosi2016")).search_report()
    print(report.describe().to_string(), report[report["fewest_errors"] > 0], sep="\n")


def _compute_mean_log_likelihood(data, shares, lapse=0.2):
    response_shares = shares[StimulusIndex(data).object_of_row, data.codes("response")]
    return np.average(np.log((1 - lapse) * response_shares + lapse / 2), weights=data.counts)


def measure_merging_effect(sequence_count=20):
    """Compare classes merged over a whole sequence's stimuli with a new search before every set."""
    data = load_first_list()
    theory = Quantifiers().settle_on_table(data)
    names = np.random.default_rng(0).choice(data.levels("sequence"), sequence_count, replace=False)
    differences = []
    for name in names:
        sequence = data.subset(data.rows["sequence"] == name)
        stepwise_shares = []
        for set_number in np.unique(sequence.rows["set"]):
            prefix = sequence.subset(sequence.rows["set"] <= set_number)
            predictions = theory.learner(prefix).predictions()
            stepwise_shares.append(predictions.loc[predictions["set"] == set_number, ["yes", "no"]])
        merged = _compute_mean_log_likelihood(sequence, theory.learner(sequence).compute_shares())
        stepwise = _compute_mean_log_likelihood(sequence, np.vstack(stepwise_shares))
        differences.append(merged - stepwise)
    print(
        f"Difference per response: mean {np.mean(differences):.6f}, "
        f"largest {np.abs(differences).max():.6f}"
    )


def measure_doubling_effect(path):
    """Measure the change in a saved fit's predictions when every search budget is doubled."""
    fit = cogfit.load(path)
    budgets = ("combinations", "steps", "hypotheses", "derivations")
    search = Search(**{name: 2 * getattr(fit.theory.search, name) for name in budgets})
    original = fit.predictive(draws=20)
    likelihood = Likelihood(replace(fit.theory, search=search), fit.data)
    doubled = Predictive(likelihood, original.values, seed=0)
    rows = StimulusIndex(fit.data).first_row
    shares = [predictive.probabilities()[rows] for predictive in (original, doubled)]
    shift = np.abs(shares[0] - shares[1])[:, 0]
    print(pd.Series(shift, name="shift").describe(percentiles=[0.99]))
    log_likelihoods = [_compute_mean_log_likelihood(fit.data, values, lapse=0) for values in shares]
    print("Log-likelihood per response:", log_likelihoods)


def make_insect_design(set_count, set_size, rng):
    """Make a design with five new features. The concept is the longest winged insect."""
    object_count = set_count * set_size
    frame = pd.DataFrame(
        {
            "concept": "longest winged",
            "set": np.arange(object_count) // set_size + 1,
            "object": np.arange(object_count) % set_size + 1,
            "feature_wings": rng.choice(["present", "absent"], object_count),
            "feature_pattern": rng.choice(
                ["dots", "stripes", "plain", "rings", "bands"], object_count
            ),
            "feature_habitat": rng.choice(["leaf", "soil", "pond"], object_count),
            "feature_legs": rng.choice([4, 6, 8], object_count),
            "feature_length": rng.choice([0.5, 1, 1.5, 2, 3, 5, 8], object_count),
        }
    )
    winged_length = frame["feature_length"].where(frame["feature_wings"] == "present")
    label = winged_length == winged_length.groupby(frame["set"]).transform("max")
    return cogfit.read(frame.assign(label=label, count=25), design=True)


def measure_scaling():
    """Simulate and refit, from the usual 75 objects up to the limit of 5,000."""
    true_values = {"reliability": 0.7, "memory_decay": 0.8, "lapse": 0.1}
    Quantifiers().learner(make_insect_design(3, 3, np.random.default_rng(1)))
    for set_count, set_size in (25, 3), (250, 3), (500, 10):
        design = make_insect_design(set_count, set_size, np.random.default_rng(0))
        tracemalloc.start()
        start_time = time.perf_counter()
        learner = Quantifiers().learner(design)
        search_seconds = time.perf_counter() - start_time
        _, peak_bytes = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        data = cogfit.simulate(Quantifiers(), design, values=true_values, seed=0)
        start_time = time.perf_counter()
        fit = cogfit.fit(Quantifiers(), data, seed=0, progress=False)
        print(
            f"{set_count} sets of {set_size}: "
            f"search {search_seconds:.1f} s and {peak_bytes / 1e6:.0f} MB, "
            f"fit {time.perf_counter() - start_time:.1f} s",
            learner.search_report().to_string(),
            learner.posterior("longest winged", top=1)["formula"].iloc[-1],
            fit.summary().round(3).to_string(),
            sep="\n",
            flush=True,
        )


if __name__ == "__main__":
    studies = {
        "speed": measure_mcmc_speed,
        "reach": measure_coverage,
        "causal": measure_merging_effect,
        "doubling": measure_doubling_effect,
        "large": measure_scaling,
    }
    studies[sys.argv[1]](*sys.argv[2:])
