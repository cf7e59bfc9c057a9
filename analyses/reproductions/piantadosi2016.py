"""All 112 concepts of Piantadosi, Tenenbaum & Goodman (2016): fitted on L1, and scored on L2."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace

import numpy as np
import pandas as pd

from cogfit.analyses.concepts import beliefs, plots
from cogfit.analyses.reports.claims import Claim, summarize_claims
from cogfit.analyses.reports.document import Report
from cogfit.analyses.reports.parts import Listing, Panel
from cogfit.analyses.reports.results import build_fit_listings
from cogfit.analyses.reproductions.estimates import (
    Estimate,
    estimate_by_jackknife,
    estimate_mean,
    judge_estimates,
)
from cogfit.datasets.catalog.piantadosi2016 import CONCEPTS_OF_2010
from cogfit.datasets.catalog.registry import load
from cogfit.datasets.table import Table
from cogfit.inference.fit import Fit
from cogfit.inference.fitting import fit
from cogfit.inference.scoring.scores import compute_standard_error
from cogfit.models.concepts.mixture import RulesAndExemplars
from cogfit.models.concepts.search.driver import Search
from cogfit.models.concepts.stimuli import YES, StimulusIndex
from cogfit.models.concepts.theory import ExtendedLogic, RuleLearner
from cogfit.models.nuts.settings import Sampling
from cogfit.utils.errors import InputError, require_known

FLEET_SCORES = {"heldout_loglik": -0.468, "heldout_r2": 0.796}
MIN_ERROR_FREE_SHARE = 0.97
MAX_R_HAT = 1.01
METHOD = (
    "The theory was chosen by cross-validation within list L1, and has no parameters by concept. "
    "Each response of list L2 is scored by its probability averaged over the posterior from L1. "
    "R² is the squared correlation, over objects, of the predicted and the observed share of yes. "
    "The published values are those of Fleet’s predictions, as released with Ellis (2023). Fleet "
    "is not refitted here, so it enters as a constant, and the lead over it is that of a different "
    "model, not of a better search."
)


def compute_log_likelihoods(data: Table, probabilities: np.ndarray) -> np.ndarray:
    """Compute the log probability of one response of each row."""
    return np.log(probabilities[np.arange(len(probabilities)), data.codes("response")])


def _tabulate_objects(data: Table, probabilities: np.ndarray) -> pd.DataFrame:
    """Tabulate each object's concept, and its observed and predicted share of yes."""
    stimuli = StimulusIndex(data)
    yes_counts = np.bincount(stimuli.object_of_row, data.counts * (data.codes("response") == YES))
    return pd.DataFrame(
        {
            "concept": data.codes("concept")[stimuli.first_row],
            "observed": yes_counts / np.bincount(stimuli.object_of_row, data.counts),
            "predicted": probabilities[stimuli.first_row, YES],
        }
    )


def _compute_r2(objects: pd.DataFrame) -> float:
    return objects["observed"].corr(objects["predicted"]) ** 2


def score_predictions(data: Table, probabilities: np.ndarray) -> dict[str, float]:
    """Compute the log-likelihood per response, its SE over concepts, and R² over objects."""
    row_scores = compute_log_likelihoods(data, probabilities)
    objects = _tabulate_objects(data, probabilities)
    return {
        "log_likelihood": np.average(row_scores, weights=data.counts),
        "se": compute_standard_error(row_scores, data.counts, data.codes("concept")) / data.trials,
        "r2": _compute_r2(objects),
    }


def _estimate_r2(data: Table, probabilities: np.ndarray) -> Estimate:
    """Estimate R² over objects, with a jackknife over concepts."""
    objects = _tabulate_objects(data, probabilities)
    concept = objects["concept"]
    replicates = [_compute_r2(objects[concept != code]) for code in concept.unique()]
    return estimate_by_jackknife(_compute_r2(objects), replicates)


def _estimate_mean_over_concepts(data: Table, values: np.ndarray) -> Estimate:
    """Estimate the mean per response of `values`, which has one entry for each row."""
    rows = pd.DataFrame({"total": data.counts * values, "count": data.counts})
    concepts = rows.groupby(data.codes("concept")).sum()
    return estimate_mean(concepts["total"] / concepts["count"], concepts["count"])


def judge_predictions(
    data: Table, probabilities: np.ndarray, *, converged: bool, subset: bool = False
) -> Iterator[Claim]:
    """Judge the held-out `probabilities` of `rules-and-exemplars` against Fleet's scores.

    The claims are undecided unless `converged`, and on a `subset` of the concepts.
    """
    scores = compute_log_likelihoods(data, probabilities)
    estimates = {
        "heldout_loglik": ("log-likelihood", _estimate_mean_over_concepts(data, scores)),
        "heldout_r2": ("R²", _estimate_r2(data, probabilities)),
    }
    claims = []
    for name, (measure, estimate) in estimates.items():
        rule = f"over concepts, the {measure} on L2 is above Fleet’s"
        claims.append(
            judge_estimates(
                name, FLEET_SCORES[name], rule, {name: estimate}, above=FLEET_SCORES[name]
            )
        )
    for claim in claims:
        if not converged:
            yield replace(claim, rule=f"{claim.rule}, but a fit has not converged", holds=None)
        elif subset:
            yield replace(claim, rule=f"{claim.rule}, but Fleet’s is for all concepts", holds=None)
        else:
            yield claim


