"""Piantadosi, Tenenbaum & Goodman (2010), redone on the same twelve concepts in the 2016 data."""

from dataclasses import asdict, replace

import pandas as pd

from cogfit.analyses.concepts import beliefs, plots
from cogfit.analyses.reports.claims import summarize_claims
from cogfit.analyses.reports.document import Report
from cogfit.analyses.reports.parts import Listing, Panel
from cogfit.analyses.reports.results import build_comparison_parts, build_fit_listings
from cogfit.analyses.reproductions.piantadosi2010 import behavior, claims
from cogfit.analyses.reproductions.piantadosi2010.best_fit import (
    FLOOR,
    find_best_parameters,
    score_sets,
)
from cogfit.analyses.reproductions.piantadosi2010.claims import CONCEPT_NAMES, LANGUAGES
from cogfit.datasets.catalog.piantadosi2016 import CONCEPTS_OF_2010
from cogfit.datasets.catalog.registry import load
from cogfit.datasets.table import Table, make_categorical
from cogfit.inference.comparison.ranking import compare
from cogfit.inference.fitting import fit
from cogfit.inference.prediction.predictive import Predictive
from cogfit.inference.prediction.prior import prior_predictive
from cogfit.models.concepts.language.grammar import VARIABLE_WEIGHT, Language
from cogfit.models.concepts.search.driver import Search
from cogfit.models.concepts.theory import Quantifiers
from cogfit.models.nuts.settings import Sampling

PUBLISHED_MEANS = (-0.797, -0.760, -0.594, -0.584)
DATA_NOTE = (
    "The data of 2010 are not public. These are the same twelve concepts in the authors’ larger "
    "experiment of 2016: other people, two lists of 25 sets, 1 to 5 objects, three sizes, no "
    "background colour and no NA. They are counts, so the paper’s shares of subjects and its t "
    "values cannot be redone, and only the orderings of its Table 2 carry over."
)
GRAMMAR_NOTE = (
    "The grammar is not the paper’s, in which all expansions are equally probable. With equal "
    "weights most derivations in the set languages never terminate. So in every language a "
    f"variable has {VARIABLE_WEIGHT:g} times the weight of a primitive, a primitive with several "
    "rules (a feature with its values) divides its weight among them, and a formula has at most "
    f"{Language.max_size} primitives and {Language.bound_variables} nested lambdas. Every result "
    "that involves a language depends on this prior."
)


def load_twelve_concepts() -> Table:
    """Load the concepts of 2010 from the 2016 data, with the paper's names and order."""
    data = load("piantadosi2016")
    data = data.subset(data.rows["concept"].isin(CONCEPTS_OF_2010))
    concept = data.rows["concept"].astype(str).map(CONCEPTS_OF_2010)
    sequences = [
        f"{name}, {list_name}" for name in CONCEPT_NAMES for list_name in data.levels("list")
    ]
    sequence = make_categorical(concept + ", " + data.rows["list"].astype(str), sequences)
    data = data.assign(concept=make_categorical(concept, CONCEPT_NAMES), sequence=sequence)
    return replace(data, name="twelve concepts of piantadosi2016")


def _predict_at_best_parameters(
    best: pd.DataFrame, data: Table, search: Search, seed: int
) -> Predictive:
    """Predict with the quantifier learner at each concept's best α and β."""
    values = {name: best[name].to_dict() for name in ("reliability", "memory_decay")}
    theory = Quantifiers(search=search, fix=values | {"lapse": 2 * FLOOR})
    return prior_predictive(theory, data.assign(condition=data.rows["concept"]), seed=seed)


