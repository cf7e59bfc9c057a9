"""A free magnitude for each stimulus and option: confusion matrices and preferences."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pytensor.tensor as pt
from scipy.sparse.csgraph import connected_components

from cogfit.datasets.table import Table, find_distinct_rows
from cogfit.models.choice.magnitudes.base import Magnitudes
from cogfit.models.parameters.declaration import Parameter
from cogfit.models.parameters.supports import ZeroSum, make_zero_sum_basis
from cogfit.models.tensors import Arrays, ParameterValues, Tensor, TrialInputs
from cogfit.utils.errors import InputError, format_names

MAX_MAGNITUDE_COUNT = 20_000


@dataclass(frozen=True, kw_only=True)
class Free(Magnitudes):
    """One number for each stimulus and option. Options that menus link sum to zero.

    Where the table gives the labels roles, the numbers belong to the roles.

    Examples
    --------
    >>> import cogfit
    >>> from cogfit.models import Luce
    >>> design = cogfit.design("menus", subjects=2)
    >>> theory = Luce(magnitudes=Free(), pooled=True)
    >>> theory.describe(design)["parameter"].tolist()
    ['sensitivity', 'magnitude']
    """

    positive: ClassVar[bool] = True
    saturated: ClassVar[bool] = True

    def parameters(self, data: Table, noise_sd: float) -> list[Parameter]:
        has_stimulus = "stimulus" in data
        if not has_stimulus and (data.list_columns("evidence") or data.list_columns("feature")):
            raise InputError(
                f"The trials of {data.name} differ, and free magnitudes need a `stimulus` column "
                "that says which are alike. Add it, or name yours: --column stimulus=NAME."
            )
        roles = data.roles[0]
        stimuli = data.levels("stimulus") if has_stimulus else ("all",)
        if len(stimuli) * len(data.labels) > MAX_MAGNITUDE_COUNT:
            raise InputError(
                f"{len(stimuli):,} stimuli × {len(data.labels)} options is past the limit of "
                f"{MAX_MAGNITUDE_COUNT:,} free magnitudes. Derive them from evidence or features."
            )
        components = _find_linked_options(data, len(stimuli))
        return [
            Parameter(
                "magnitude",
                f"Normal(0, {1.5 * noise_sd:.2g})",
                "support for each option",
                support=ZeroSum(np.array([_build_contrasts(row) for row in components])),
                dims={
                    "stimulus": stimuli,
                    "role" if data.list_columns("role") else "option": roles,
                },
                pick="stimulus",
            )
        ]

    def validate_new_data(self, fitted: Table, data: Table) -> None:
        """Magnitudes have no common origin across sets of options that no fitted menu links."""
        stimuli = fitted.levels("stimulus") if "stimulus" in fitted else ("",)
        stimulus = _get_stimulus_codes(data)
        components = _find_linked_options(fitted, len(stimuli))[stimulus]
        offered = _get_offered_roles(data)
        first_component = components[np.arange(len(data)), offered.argmax(axis=1)]
        unlinked = np.argwhere(offered & (components != first_component[:, None]))
        if len(unlinked):
            row, option = unlinked[0]
            first_set, second_set = (
                format_names(np.array(fitted.roles[0])[components[row] == component])
                for component in (first_component[row], components[row, option])
            )
            scope = f" of stimulus {stimuli[stimulus[row]]!r}" if "stimulus" in fitted else ""
            raise InputError(
                f"New trial {row + 1} offers options from both {{{first_set}}} and "
                f"{{{second_set}}}. No fitted menu{scope} links these two sets, so their free "
                "magnitudes cannot be compared. Predict within one set, or fit trials that link "
                "them."
            )

    def inputs(self, data: Table, prepared: Arrays) -> Arrays:
        return {"stimulus": _get_stimulus_codes(data), "role": data.roles[1]}

    def examples(self, data: Table) -> np.ndarray:
        return np.zeros(data.offered.shape)

    def value(self, p: ParameterValues, x: TrialInputs) -> Tensor:
        return pt.take_along_axis(p.magnitude, x.role, axis=1)

    log_strength = value


def _get_stimulus_codes(data: Table) -> np.ndarray:
    return data.codes("stimulus") if "stimulus" in data else np.zeros(len(data), dtype=np.int64)


def _get_offered_roles(data: Table) -> np.ndarray:
    """Rows × roles: which roles each trial offers."""
    role_names, role_codes = data.roles
    offered = np.zeros((len(data), len(role_names)), dtype=bool)
    offered[np.nonzero(data.offered)[0], role_codes[data.offered]] = True
    return offered


def _find_linked_options(data: Table, stimulus_count: int) -> np.ndarray:
    """Stimuli × roles: the connected component of each role in the graph of shared menus."""
    stimulus = _get_stimulus_codes(data)
    offered = _get_offered_roles(data)
    rows = find_distinct_rows(stimulus, offered)[0]
    menus = (offered[rows[stimulus[rows] == index]] for index in range(stimulus_count))
    return np.array([connected_components(menu.T @ menu, directed=False)[1] for menu in menus])


def _build_contrasts(components: np.ndarray) -> np.ndarray:
    """Orthonormal contrasts within each set of linked options, padded with rows of zeros."""
    size = len(components)
    component_count = components.max() + 1
    members = (np.eye(size)[components == index] for index in range(component_count))
    blocks = [make_zero_sum_basis(len(options)) @ options for options in members]
    return np.concatenate([*blocks, np.zeros((component_count - 1, size))])
