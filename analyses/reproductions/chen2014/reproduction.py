"""Chen, Lu & Holyoak (2014) on the authors' own inputs, and BARTlet on people's responses."""

from collections.abc import Sequence

import pandas as pd

from cogfit.analyses.reports.claims import summarize_claims
from cogfit.analyses.reports.document import Report
from cogfit.analyses.reports.parts import Listing
from cogfit.analyses.reproductions.chen2014 import people
from cogfit.analyses.reproductions.chen2014.claims import compute_range_effects, judge_claims
from cogfit.analyses.reproductions.chen2014.figures import draw_figures
from cogfit.analyses.reproductions.chen2014.simulations import (
    DRAWS,
    FOLDS,
    POSTERIORS,
    run_simulations,
)
from cogfit.analyses.reproductions.timed_contest import NOT_TESTED
from cogfit.datasets.catalog import chen2014
from cogfit.inference.fit import Fit
from cogfit.utils.errors import InputError

RUNS = 10


def reproduce(
    seed: int = 0, runs: int = RUNS, *, draws: int = DRAWS, fits: Sequence[Fit] = ()
) -> Report:
    """Rerun the paper's simulations, test BARTlet on people, and judge the claims.

    Parameters
    ----------
    seed
        Seed of the training pairs, the folds and the sampler.
    runs
        Number of samples of the random training pairs, and of splits into folds.
    draws
        Posterior draws per chain in the simulations.
    fits
        Existing fits of `people.THEORIES`, with BARTlet's first. By default, all are fitted.
    """
    if runs < 2:
        raise InputError(f"`runs` must be at least 2 to give an interval, got {runs}.")
    animals = chen2014.load_chen2014()
    results = run_simulations(
        {name: animals[name] for name in chen2014.FEATURE_FILES}, seed, runs, draws
    )
    claims = list(judge_claims(results))
    published = [claim for claim in claims if claim.published != NOT_TESTED]
    approximate = [claim for claim in published if claim.claim.endswith("_variational")]
    exact = [claim for claim in published if claim not in approximate]
    rho = results.correlations.groupby(["inputs", "dimension"], sort=False)
    summary = rho.agg(rho=("rho", "mean"), sd_over_runs=("rho", "std"))
    summary = summary.join(rho[["lower", "upper"]].mean().add_prefix("single_draw_"))
    summary = summary.reset_index().merge(results.baselines)
    ranges = {
        name: compute_range_effects(results.select_rows("posterior", name).congruity)
        for name in POSTERIORS
    }
    contest = people.build_report(fits or people.fit_theories(seed))
    return Report(
        title="Chen, Lu & Holyoak (2014): the discovery and comparison of symbolic magnitudes",
        conclusion=(
            f"With the exact posterior, {summarize_claims(exact)}. Those on discriminability "
            "depend on the posterior’s width; with the authors’ narrower approximation, "
            f"{summarize_claims(approximate)}. The learned magnitudes "
            f"correlate with people’s ratings at {summary['rho'].min():.2f} to "
            f"{summary['rho'].max():.2f}, but those ratings also chose the training items. For "
            f"animals held out of learning, the correlations are {summary['held_out'].min():.2f} "
            f"to {summary['held_out'].max():.2f}. {contest.conclusion}"
        ),
        notes=[
            "The discriminabilities are the model’s predictions: the paper has no trial data.",
            *contest.notes,
        ],
        claims=[*claims, *contest.claims],
        parts=[
            *draw_figures(results),
            Listing(
                "correlations",
                "Correlations with people’s ratings",
                summary,
                "rho is Spearman’s, for the posterior mean magnitudes. The single_draw columns are "
                "the 95% posterior interval of ρ for one draw of the weights, which is noisier. "
                "without_pairs is ρ without the RankSVM prior. Intervals of held_out are "
                "over animals.",
            ),
            Listing(
                "range",
                "The range effect in each run",
                pd.concat(ranges, names=["posterior"]).reset_index(),
                collapsed=True,
            ),
            Listing("magnitudes", "Magnitudes in the first run", results.animals, collapsed=True),
            Listing("distance", "Discriminability by distance", results.distance, collapsed=True),
            Listing("congruity", "Discriminability by question", results.congruity, collapsed=True),
            *contest.parts,
        ],
        fits=contest.fits,
        methods=(
            "RankSVM was trained on the three highest and lowest animals against all others and on "
            f"100 random pairs, drawn anew in each of {runs} runs (seed {seed}). Its weights, "
            "times 5 (Leuven) or 10 (topics), were the prior mean of a logistic model of 20 "
            "positive and 20 negative examples. That posterior was sampled by NUTS for the "
            "figures, and also approximated by Jaakkola and Jordan’s variational bound. Variances "
            "were scaled with α = 0.1 and β = 4.6 or 5.3. Held-out magnitudes are variational "
            f"means from {runs} random splits into {FOLDS} folds, each kept out of both stages."
        ),
        citations=[chen2014.SOURCE.citation],
    )
