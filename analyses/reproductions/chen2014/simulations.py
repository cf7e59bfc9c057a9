"""The simulations of Chen, Lu & Holyoak (2014), sections 3 and 4, and a held-out test."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from itertools import combinations
from typing import Final

import numpy as np
import pandas as pd
from scipy.stats import pearsonr, rankdata, spearmanr

from cogfit.analyses.reproductions.estimates import compute_correlation_interval
from cogfit.datasets.catalog.chen2014 import DIMENSIONS, AnimalInputs, sample_training_pairs
from cogfit.datasets.io.reading import read
from cogfit.inference.intervals import compute_interval
from cogfit.models.magnitudes.bartlet import PUBLISHED_PARAMETERS, compute_discriminability
from cogfit.models.magnitudes.displays import ItemMagnitudes, build_displays, compute_relations
from cogfit.models.magnitudes.learning.learner import MagnitudeLearner, Training
from cogfit.models.magnitudes.learning.predicate import Weights
from cogfit.models.tensors import ParameterValues, TrialInputs
from cogfit.utils.progress import show_progress

PRIOR_SCALES = {"leuven": 5, "topics": 10}
# The captions of Figures 6 and 10.
DISTANCE_BINS = {"leuven": (0.5, 1.5, 3, 5.5, 10), "topics": (0.5, 2, 4, 6, 8, 10)}
FOLDS = 5
DRAWS = 1500
WITHOUT_MARKEDNESS = PUBLISHED_PARAMETERS | {"markedness": 0.0}
POSTERIORS: Final = ("exact", "variational")


@dataclass(frozen=True, eq=False)
class Results:
    """Tidy tables. A `run` is one draw of the random training pairs.

    animals: each one's rating, its magnitude and 95% interval in run 0, and its held-out magnitude.
    correlations: Spearman's ρ of each run, with its 95% posterior interval.
    baselines: ρ without the RankSVM prior; for held-out animals, its mean and SD over random
        splits, and the 95% interval of that mean over animals.
    distance, congruity: mean d_a by bin of distance, and by context, set of pairs and question,
        under the exact posterior and the variational one. `d_a_without_markedness` gives both
        questions the unmarked β.
    """

    animals: pd.DataFrame
    correlations: pd.DataFrame
    baselines: pd.DataFrame
    distance: pd.DataFrame
    congruity: pd.DataFrame

    def select_rows(self, column: str, value: str) -> Results:
        """Keep the rows where `column` equals `value`, in the tables that have that column."""
        tables = {
            name: table[table[column] == value]
            for name, table in vars(self).items()
            if column in table
        }
        return replace(self, **tables)


def run_simulations(
    inputs: dict[str, AnimalInputs], seed: int, runs: int, draws: int = DRAWS
) -> Results:
    """Run one `Study` for each kind of input and each dimension."""
    tables: dict[str, list[pd.DataFrame]] = {field.name: [] for field in fields(Results)}
    cases = [(name, dimension) for name in inputs for dimension in DIMENSIONS]
    with show_progress("Learning magnitudes", len(cases)) as update_progress:
        for index, (name, dimension) in enumerate(cases):
            rng = np.random.default_rng([seed, index])
            study = Study(name, inputs[name], dimension, rng, draws)
            keys = {"inputs": name, "dimension": dimension}
            for table_name, columns in study.generate_tables(runs):
                tables[table_name].append(pd.DataFrame({**keys, **columns}))
            update_progress(index + 1)
    return Results(**{name: pd.concat(parts, ignore_index=True) for name, parts in tables.items()})


class Study:
    """One dimension, learned from one kind of input."""

    def __init__(
        self,
        name: str,
        inputs: AnimalInputs,
        dimension: str,
        rng: np.random.Generator,
        draws: int = DRAWS,
    ) -> None:
        self.name = name
        self.inputs = inputs
        self.dimension = dimension
        self.rng = rng
        self.ratings = inputs.ratings[dimension]
        self.features = inputs.features.loc[self.ratings.index].to_numpy()
        self.learner = MagnitudeLearner(prior_scale=PRIOR_SCALES[name], draws=draws)

    def sample_training(self, excluded_items: pd.Index | None = None) -> Training:
        """Sample the training pairs. `excluded_items` are in neither the pairs nor the examples."""
        excluded = [] if excluded_items is None else excluded_items
        examples = self.inputs.examples[self.dimension]
        pairs = sample_training_pairs(self.ratings.drop(excluded), self.rng)
        return Training.of(self.inputs.features, pairs, examples[~examples.index.isin(excluded)])

    def learn_weights(self, training: Training, learner: MagnitudeLearner) -> Weights:
        """Run `learner` with the next seed of this study."""
        return replace(learner, seed=int(self.rng.integers(2**31))).learn(training)

    def generate_tables(self, runs: int) -> Iterator[tuple[str, dict[str, object]]]:
        """Yield the name of a field of `Results`, and the columns of new rows for it."""
        held_out = np.array([self.predict_held_out() for _ in range(runs)])
        yield "baselines", self.compute_baselines(held_out)
        ratings = self.ratings.to_numpy()
        for run in range(runs):
            training = self.sample_training()
            weights_by_posterior = {
                name: self.learn_weights(training, replace(self.learner, posterior=name))
                for name in POSTERIORS
            }
            for name, weights in weights_by_posterior.items():
                mean, variance = weights.magnitudes(self.features)
                magnitudes = ItemMagnitudes(self.ratings.index, mean[None], variance[None])
                keys = {"posterior": name, "run": run}
                yield "distance", keys | dict(self.compute_distance_effect(magnitudes))
                yield "congruity", keys | dict(self.compute_congruity_effect(magnitudes))
            exact_weights = weights_by_posterior["exact"]
            mean = self.features @ exact_weights.mean
            magnitude_draws = exact_weights.draws(self.rng) @ self.features.T
            lower, upper = compute_interval(compute_spearman_by_row(magnitude_draws, ratings))
            rho = spearmanr(mean, self.ratings)[0]
            yield "correlations", {"run": [run], "rho": rho, "lower": lower, "upper": upper}
            if run == 0:
                lower, upper = compute_interval(magnitude_draws)
                columns = {
                    "animal": self.ratings.index,
                    "rating": ratings,
                    "magnitude": mean,
                    "lower": lower,
                    "upper": upper,
                    "held_out": held_out[0],
                }
                yield "animals", columns

    def compute_baselines(self, held_out: np.ndarray) -> dict[str, object]:
        """Compute ρ without the RankSVM prior, and for `held_out`, which is splits × animals."""
        # This model ignores the random pairs. One long run matches the precision of all the others.
        draws = self.learner.draws * len(held_out)
        learner = replace(self.learner, prior_scale=0, draws=draws)
        ablated = self.features @ self.learn_weights(self.sample_training(), learner).mean
        rho = compute_spearman_by_row(held_out, self.ratings.to_numpy())
        lower, upper = compute_correlation_interval(rho.mean(), len(self.ratings), ranked=True)
        return {
            "without_pairs": [spearmanr(ablated, self.ratings)[0]],
            "held_out": rho.mean(),
            "held_out_sd": rho.std(ddof=1),
            "held_out_lower": lower,
            "held_out_upper": upper,
        }

    def predict_held_out(self) -> np.ndarray:
        """Predict each animal's magnitude with its fold excluded from the pairs and examples."""
        # Only means are needed, and the variational approximation ranks them as NUTS does.
        learner = replace(self.learner, posterior="variational", draws=100)
        magnitudes = np.empty(len(self.ratings))
        for fold in np.array_split(self.rng.permutation(len(magnitudes)), FOLDS):
            training = self.sample_training(self.ratings.index[fold])
            magnitudes[fold] = self.features[fold] @ self.learn_weights(training, learner).mean
        return magnitudes

    def compute_distance_effect(self, magnitudes: ItemMagnitudes) -> pd.DataFrame:
        """Section 3.2: all pairs rated at least 0.5 apart, under the unmarked question."""
        ranked = self.ratings.sort_values(ascending=False)
        pairs = pd.DataFrame(combinations(ranked.index, 2), columns=["right", "left"])
        gap = (ranked[pairs["right"]].to_numpy() - ranked[pairs["left"]].to_numpy()).round(9)
        pairs["bin"] = np.digitize(gap, DISTANCE_BINS[self.name][:-1])
        pairs["d_a"] = compute_rated_discriminability(pairs.assign(question="more"), magnitudes)
        return pairs[pairs["bin"] > 0].groupby("bin", as_index=False)["d_a"].mean()

    def compute_congruity_effect(self, magnitudes: ItemMagnitudes) -> pd.DataFrame:
        """Sections 3.3 and 3.4. Sets are numbered from the highest; each context has its range."""
        sets = self.inputs.congruity[self.dimension]
        contexts: dict[str, tuple[int, ...]] = {"ends": (1, len(sets))}
        if len(sets) == 4:
            contexts |= {"full": (1, 2, 3, 4), "restricted": (2, 3)}
        trials = pd.DataFrame(
            [
                (context, number, question, *pair)
                for context, numbers in contexts.items()
                for number in numbers
                for question in ("more", "less")
                for pair in sets[number - 1]
            ],
            columns=["context", "set", "question", "right", "left"],
        )
        trials["d_a"] = compute_rated_discriminability(trials, magnitudes)
        ablated = compute_rated_discriminability(trials, magnitudes, WITHOUT_MARKEDNESS)
        groups = trials.assign(d_a_without_markedness=ablated).groupby(
            ["context", "set", "question"]
        )
        return groups[["d_a", "d_a_without_markedness"]].mean().reset_index()


def compute_rated_discriminability(
    trials: pd.DataFrame,
    magnitudes: ItemMagnitudes,
    parameters: dict[str, float] = PUBLISHED_PARAMETERS,
) -> np.ndarray:
    """Compute d_a for the correct answer at `parameters`. The right item is rated greater."""
    displays = build_displays(read(trials, design=True), magnitudes)
    inputs = TrialInputs(compute_relations(displays))
    values = ParameterValues.from_constants(**parameters)
    signs = np.where(trials["question"] == "more", 1, -1)
    return compute_discriminability(values, inputs, np.exp) * signs


def compute_spearman_by_row(draws: np.ndarray, ratings: np.ndarray) -> np.ndarray:
    return pearsonr(rankdata(draws, axis=1), rankdata(ratings), axis=1).statistic
