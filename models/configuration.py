"""Rival theories from text, with shared settings applied to each theory that accepts them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from types import MappingProxyType
from typing import Any

from cogfit.datasets.table import Table
from cogfit.models.parameters.correlations import CORRELATION
from cogfit.models.parameters.declaration import FixedValue
from cogfit.models.parameters.resolution import parse_formulas
from cogfit.models.parameters.terms import get_variable_name, list_term_names
from cogfit.models.specification import list_named_options
from cogfit.models.theory import Theory, parse_theory
from cogfit.utils.errors import InputError, make_unknown_name_error, require_known


@dataclass(frozen=True)
class _SharedSettings:
    """`formulas` are by their parameters."""

    fix: Mapping[str, FixedValue]
    priors: Mapping[str, str]
    vary: Mapping[str, str | Sequence[str]]
    formulas: Mapping[str, str]

    @property
    def names(self) -> list[str]:
        """The variables that they concern."""
        return [*self.fix, *map(get_variable_name, self.priors), *self.vary, *self.formulas]

    def select_names(self, names: set[str]) -> _SharedSettings:
        def select_items[T](settings: Mapping[str, T]) -> dict[str, T]:
            return {key: item for key, item in settings.items() if get_variable_name(key) in names}

        return _SharedSettings(
            fix=select_items(self.fix),
            priors=select_items(self.priors),
            vary=select_items(self.vary),
            formulas=select_items(self.formulas),
        )

    def apply_to(self, theory: Theory) -> Theory:
        own_parameters = parse_formulas(theory.formulas)
        formulas = [text for name, text in self.formulas.items() if name not in own_parameters]
        return replace(
            theory,
            fix={**self.fix, **theory.fix},
            priors={**self.priors, **theory.priors},
            vary={**self.vary, **theory.vary},
            formulas=[*formulas, *theory.formulas],
        )


def configure_theories(
    texts: Sequence[str],
    data: Table,
    options: Mapping[str, Any],
    *,
    fix: Mapping[str, FixedValue] = MappingProxyType({}),
    priors: Mapping[str, str] = MappingProxyType({}),
    vary: Mapping[str, str | Sequence[str]] = MappingProxyType({}),
    formulas: Sequence[str] = (),
) -> list[Theory]:
    """Parse `texts` and apply the shared settings. A theory's own text takes precedence."""
    formula_texts = {name: formula.text for name, formula in parse_formulas(formulas).items()}
    shared = _SharedSettings(fix, priors, vary, formula_texts)
    theories = []
    option_names: dict[str, None] = {}
    parameter_names: dict[str, None] = {}
    term_names: set[str] = set()
    unused = {*options, *shared.names}
    for text in texts:
        theory = parse_theory(text)
        field_names = dict.fromkeys(option.name for option in fields(theory))
        option_names |= field_names
        unset = field_names.keys() - list_named_options(text)
        applicable_options = {name: value for name, value in options.items() if name in unset}
        unused -= applicable_options.keys()
        label = applicable_options.pop("label", theory.label or text.strip())
        theory = replace(theory, label=label, **applicable_options)
        if shared.names:
            # A setting can enable its parameter, so list the parameters with all settings applied.
            configured = shared.apply_to(theory)
            data = configured.include_columns(data)
            declared = configured.settle_on_table(data).parameters(data.design())
            parameter_names |= dict.fromkeys(parameter.name for parameter in declared)
            accepted = {name for parameter in declared for name in list_term_names(parameter)}
            if configured.correlate or configured.formulas:
                accepted.add(CORRELATION)
            term_names |= accepted
            applicable = {name for name in accepted if not theory.has_setting(name)}
            unused -= applicable.intersection(shared.names)
            theory = shared.select_names(applicable).apply_to(theory)
        theories.append(theory)
    require_known("option", options, option_names)
    for name in shared.names:
        if name not in term_names:
            raise make_unknown_name_error("parameter", name, parameter_names)
    if unused:
        raise InputError(
            f"The shared setting of {min(unused)!r} has no effect, since each theory that has it "
            "sets it in its own --model text. Leave out one of the two."
        )
    return theories
