"""Checks of a command's output directory, which run before any sampling."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from cogfit.cli.options import NamedValues

if TYPE_CHECKING:
    from cogfit.datasets.table import Table

# The tables that a command always writes. An input file with such a name is rejected before
# sampling. Any other result whose name collides with an input file gets a numbered name.
FIT_TABLES = ("parameters.csv", "priors.csv", "prior_sensitivity.csv", "predictive_checks.csv")
SUBJECT_TABLES = ("subject_probabilities.csv", "population_shares.csv", "subject_scores.csv")
RECOVERY_TABLES = ("recovery.csv", "estimates.csv")


def prepare_output(
    output_directory: Path,
    input_paths: Iterable[str] = (),
    sources: Iterable[str] = (),
    table_names: Iterable[str] = (),
) -> None:
    """Protect the plugins and `input_paths` until the command ends, and check the directory."""
    from cogfit.analyses.reports import output

    context = click.get_current_context()
    plugin_paths = context.find_root().params["plugin_paths"]
    context.with_resource(output.protect_input_files([*plugin_paths, *input_paths]))
    output.reject_input_directory(output_directory, sources)
    output.reject_output_collisions(output_directory, {"report.html", *table_names})
    output.require_writable(output_directory)


def list_sources(table: Table, data: Sequence[str], reading: NamedValues) -> list[str]:
    """List the paths given as DATA and --items. The name of a data set or design is not a path."""
    return [*data, *reading.get("items", ())] if table.source_paths else []


def list_comparison_tables(stem: str, table: Table) -> list[str]:
    columns = [column for column in ("condition", "subject", "concept") if column in table]
    return [f"{stem}.csv", *(f"{stem}_by_{column}.csv" for column in columns)]
