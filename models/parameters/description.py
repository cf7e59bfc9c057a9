"""The terms of linear predictors as the table that `Theory.describe` returns."""

from collections.abc import Iterator
from dataclasses import astuple, dataclass

import pandas as pd

from cogfit.models.parameters.collection import ParameterCollection
from cogfit.models.parameters.correlations import CORRELATION
from cogfit.models.parameters.formulas.covariates import Factor, Spline
from cogfit.models.parameters.priors import Prior
from cogfit.models.parameters.terms import GroupTerm, LinearPredictor, RandomEffect, Term

COLUMNS = ("parameter", "prior", "varies by", "meaning")


@dataclass(frozen=True)
class _PriorRow:
    parameter: str
    prior: str
    varies_by: str
    meaning: str


def tabulate_priors(parameters: ParameterCollection) -> pd.DataFrame:
    """Return one row for each prior, and one for each fixed parameter."""
    rows = [row for model in parameters for row in _describe_predictor(model.predictor)]
    if prior := parameters.priors.get(CORRELATION):
        rows.append(_PriorRow(CORRELATION, str(prior), "", "between random effects"))
    return pd.DataFrame([dict(zip(COLUMNS, astuple(row), strict=True)) for row in rows])


def _describe_predictor(predictor: LinearPredictor) -> Iterator[_PriorRow]:
    parameter = predictor.parameter
    scale = parameter.domain.scale
    columns = " and ".join(predictor.formula.columns if predictor.formula else parameter.by)
    if predictor.group is None:
        reason = f" ({parameter.why_fixed})" if parameter.why_fixed else ""
        prior = f"fixed at {parameter.fixed}{reason}"
        yield _PriorRow(parameter.name, prior, columns, parameter.about)
        return
    for entry in predictor.group.priors:
        prior = _format_group_prior(predictor.group, entry.prior, scale)
        yield _PriorRow(entry.key, prior, columns, parameter.about)
    meanings = [
        *map(_describe_coefficients, predictor.coefficients),
        *map(_describe_effect, predictor.effects),
    ]
    for term, meaning in zip(predictor.terms[1:], meanings, strict=True):
        for entry in term.priors:
            yield _PriorRow(entry.key, str(entry.prior), "", f"{meaning}, {scale} scale")


def _format_group_prior(term: GroupTerm, prior: Prior, scale: str) -> str:
    if term.coding == "level contrasts":
        return f"{prior} on log contrasts" if term.regressor.covariates else "1 for the group"
    if term.coding == "item contrasts":
        return f"{prior} on each {scale}"
    support = term.prior_support
    if prior.is_truncated_by(support):
        return f"{prior}, cut to [{support.lower:g}, {support.upper:g}]"
    return str(prior)


def _describe_coefficients(term: Term) -> str:
    match term.regressor.covariates:
        case [Factor()]:
            return "each level less the mean of the levels"
        case [Spline()]:
            return "each knot less the mean of the knots"
        case [_]:
            return "slope"
    return "interaction"


def _describe_effect(effect: RandomEffect) -> str:
    unit = effect.grouping.name
    regressor = effect.regressor
    if not regressor.covariates:
        return f"SD between {unit}s"
    if effect.labels is None:
        return f"SD between one {unit}'s {regressor.name}s"
    return f"SD of the effect of {regressor.name} between {unit}s"
