"""The PyTensor graphs of a likelihood, and the hash of their structure."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt

from cogfit.models.kernel.compilation import GRAPH_LOCK, hash_graph
from cogfit.models.likelihood.cells import Likelihood, get_group_column
from cogfit.models.parameters.model import ParameterModel
from cogfit.models.tensors import Arrays, IndexedValues, ParameterValues, Tensor, TrialInputs
from cogfit.utils.cache.hashing import (
    UnknownContentError,
    get_attributes,
    get_content,
    hash_content_or_none,
)

NUMERIC_KINDS = "biuf"


@dataclass(frozen=True, eq=False)
class GraphInputs:
    """Tensors for each parameter's table of values, the rows' columns and the prepared arrays."""

    tables: Mapping[str, Tensor]
    columns: Mapping[str, Tensor]
    prepared: Mapping[str, Tensor]


def get_table_input_name(parameter: str) -> str:
    return f"p.{parameter}"


def get_shared_name(name: str) -> str:
    return f"x.{name}"


def make_shared_variables(arrays: Arrays) -> dict[str, Tensor]:
    """Data enter as shared variables, so that compiled code serves other data too."""
    return {
        name: pytensor.shared(np.asarray(array), get_shared_name(name), borrow=True)
        for name, array in arrays.items()
        if array.dtype.kind in NUMERIC_KINDS
    }


def make_placeholders(likelihood: Likelihood, columns: Arrays) -> GraphInputs:
    """Symbolic inputs with the types of `columns` and of the likelihood's own arrays."""

    def make_tensors(arrays: Arrays) -> dict[str, Tensor]:
        return {
            name: pt.tensor(name, dtype=array.dtype, shape=(None,) * array.ndim)
            for name, array in arrays.items()
            if array.dtype.kind in NUMERIC_KINDS
        }

    tables = {
        model.name: pt.tensor(get_table_input_name(model.name), shape=(None, *model.shape))
        for model in likelihood.parameter_models
    }
    return GraphInputs(tables, make_tensors(columns), make_tensors(likelihood.prepared))


def build_arguments(
    likelihood: Likelihood, inputs: GraphInputs
) -> tuple[ParameterValues, TrialInputs]:
    """The `p` and `x` of the theory's graphs."""
    parameters = {model.name: _index_values(model, inputs) for model in likelihood.parameter_models}
    constants = {**inputs.prepared, "label_count": len(likelihood.data.labels)}
    return ParameterValues(parameters), TrialInputs(inputs.columns, constants)


def _index_values(model: ParameterModel, inputs: GraphInputs) -> IndexedValues:
    table = inputs.tables[model.name]
    group = inputs.columns[get_group_column(model.name)]
    if selector := model.parameter.pick:
        index = group * model.shape[0] + inputs.columns[selector]
        return IndexedValues(table.reshape((-1, *model.shape[1:])), index)
    if not model.is_shared:
        return IndexedValues(table, group)
    return IndexedValues(pt.specify_shape(table, (1, *model.shape)))


def build_log_probability(likelihood: Likelihood, inputs: GraphInputs) -> Tensor:
    """The log probability of each row's response."""
    result = likelihood.theory.build_log_probability(*build_arguments(likelihood, inputs))
    response = inputs.columns["response"]
    return result[pt.arange(response.shape[0]), response] if result.ndim == 2 else result


def hash_structure(likelihood: Likelihood) -> str | None:
    """Equal for two likelihoods whose models differ in their data alone; None if unknown.

    It is not memoized, because the globals that a theory reads can change.
    """
    with GRAPH_LOCK:
        inputs = make_placeholders(likelihood, likelihood.outcomes.columns)
        graph_key = hash_graph([build_log_probability(likelihood, inputs)])
    structure = likelihood.parameter_models.get_structure()
    return graph_key and hash_content_or_none(graph_key, structure, likelihood.layout.description)


@get_content.register(Likelihood)
def _get_likelihood_content(likelihood: Likelihood) -> tuple[Any, ...]:
    """The theory with its code, the table, the parameters, the cells and the row-to-cell map."""
    structure = hash_structure(likelihood)
    theory = likelihood.theory
    if structure is None:
        raise UnknownContentError(f"Cannot hash the graph of {theory.name}.")
    # An installed theory's code counts by version alone, so these are hashed by value too.
    return structure, theory.starts, dict(theory.safe_start), get_attributes(likelihood)
