"""The text of `Fit.verdict`: the diagnostics, and the setting to try next."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from cogfit.datasets.table import Table
from cogfit.inference.diagnostics.bounds import ActiveBound
from cogfit.inference.diagnostics.convergence import Convergence, name_scalars
from cogfit.inference.diagnostics.modes import find_two_modes
from cogfit.inference.scoring.scores import Scores, get_pareto_k_limit
from cogfit.models.likelihood.cells import Likelihood
from cogfit.models.nuts.retry import increase_target_accept
from cogfit.models.nuts.settings import Sampling
from cogfit.models.parameters.model import ParameterModel


def format_verdict(
    likelihood: Likelihood,
    posterior: xr.Dataset,
    sampling: Sampling,
    convergence: Convergence,
    scores: Scores,
    bounds: Sequence[ActiveBound],
) -> str:
    sentences = [str(convergence)]
    if not convergence.converged:
        sentences.append(_format_convergence_advice(likelihood, posterior, sampling, convergence))
    sentences.append(_describe_loo(scores))
    rows = scores.rows
    chance_log_density = likelihood.layout.compute_guessing_log_density(
        likelihood.data.offered[rows.index]
    )
    if scores.sum_column("elpd_loo") < chance_log_density @ rows["count"] + 2:
        sentences.append("It predicts no better than guessing: check codes and signs in the data.")
    for model in likelihood.parameter_models:
        if model.parameter.fixed is not None and model.parameter.why_fixed:
            sentences.append(f"{model.name} is fixed: {model.parameter.why_fixed}.")
        if _ignores_subjects(model, likelihood.data):
            sentences.append(
                f"The formula of {model.name} treats all subjects as alike, so its intervals are "
                "too narrow if they differ: add + (1 | subject)."
            )
    sentences += [bound.format_advice() for bound in bounds]
    return " ".join(sentences)


def _ignores_subjects(model: ParameterModel, data: Table) -> bool:
    has_subjects = "subject" in data and len(data.levels("subject")) > 1
    formula = model.predictor.formula
    return has_subjects and formula is not None and "subject" not in formula.columns


def _describe_loo(scores: Scores) -> str:
    limit = f"Pareto k above {get_pareto_k_limit(len(scores.total)):.2g}"
    if unreliable_count := int(scores.sum_column("unreliable")):
        return (
            f"LOO is unreliable for {unreliable_count:,} of the responses ({limit}): "
            "`compare` repairs these."
        )
    if refitted_count := int(scores.sum_column("refitted")):
        return f"LOO of {refitted_count:,} responses with {limit} comes from refitting."
    return f"LOO is reliable (no influential response has {limit})."


def _format_convergence_advice(
    likelihood: Likelihood, posterior: xr.Dataset, sampling: Sampling, convergence: Convergence
) -> str:
    worst_index = int(convergence.table["ess_bulk"].idxmin())
    variable = convergence.table["parameter"][worst_index]
    names, values = name_scalars(posterior)
    simplification = "write || in place of | in each formula, and omit correlate (--correlate)"
    for model in likelihood.parameter_models:
        if variable not in model.variables:
            continue
        if model.predictor.formula:
            simplification = f"remove a term from the formula of {model.name}"
            continue
        simplification = _format_simplification(model, variable, posterior)
        if any(map(likelihood.theory.has_setting, model.group_level_names)):
            simplification += ", in place of its present settings"
    if convergence.mixed:
        target = f"{increase_target_accept(sampling.target_accept):.6g}"
        remedy = f"set target_accept={target} (--target-accept {target})"
    elif modes := find_two_modes(values[worst_index]):
        return (
            f"The chains are split between two modes, with {names[worst_index]} near "
            f"{modes[0]:.3g} and near {modes[1]:.3g}. Next: {simplification}."
        )
    else:
        draw_count = max(2 * sampling.draws, Sampling.draws)
        remedy = f"set draws={draw_count} (--draws {draw_count})"
    return f"Next: {remedy}; if that fails, {simplification}."


def _format_simplification(model: ParameterModel, variable: str, posterior: xr.Dataset) -> str:
    """A setting, for Python and the command line, that removes `variable` from the model."""
    name = model.name
    if model.unit and (variable != name or model.parameter.relative):
        by = model.factor or "none"
        return f"pool {name} with vary={{{name!r}: {by!r}}} (--vary {name}={by})"
    if model.factor:
        return f"pool {name} with vary={{{name!r}: 'none'}} (--vary {name}=none)"
    if model.shape:
        prior = next(iter(model.priors.values()))
        return f"give {name} a narrower prior than {prior}, with priors= (--prior)"
    draws = posterior[name].to_numpy()
    value = f"{(find_two_modes(draws) or [np.median(draws)])[0]:.4g}"
    return f"fix {name}, as with fix={{{name!r}: {value}}} (--fix {name}={value})"
