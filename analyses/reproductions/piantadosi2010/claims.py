"""The claims of Piantadosi, Tenenbaum & Goodman (2010), each with its rule."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from cogfit.analyses.reports.claims import Claim, judge_interval
from cogfit.analyses.reproductions.estimates import (
    Estimate,
    compute_correlation_interval,
    estimate_mean,
    format_interval,
    judge_estimates,
)
from cogfit.analyses.reproductions.piantadosi2010.behavior import CONTRASTS, estimate_slope_contrast
from cogfit.datasets.catalog.piantadosi2016 import CONCEPTS_OF_2010
from cogfit.models.concepts.theory import Quantifiers, ResponseBiased, SetFunctions, SimpleBoolean

LANGUAGES = (ResponseBiased, SimpleBoolean, SetFunctions, Quantifiers)
LANGUAGE_NAMES = [language.name for language in LANGUAGES]
CONCEPT_NAMES = list(CONCEPTS_OF_2010.values())
BOOLEAN_CONCEPTS = CONCEPT_NAMES[:4]
UNNATURAL_CONCEPTS = [name for name in CONCEPT_NAMES if name.startswith("everything")]
SAME_SHAPE_CONCEPTS = [name for name in CONCEPT_NAMES if name.startswith("same shape")]
# Per response. On the Boolean concepts the paper's languages differ by 0.01, rounded to 0.01.
LOG_LIKELIHOOD_MARGIN = 0.02
# The conventional equivalence margin for a ratio, 0.8 to 1.25.
SLOPE_RATIO_MARGIN = 0.8


def judge_languages(table: pd.DataFrame) -> Iterator[Claim]:
    """Judge the means of Table 2, which is concepts × languages. Intervals are over concepts."""
    biased, boolean, sets, quantifiers = (table[name] for name in LANGUAGE_NAMES)
    rule = "over concepts, every other language’s lead over response-biased is above 0"
    leads = {name: estimate_mean(table[name] - biased) for name in LANGUAGE_NAMES[1:]}
    yield judge_estimates("response_biased_worst", -0.797, rule, leads, obtained=biased.mean())

    rule = "over concepts, the lead of set-functions over simple-boolean is above 0"
    set_gain = sets - boolean
    yield judge_estimates("sets_beat_boolean", 0.166, rule, {"lead": estimate_mean(set_gain)})

    rule = "over concepts, the lead of quantifiers over every other language is above 0"
    leads = {name: estimate_mean(quantifiers - table[name]) for name in LANGUAGE_NAMES[:-1]}
    yield judge_estimates("quantifiers_best", 0.010, rule, leads)

    # Two linear contrasts bound the ratio without dividing by a gain that may be near zero.
    rule = (
        "over concepts, a quarter of the gain from set functions, plus or minus the further gain "
        "from quantifiers, is above 0"
    )
    quantifier_gain = quantifiers - sets
    contrasts = {
        "the sum": estimate_mean(set_gain / 4 + quantifier_gain),
        "the difference": estimate_mean(set_gain / 4 - quantifier_gain),
    }
    gain = quantifier_gain.mean()
    yield judge_estimates("quantifiers_add_little", 0.010, rule, contrasts, obtained=gain)


def estimate_leads_over_boolean(
    set_scores: pd.DataFrame, concepts: Sequence[str], languages: Sequence[str]
) -> dict[str, Estimate]:
    """Estimate, over sets, each language's lead over simple-boolean on each concept."""
    leads = {}
    for concept in concepts:
        rows = set_scores[set_scores["concept"] == concept]
        for language in languages:
            lead = rows[language] - rows[SimpleBoolean.name]
            leads[f"{language} on “{concept}”"] = estimate_mean(lead, rows["count"])
    return leads