def reproduce(
    seed: int, *, search: Search | None = None, sampling: Sampling | None = None
) -> Report:
    """Redo the paper's analyses, and judge its claims.

    Parameters
    ----------
    seed
        Seed of the sampler and the predictive simulations.
    search
        Budget of the hypothesis search, for all four languages. Defaults to `Search()`.
    sampling
        Draws, tuning steps, chains and retries of each fit. Defaults to `Sampling()`.
    """
    search = search or Search()
    settings = asdict(sampling or Sampling())
    theories = [language(search=search, label=language.name) for language in LANGUAGES]
    data = load_twelve_concepts()
    objects = behavior.tabulate_objects(data)
    rates = behavior.estimate_learning_rates(objects)
    agreement = behavior.tabulate_agreement(objects)
    contrasts = behavior.tabulate_rate_contrasts(rates)
    best = pd.concat([find_best_parameters(theory, data) for theory in theories])
    table = best.pivot_table("log_likelihood", "concept", "language", sort=False)
    quantifier_parameters = best[best["language"] == Quantifiers.name].set_index("concept")
    set_scores = score_sets(theories, data, best)
    judged_claims = [
        *claims.judge_languages(table),
        *claims.judge_boolean_language(set_scores),
        *claims.judge_learning_rates(rates),
        claims.judge_memory_decay(quantifier_parameters["memory_decay"], rates["accuracy"]),
        *claims.judge_agreement(agreement),
    ]
    table.loc["mean"] = table.mean()
    table.loc["mean in 2010, with three responses"] = PUBLISHED_MEANS

    comparison = compare([fit(theory, data, seed=seed, **settings) for theory in theories])
    predictions = {fitted.name: fitted.predictive() for fitted in comparison.fits}
    figure_2 = plots.draw_learning_curves(
        {
            "quantifiers, each concept’s best α and β": _predict_at_best_parameters(
                quantifier_parameters, data, search, seed
            ),
            "quantifiers, one posterior for all concepts": predictions[Quantifiers.name],
        }
    )
    plotted_sequences = [f"{CONCEPT_NAMES[index]}, L1" for index in (2, 5, 6, 11)]
    parts = [
        Panel(
            "figure2",
            "Figure 2, on the 2016 data",
            figure_2,
            "Bands hold 95% of repeats of the experiment, if responses are independent. r compares "
            "people with the best α and β, where a lapse rate of 0.02 stands for the floor.",
        ),
        Listing(
            "table1",
            "Table 1, on the 2016 data",
            agreement,
            "The share of responses in sets 13 to 25 that agree with the target, on the objects "
            "where the alternative differs. The paper’s rows for size ≥ 4 have no counterpart. "
            "se is over sets.",
        ),
        Listing(
            "table2",
            "Table 2, on the 2016 data",
            table.rename_axis(columns=None).reset_index(),
            "Log-likelihood per response at each concept’s best α and β, with a floor of 0.01.",
        ),
        Listing("table2_parameters", "The best α and β", best, collapsed=True),
        Listing("table2_sets", "Table 2, for each set", set_scores, collapsed=True),
        Listing(
            "learning_rates",
            "Learning rates",
            rates.reset_index(),
            "Logistic slopes of accuracy on the set’s number. The SE is a jackknife over sets: it "
            "leaves out the differences between people, which counts do not show.",
        ),
        Listing("learning_contrasts", "Contrasts of learning rates", contrasts),
        *build_comparison_parts(comparison, title="LOO and WAIC of the four languages"),
        Panel(
            "objects",
            "Model against people",
            plots.draw_object_shares(predictions),
            "A dot is one object.",
        ),
        *beliefs.build_report_parts(comparison.fits, plotted_sequences),
        *build_fit_listings(comparison.fits),
    ]
    return Report(
        title="Beyond Boolean logic (2010), on the 2016 data",
        conclusion=(
            "On the 2016 data, and with a grammar that is not the paper’s uniform one, "
            f"{summarize_claims(judged_claims)}. {comparison.conclusion}"
        ),
        notes=[DATA_NOTE, GRAMMAR_NOTE, str(data)],
        claims=judged_claims,
        parts=parts,
        fits=comparison.fits,
    )
