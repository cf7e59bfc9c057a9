"""The registry of built-in designs, and the resizing of any design to a number of subjects."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import chain, cycle, islice

import numpy as np
import pandas as pd

from cogfit.datasets.designs.choice import (
    make_menus_design,
    make_wills_experiment_1,
    make_wills_experiment_2,
)
from cogfit.datasets.designs.comparison import make_comparison_design
from cogfit.datasets.designs.concept import make_piantadosi2010_design
from cogfit.datasets.designs.learning import make_five_four_design, make_shepard_design
from cogfit.datasets.io.files import MAX_TRIALS
from cogfit.datasets.io.raw_table import ROW_INDEX
from cogfit.datasets.table import Table, make_categorical
from cogfit.utils.errors import InputError, require_known


@dataclass(frozen=True)
class BuiltinDesign:
    """A design's public name, and its factory, whose keywords are the design's options."""

    name: str
    factory: Callable[..., Table]

    @property
    def defaults(self) -> Mapping[str, object]:
        """The default value of each option."""
        parameters = inspect.signature(self.factory).parameters
        return {name: parameter.default for name, parameter in parameters.items()}

    def describe(self) -> str:
        options = ", ".join(f"{name}={value!r}" for name, value in self.defaults.items())
        summary = (self.factory.__doc__ or "").partition("\n")[0]
        return f"  {self.name}({options})\n    {summary}"


DESIGNS = {
    entry.name: entry
    for entry in (
        BuiltinDesign("wills-experiment-1", make_wills_experiment_1),
        BuiltinDesign("wills-experiment-2", make_wills_experiment_2),
        BuiltinDesign("menus", make_menus_design),
        BuiltinDesign("comparison", make_comparison_design),
        BuiltinDesign("piantadosi2010", make_piantadosi2010_design),
        BuiltinDesign("shepard", make_shepard_design),
        BuiltinDesign("five-four", make_five_four_design),
    )
}


def describe_designs() -> str:
    title = "Designs, for `cogfit simulate` and `cogfit recover`:"
    return "\n".join([title, *(entry.describe() for entry in DESIGNS.values())])


def design(name: str, **options: object) -> Table:
    """Generate a built-in design: the trials of an experiment, without responses.

    Parameters
    ----------
    name : str
        One of the following, each shown with its own options.

        - ``"wills-experiment-1"``, ``"wills-experiment-2"``: `dummies`
        - ``"menus"``: `options`, `stimuli`, `repeats`, `shared`
        - ``"comparison"``: `numbers`, `questions`, `reference`, `restricted`, `repeats`, `timed`
        - ``"piantadosi2010"``: `sets`, `concepts`
        - ``"shepard"``: `types`, `blocks`
        - ``"five-four"``: `blocks`, `test_blocks`
    **options
        The design's options. Every design also takes `subjects` (the number of subjects) and
        `seed`. The command ``cogfit datasets`` prints the defaults.

    Returns
    -------
    Table
        The trials, for `cogfit.simulate`, `cogfit.prior_predictive` or `cogfit.recover`.

    Raises
    ------
    InputError
        If `name` or an option is unknown, or a value is out of range.

    Examples
    --------
    >>> import cogfit
    >>> trials = cogfit.design("comparison", subjects=2, numbers=[1, 2, 3], repeats=1)
    >>> len(trials), trials.answered
    (24, False)
    """
    require_known("design", [name], DESIGNS)
    entry = DESIGNS[name]
    require_known(f"option of the design {name}", options, entry.defaults)
    return replace(entry.factory(**options), name=name)


def replicate_subjects(table: Table, subject_count: int) -> Table:
    """Copy the subjects of `table` until there are `subject_count`, cycling through conditions."""
    if "subject" not in table:
        table = table.assign(subject=make_categorical(np.ones(len(table), dtype=int)))
    first_rows = table.rows.drop_duplicates("subject")
    if not 0 < subject_count * table.trials / len(first_rows) <= MAX_TRIALS:
        raise InputError(f"{subject_count:,} subjects must give from 1 to {MAX_TRIALS:,} trials.")
    conditions = first_rows["condition"] if "condition" in table else np.zeros(len(first_rows))
    groups = [group.tolist() for _, group in first_rows["subject"].groupby(conditions, sort=False)]
    interleaved_subjects = chain.from_iterable(zip(*map(cycle, groups), strict=True))
    originals = list(islice(interleaved_subjects, subject_count))
    copies = pd.DataFrame({"subject": originals, "copy": range(1, subject_count + 1)})

    def copy_rows(rows: pd.DataFrame) -> pd.DataFrame:
        if "subject" not in rows:
            return rows
        merged = copies.merge(rows.astype({"subject": str}), on="subject")
        return merged.assign(subject=make_categorical(merged["copy"])).drop(columns="copy")

    extras = {name: copy_rows(rows) for name, rows in table.extras.items()}
    rows = copy_rows(table.rows.assign(**{ROW_INDEX: np.arange(len(table))}))
    original_indices = rows.pop(ROW_INDEX).to_numpy()
    spare = table.spare.check_alignment(table.rows).select_rows(original_indices, rows)
    resized = replace(table, rows=rows, extras=extras, spare=spare)
    # `subset` removes the levels that no copied row has.
    return resized.subset(np.ones(len(resized), dtype=bool))
