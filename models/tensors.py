"""The arguments `p` and `x` of a theory's graphs."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
from pytensor.tensor import TensorVariable

from cogfit.utils.errors import make_unknown_name_error

type Arrays = dict[str, np.ndarray]
type Tensor = TensorVariable


@dataclass(frozen=True, eq=False)
class IndexedValues:
    """A parameter's distinct values, and each row's index in them: None if all rows share one."""

    table: Tensor
    index: Tensor | None = None


def _get_entry[T](entries: Mapping[str, T], name: str, kind: str) -> T:
    if name not in entries:
        raise AttributeError(str(make_unknown_name_error(kind, name, entries)))
    return entries[name]


class ParameterValues:
    """The parameters of a theory, as the `p` of `Theory.log_probability`.

    `p.NAME` is a tensor with one entry per row, or with a single row if all rows share its value.
    `"NAME" in p` tests whether the theory has that parameter.

    Examples
    --------
    >>> p = ParameterValues.from_constants(sensitivity=2.0)
    >>> p.sensitivity, "lapse" in p
    (2.0, False)
    """

    def __init__(self, parameters: Mapping[str, IndexedValues]) -> None:
        self._parameters = parameters

    @classmethod
    def from_constants(cls, **values: float) -> ParameterValues:
        """Build values that all rows share, to evaluate an equation on arrays."""
        return cls({name: IndexedValues(value) for name, value in values.items()})

    def __contains__(self, name: str) -> bool:
        return name in self._parameters

    def __getattr__(self, name: str) -> Tensor:
        values = _get_entry(vars(self).get("_parameters", {}), name, "parameter")
        return values.table if values.index is None else values.table[values.index]


def select_parameter_rows(p: ParameterValues, rows: Tensor) -> ParameterValues:
    """A function, so that no method of `p` can shadow a parameter's name."""
    selected = {
        name: values if values.index is None else IndexedValues(values.table, values.index[rows])
        for name, values in p._parameters.items()
    }
    return ParameterValues(selected)


class TrialInputs:
    """The data of a theory's graphs, as the `x` of `Theory.log_probability`.

    `x.NAME` is an array from `Theory.inputs`, with one entry per row, or from `Theory.prepare`.
    `"NAME" in x` tests whether there is such an array. Rows may be any subset, in any order,
    unless the theory is `sequential`: it gets whole sequences, each in the order shown.

    Attributes
    ----------
    response : Tensor
        Each row's response, as an index in the table's labels.
    offered : Tensor
        Rows × labels: whether each response was possible.
    label_count : int
        The number of labels.
    rt : Tensor
        Each row's response time in seconds, if the theory is `timed`.
    is_first : Tensor
        Whether each row starts a sequence, if the theory is `sequential`.
    observed : Tensor
        Each row's actual response or -1, if the theory is `sequential`. Only the predictions for
        later rows may depend on it.

    Examples
    --------
    >>> x = TrialInputs({"evidence": np.array([[1.0, 0.0]])})
    >>> x.evidence.shape, "rt" in x
    ((1, 2), False)
    """

    def __init__(
        self, columns: Mapping[str, Tensor], constants: Mapping[str, Tensor | int] | None = None
    ) -> None:
        self._columns = columns
        self._values = {**(constants or {}), **columns}

    def __contains__(self, name: str) -> bool:
        return name in self._values

    def __getattr__(self, name: str) -> Tensor:
        return _get_entry(vars(self).get("_values", {}), name, "input")


def select_input_rows(x: TrialInputs, rows: Tensor) -> TrialInputs:
    """A function, so that no method of `x` can shadow an input's name."""
    return TrialInputs({name: column[rows] for name, column in x._columns.items()}, x._values)


def replace_inputs(
    x: TrialInputs, columns: Mapping[str, Tensor], without: Collection[str] = ()
) -> TrialInputs:
    """`x` with further or other `columns`, less the columns `without`."""
    constants = {name: value for name, value in x._values.items() if name not in x._columns}
    retained = {name: column for name, column in x._columns.items() if name not in without}
    return TrialInputs({**retained, **columns}, constants)


def get_row_tensors(p: ParameterValues, x: TrialInputs) -> dict[str, Tensor]:
    """The parameters and inputs that have one entry per row, named `p.NAME` and `x.NAME`."""
    varying = [name for name, values in p._parameters.items() if values.index is not None]
    parameters = {f"p.{name}": getattr(p, name) for name in varying}
    return parameters | {f"x.{name}": column for name, column in x._columns.items()}


def list_shared_parameters(p: ParameterValues) -> list[Tensor]:
    """The parameters that have a single row."""
    return [values.table for values in p._parameters.values() if values.index is None]


def replace_row_tensors(
    p: ParameterValues, x: TrialInputs, tensors: Mapping[str, Tensor]
) -> tuple[ParameterValues, TrialInputs]:
    """`p` and `x` with other rows. `tensors` has the names that `get_row_tensors` gives."""
    parameters = {
        name: values if values.index is None else IndexedValues(tensors[f"p.{name}"])
        for name, values in p._parameters.items()
    }
    columns = {name: tensors[f"x.{name}"] for name in x._columns}
    return ParameterValues(parameters), replace_inputs(x, columns)
