"""A theory's declared parameters, with the user's settings applied."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from cogfit.datasets.table import Table
from cogfit.models.parameters.collection import ParameterCollection
from cogfit.models.parameters.declaration import FixedValue, Parameter
from cogfit.models.parameters.formulas.columns import OUTCOME_COLUMNS, reject_numeric_grouping
from cogfit.models.parameters.formulas.syntax import Formula, parse_formula
from cogfit.models.parameters.keys import require_known_keys
from cogfit.models.parameters.model import ParameterModel
from cogfit.models.parameters.terms import get_variable_name
from cogfit.utils.errors import InputError, require_known


@dataclass(frozen=True, kw_only=True)
class ParameterSettings:
    """The settings of a theory that concern its parameters. `Theory` documents each.

    `fitted_priors` are those of a saved fit. They replace the defaults, and free no parameter.
    """

    fix: Mapping[str, FixedValue]
    priors: Mapping[str, str]
    vary: Mapping[str, str | Sequence[str]]
    formulas: Mapping[str, Formula]
    correlate: bool
    pooled: bool
    fitted_priors: Mapping[str, str] = field(default_factory=dict)

    @property
    def columns(self) -> list[str]:
        """The columns that `formulas` and `vary` name."""
        columns = [column for formula in self.formulas.values() for column in formula.columns]
        return columns + [column for by in self.vary.values() for column in _split_columns(by)]

    def has_setting(self, parameter: str) -> bool:
        keys = (*self.fix, *self.vary, *self.formulas, *map(get_variable_name, self.priors))
        return parameter in keys


def parse_formulas(texts: Sequence[str]) -> dict[str, Formula]:
    """The formulas by their parameters."""
    formulas: dict[str, Formula] = {}
    for text in texts:
        if not isinstance(text, str):
            raise InputError(f"A formula is text, such as 'sensitivity ~ age', not {text!r}.")
        formula = parse_formula(text)
        if formulas.setdefault(formula.parameter, formula) != formula:
            raise InputError(f"{formula.parameter} has two formulas. Join their terms with +.")
    return formulas


def resolve_parameters(
    declared: Sequence[Parameter], settings: ParameterSettings, data: Table, theory_name: str
) -> ParameterCollection:
    """Apply `settings` to each declared parameter. Raise if a setting names none of them."""
    kind = f"parameter of {theory_name}"
    names = [*settings.fix, *settings.vary, *settings.formulas]
    require_known(kind, names, [parameter.name for parameter in declared])
    for column in set(settings.columns).intersection(OUTCOME_COLUMNS):
        raise InputError(f"{column!r} is an outcome, so a parameter cannot depend on it.")
    require_known(f"column of {data.name}:", settings.columns, data.rows.columns)
    priors = {**settings.fitted_priors, **settings.priors}
    models = [
        ParameterModel(
            _apply_settings(parameter, settings, data),
            settings.formulas.get(parameter.name),
            data,
            priors,
        )
        for parameter in declared
    ]
    collection = ParameterCollection.from_models(models, priors, correlate=settings.correlate)
    require_known_keys(f"free {kind}", settings.priors, collection.prior_keys)
    return collection


def validate_groupings(settings: ParameterSettings, data: Table) -> None:
    """Raise if `settings.vary` names a column of continuous numbers."""
    for name, by in settings.vary.items():
        for column in _split_columns(by):
            reject_numeric_grouping(name, column, data)


def _split_columns(by: str | Sequence[str] | None) -> list[str]:
    names = by.split(",") if isinstance(by, str) and by else by or ()
    return [name.strip() for name in names if name != "none"]


def _apply_settings(parameter: Parameter, settings: ParameterSettings, data: Table) -> Parameter:
    name = parameter.name
    if name in settings.formulas:
        if name in settings.fix or name in settings.vary:
            raise InputError(f"{name} has a formula, and is also in fix or vary. Choose one.")
        return replace(parameter, fixed=None, by=())
    if name in settings.fix:
        if name in settings.vary:
            raise InputError(f"{name} is both fixed and set to vary. Choose one.")
        by = ("condition",) if isinstance(settings.fix[name], Mapping) else ()
        return replace(parameter, fixed=settings.fix[name], why_fixed="", by=by)
    if settings.has_setting(name):
        parameter = replace(parameter, fixed=None)
    default_by = parameter.by if parameter.fixed is None else ()
    columns = _split_columns(settings.vary.get(name, default_by))
    if settings.pooled and name not in settings.vary:
        columns = [column for column in columns if column != "subject"]
    varying = (column for column in columns if column in data and len(data.levels(column)) > 1)
    parameter = replace(parameter, by=tuple(dict.fromkeys(varying)))
    if parameter.relative and not parameter.by:
        return replace(parameter, fixed=1.0)
    return parameter