def judge_computation(fewest_errors: pd.Series, r_hat: float) -> Iterator[Claim]:
    """Judge the search and the sampler. Both figures are exact for the run, so have no interval."""
    error_free = fewest_errors == 0
    rule = (
        f"{ExtendedLogic.name} finds an error-free formula for {MIN_ERROR_FREE_SHARE:.0%} or more "
        f"of the {len(error_free)} sequences"
    )
    holds = bool(error_free.mean() >= MIN_ERROR_FREE_SHARE)
    yield Claim("error_free_sequences", "", int(error_free.sum()), rule, holds)
    rule = f"{MAX_R_HAT} or less, over all fits"
    yield Claim("largest_r_hat", "", r_hat, rule, bool(r_hat <= MAX_R_HAT))


def _make_theories(search: Search) -> list[RuleLearner]:
    return [
        RulesAndExemplars(search=search, label=RulesAndExemplars.name),
        ExtendedLogic(search=search, label=ExtendedLogic.name),
    ]


def _load_concepts(concepts: Sequence[str] | None) -> Table:
    data = load("piantadosi2016")
    if concepts is None:
        return data
    require_known("concept", concepts, data.levels("concept"))
    if len(set(concepts)) < 2:
        raise InputError(f"`concepts` must name at least 2 concepts, got {list(concepts)}.")
    return data.subset(data.rows["concept"].isin(concepts))


def _count_parameters(fitted: Fit) -> int:
    return int(fitted.summary()["parameter"].isin(fitted.group_level).sum())


def reproduce(
    seed: int,
    *,
    concepts: Sequence[str] | None = None,
    search: Search | None = None,
    sampling: Sampling | None = None,
) -> Report:
    """Fit two learners on list L1, and score them on list L2.

    Parameters
    ----------
    seed
        Seed of the sampler and the predictive simulations.
    concepts
        Codes of the concepts to use, such as "hg03". Defaults to all 112. Fleet's figures are for
        all of them, so the claims against Fleet are undecided on a subset.
    search
        Budget of the hypothesis search, for both learners. Defaults to `Search()`.
    sampling
        Draws, tuning steps, chains and retries of each fit. Defaults to `Sampling()`.
    """
    data = _load_concepts(concepts)
    training = data.subset(data.rows["list"] == "L1")
    held_out = data.subset(data.rows["list"] == "L2")
    theories = _make_theories(search or Search())
    search_report = theories[-1].learner(data).search_report()
    settings = asdict(sampling or Sampling())
    fits = [fit(theory, training, seed=seed, **settings) for theory in theories]
    main_fit = fits[0]
    predictions = {fitted.name: fitted.predictive(held_out) for fitted in fits}
    probabilities = {name: fitted.probabilities() for name, fitted in predictions.items()}
    scores: list[dict[str, object]] = []
    summaries = []
    for fitted in fits:
        parameter_count = _count_parameters(fitted)
        model = {"model": fitted.name, "parameters": parameter_count}
        training_score = score_predictions(training, fitted.predictive().probabilities())
        held_out_score = score_predictions(held_out, probabilities[fitted.name])
        scores.append({**model, "list": "L1", **training_score})
        scores.append({**model, "list": "L2", **held_out_score})
        summaries.append(
            f"{fitted.name} ({parameter_count} parameters) {held_out_score['log_likelihood']:.4f} "
            f"and {held_out_score['r2']:.3f}"
        )
    converged = all(fitted.converged for fitted in fits)
    r_hat = max(fitted.summary()["r_hat"].max() for fitted in fits)
    claims = [
        *judge_predictions(
            held_out, probabilities[main_fit.name], converged=converged, subset=concepts is not None
        ),
        *judge_computation(search_report["fewest_errors"], r_hat),
    ]
    codes = data.levels("concept")
    plotted_sequences = [
        f"{concept} L1" for concept in list(CONCEPTS_OF_2010)[2::3] if concept in codes
    ]
    parts = [
        Listing(
            "scores",
            "Fitted on L1, scored on L2",
            pd.DataFrame(scores),
            "se is over concepts. parameters counts the estimated values, rule weights included.",
        ),
        Panel(
            "objects",
            "Model against people on L2",
            plots.draw_object_shares(
                {fitted.name: predictions[fitted.name] for fitted in (main_fit, fits[-1])}
            ),
            "A dot is one object.",
        ),
        Panel(
            "curves",
            "Learning curves on L2",
            plots.draw_learning_curves({main_fit.name: predictions[main_fit.name]}),
            "Bands hold 95% of repeats of the experiment, if responses are independent. The same "
            "people answer a whole sequence, so whole curves stray further than the bands allow.",
        ),
        *beliefs.build_report_parts(fits, plotted_sequences),
        *build_fit_listings(fits),
    ]
    return Report(
        title=f"Predicting how people learn {len(codes)} concepts",
        conclusion=(
            "Fitted on L1, the log-likelihood per response and R² on L2 are: "
            f"{'; '.join(summaries)}. They lack equal freedom, so this ranks whole models only. "
            f"{summarize_claims(claims)}. {main_fit.name}: {main_fit.conclusion}"
        ),
        notes=[str(data)],
        claims=claims,
        parts=parts,
        fits=fits,
        methods=METHOD,
    )