def judge_boolean_language(set_scores: pd.DataFrame) -> Iterator[Claim]:
    """Judge single rows of Table 2, from the table of `best_fit.score_sets`."""
    richer_languages = [SetFunctions.name, Quantifiers.name]
    leads = estimate_leads_over_boolean(set_scores, BOOLEAN_CONCEPTS, richer_languages)
    baseline_leads = estimate_leads_over_boolean(
        set_scores, BOOLEAN_CONCEPTS, [ResponseBiased.name]
    )
    margins = {label: -lead + LOG_LIKELIHOOD_MARGIN for label, lead in leads.items()}
    margins |= {label: -lead for label, lead in baseline_leads.items()}
    rule = (
        "on each Boolean concept, over sets, the lead of simple-boolean is above 0: over "
        f"response-biased, and over each richer language once {LOG_LIKELIHOOD_MARGIN} is added"
    )
    largest_lead = max(lead.value for lead in leads.values())
    yield judge_estimates("boolean_suffices_for_boolean", 0.0, rule, margins, obtained=largest_lead)

    rule = "on both same-shape concepts, over sets, every other language leads simple-boolean"
    rivals = [ResponseBiased.name, *richer_languages]
    leads = estimate_leads_over_boolean(set_scores, SAME_SHAPE_CONCEPTS, rivals)
    yield judge_estimates("boolean_worst_on_same_shape", 0.26, rule, leads)


def judge_learning_rates(rates: pd.DataFrame) -> Iterator[Claim]:
    """Judge the table of `behavior.estimate_learning_rates`. Intervals are over sets."""
    slopes = [estimate_slope_contrast(rates, {name: 1}) for name in rates.index]
    verdicts = [judge_interval(*slope.compute_interval(), above=0) for slope in slopes]
    rising_count = verdicts.count(True)
    undecided_count = verdicts.count(None)
    learnable = rates.index.difference(UNNATURAL_CONCEPTS)
    rule = (
        f"{len(learnable)} or more slopes have a 95% interval above 0 "
        f"({undecided_count} of the intervals include 0)"
    )
    holds = judge_interval(rising_count, rising_count + undecided_count, above=len(learnable) - 1)
    yield Claim("accuracy_rises", "almost all", rising_count, rule, holds)

    rule = "half the other concepts’ mean slope, less each everything-iff slope, is above 0"
    half_mean = dict.fromkeys(learnable, 0.5 / len(learnable))
    margins = {
        f"“{name}”": estimate_slope_contrast(rates, half_mean | {name: -1})
        for name in UNNATURAL_CONCEPTS
    }
    yield judge_estimates("everything_iff_not_learned", "above 0", rule, margins)

    for name, (concept, rival, published) in CONTRASTS.items():
        lead = estimate_slope_contrast(rates, {concept: 1, rival: -1})
        if "<" in published:
            rule = (
                f"each of the slopes of “{concept}” and “{rival}”, less {SLOPE_RATIO_MARGIN} "
                "times the other, is above 0"
            )
            margins = {
                f"“{first}”": estimate_slope_contrast(
                    rates, {first: 1, second: -SLOPE_RATIO_MARGIN}
                )
                for first, second in [(concept, rival), (rival, concept)]
            }
        else:
            rule = f"the slope of “{concept}”, less that of “{rival}”, is above 0"
            margins = {"lead": lead}
        yield judge_estimates(name, published, rule, margins, obtained=lead.value)


def judge_memory_decay(decay: pd.Series, accuracy: pd.Series) -> Claim:
    correlation = decay.corr(accuracy) if decay.nunique() > 1 else np.nan
    interval = compute_correlation_interval(correlation, len(decay))
    rule = (
        "over concepts, the best β of quantifiers correlates negatively with accuracy "
        f"({format_interval(*interval)})"
    )
    holds = judge_interval(*interval, below=0)
    return Claim("decay_falls_with_accuracy", -0.55, correlation, rule, holds)


def judge_agreement(table: pd.DataFrame) -> Iterator[Claim]:
    """Judge the table of `behavior.tabulate_agreement`. Intervals are over sets."""
    majorities: dict[str, Estimate] = {}
    exceptions: dict[str, Estimate] = {}
    for row in table.itertuples():
        shares = majorities if row.published > 0.5 else exceptions
        label = f"“{row.target}” against “{row.alternative}”"
        shares[label] = Estimate(row.obtained, row.se, row.sets - 1)
    rule = "in Table 1, over sets, every share but the paper’s one exception is above 0.5"
    yield judge_estimates("people_follow_the_target", 0.58, rule, majorities, above=0.5)
    rule = "over sets, the share of “one of the largest” against the greatest size is under 0.5"
    yield judge_estimates(
        "largest_taken_as_absolute", 0.46, rule, exceptions, above=-np.inf, below=0.5
    )
