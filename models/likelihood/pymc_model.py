"""The PyMC model of a theory on a table. The theory's layout shapes its observed variable."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph.basic import Constant

from cogfit.models.likelihood.cells import Likelihood
from cogfit.models.likelihood.evaluator import Evaluator
from cogfit.models.likelihood.graphs import (
    GraphInputs,
    build_log_probability,
    get_shared_name,
    make_shared_variables,
)
from cogfit.models.responses.layouts.base import ObservedTerms, Responses
from cogfit.models.tensors import Arrays, Tensor


def build_model(likelihood: Likelihood, *, pointwise: bool = True) -> pm.Model:
    """Unless `pointwise`, the log density is one sum, whose data `get_shared_values` replaces."""
    layout = likelihood.layout
    evaluator = Evaluator(likelihood)
    coordinates = layout.get_coordinates(likelihood.trial_counts, likelihood.data.labels)
    build_log_density = _build_pointwise_log_density if pointwise else _build_total_log_density
    with pm.Model(coords=coordinates) as model:
        tables = likelihood.parameter_models.add_to_model()
        name_tables = partial(zip, tables, strict=True)

        def logp(value: Tensor, _: Tensor, *values: Tensor) -> Tensor:
            return build_log_density(likelihood, dict(name_tables(values)), value)

        def random(
            _: np.ndarray, *values: np.ndarray, rng: np.random.Generator, size: object
        ) -> np.ndarray:
            draw = {name: np.array(table, dtype=float) for name, table in name_tables(values)}
            return layout.simulate_observed(evaluator, likelihood.scored_responses, draw, rng)

        pm.CustomDist(
            "response",
            # Only its shape matters: it gives the variable's.
            pt.zeros([len(labels) for labels in coordinates.values()]),
            *tables.values(),
            logp=logp,
            random=random,
            signature=_format_signature(tables),
            dtype=layout.dtype,
            observed=_pack_observed(likelihood) if likelihood.data.answered else None,
            dims=tuple(coordinates),
        )
    return model


def get_shared_values(likelihood: Likelihood) -> Arrays:
    """The data to swap into the compiled model of a likelihood with the same structure."""
    arrays = likelihood.prepared | _get_total_arrays(likelihood)
    values = {get_shared_name(name): array for name, array in arrays.items()}
    return values | likelihood.parameter_models.get_shared_values()


def _format_signature(tables: Mapping[str, Tensor]) -> str:
    table_axes = [
        ",".join(f"a{index}_{axis}" for axis in range(table.ndim))
        for index, table in enumerate(tables.values())
    ]
    return ",".join(f"({axes})" for axes in ["n,k", *table_axes]) + "->(n,k)"


def _pack_observed(likelihood: Likelihood) -> np.ndarray:
    return likelihood.layout.pack_observed(likelihood.scored_responses, likelihood.cells["offered"])


def _unpack_observed(likelihood: Likelihood, value: np.ndarray | Tensor) -> ObservedTerms:
    offered = likelihood.cells["offered"]
    return likelihood.layout.unpack_observed(value, likelihood.scored_responses, offered)


def _get_total_arrays(likelihood: Likelihood) -> Arrays:
    terms = _unpack_observed(likelihood, _pack_observed(likelihood))
    return likelihood.outcomes.columns | {"constant": np.array(terms.log_constant.sum())}


def _build_total_log_density(
    likelihood: Likelihood, tables: Mapping[str, Tensor], value: Tensor
) -> Tensor:
    """Of the observed responses, whatever `value` is."""
    columns = make_shared_variables(_get_total_arrays(likelihood))
    constant = columns.pop("constant")
    inputs = GraphInputs(tables, columns, make_shared_variables(likelihood.prepared))
    return pt.sum(columns["weight"] * build_log_probability(likelihood, inputs)) + constant


def _build_pointwise_log_density(
    likelihood: Likelihood, tables: Mapping[str, Tensor], value: Tensor
) -> Tensor:
    """One value for each element of the observed variable's first axis: a cell or a trial."""
    outcome_of_term: np.ndarray | slice
    if isinstance(value, Constant):
        # Observed data are merged once, here, so that every shape in the graph is static.
        terms = _unpack_observed(likelihood, value.data)
        outcomes = likelihood.merge_outcomes(terms.responses)
        columns = make_shared_variables(outcomes.columns)
        outcome_of_term = outcomes.index_of_entry
    elif likelihood.histories:
        terms = _unpack_observed(likelihood, value)
        columns, outcome_of_term = _build_sequence_columns(likelihood, terms.responses)
    else:
        terms = _unpack_observed(likelihood, value)
        cells = make_shared_variables(likelihood.cells)
        columns = {name: column[terms.responses.group] for name, column in cells.items()}
        columns |= {"response": terms.responses.response, **terms.responses.measures}
        outcome_of_term = slice(None)
    if likelihood.histories:
        # The history is that of `value`, which need not be the table's.
        columns["observed"] = columns["observed"][outcome_of_term].set(terms.responses.response)
    inputs = GraphInputs(tables, columns, make_shared_variables(likelihood.prepared))
    log_probability = build_log_probability(likelihood, inputs)[outcome_of_term]
    weighted = terms.responses.count * log_probability
    return pt.as_tensor(terms.log_constant)[terms.element].inc(weighted)


def _build_sequence_columns(
    likelihood: Likelihood, responses: Responses
) -> tuple[dict[str, Tensor], Tensor]:
    """The columns of all cells with the symbolic `responses`, and the cell of each response."""
    cells = responses.group
    columns = make_shared_variables(likelihood.cells)
    columns["response"] = columns["offered"].argmax(axis=1)[cells].set(responses.response)
    for name, values in responses.measures.items():
        columns[name] = pt.full(columns["cell"].shape, values.max())[cells].set(values)
    return columns, cells
