"""The commands. Each imports its numerical dependencies when it runs, so that --help is fast."""

import gc
import os
import runpy
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click
from click.core import ParameterSource

import cogfit
from cogfit.cli import options
from cogfit.cli.cache import manage_caches
from cogfit.cli.check import check_data
from cogfit.cli.options import NamedValues, SamplingOptions, TheoryOptions
from cogfit.cli.output_checks import (
    FIT_TABLES,
    RECOVERY_TABLES,
    SUBJECT_TABLES,
    list_comparison_tables,
    list_sources,
    prepare_output,
)
from cogfit.cli.reproductions import REPRODUCTIONS

if TYPE_CHECKING:
    from cogfit.datasets.table import Table
    from cogfit.models.theory import Theory


class _ErrorReportingGroup(click.Group):
    """Reports an `InputError` or `OSError` as a message, without a traceback."""

    def invoke(self, context: click.Context) -> object:
        try:
            return super().invoke(context)
        except BrokenPipeError:
            raise
        except (ValueError, OSError) as error:
            if not isinstance(error, cogfit.InputError | OSError):
                raise
            raise click.ClickException(str(error)) from error


@click.group(cls=_ErrorReportingGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="cogfit")
@click.option(
    "--plugin",
    "plugin_paths",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False),
    help="Run this Python file first, so that --model knows its theories.",
)
def main(plugin_paths: tuple[str, ...]) -> None:
    """Fit Bayesian cognitive models to human data, compare them, and see where they fail.

    DATA is a name from `cogfit datasets`, one or more files, or a directory.
    """
    os.environ["MPLBACKEND"] = "agg"
    # Imports and plots allocate millions of long-lived objects, so collect garbage less often.
    gc.set_threshold(100_000)
    # The encoding of a pipe on Windows cannot represent every character of a label.
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    for path in plugin_paths:
        runpy.run_path(path)


def _prepare_theories(table: Table, theory_options: TheoryOptions) -> list[Theory]:
    """Print the table's summary, build the theories, and validate them before any sampling."""
    from cogfit.models.configuration import configure_theories

    click.echo(table, err=True)
    shared_options = dict(theory_options.get("options", {}))
    if theory_options["pooled"]:
        shared_options["pooled"] = True
    if theory_options["correlate"]:
        shared_options["correlate"] = True
    theories = configure_theories(
        theory_options["texts"],
        table,
        shared_options,
        fix=theory_options.get("fix", {}),
        priors=theory_options.get("priors", {}),
        vary=theory_options.get("vary", {}),
        formulas=theory_options.get("formulas", ()),
    )
    for theory in theories:
        theory.describe(table)
    return theories


def _print_result(summary: object, report_path: Path) -> None:
    click.echo(f"\n{summary}\n\nReport: {report_path}")


@main.command("compare")
@options.data
@options.theories
@options.output_directory
@options.seed
@click.option("--by-subject", is_flag=True, help="Also say who follows which theory.")
@click.option("--cross-validate", "by", metavar="COLUMN", help="Also refit without its levels.")
@click.option("--folds", default=10, show_default=True, help="Maximum number of folds.")
@click.option(
    "--outcome",
    type=click.Choice(["fitted", "choice"]),
    default="fitted",
    show_default=True,
    help="Score what each theory was fitted to, or the choices alone.",
)
@options.plot_by
@options.scheduler
@options.reading
@options.sampling
def compare_theories(
    data: tuple[str, ...],
    theories: TheoryOptions,
    output_directory: Path,
    seed: int,
    by_subject: bool,
    by: str | None,
    folds: int,
    outcome: Literal["fitted", "choice"],
    plot_by: list[list[str]],
    scheduler: str | None,
    reading: NamedValues,
    sampling: SamplingOptions,
) -> None:
    """Fit rival theories, and say which predicts better."""
    from cogfit.analyses.plots.by_columns import define_report_plots
    from cogfit.analyses.reports.saving import save_fits_on_error
    from cogfit.datasets.sources import open_data
    from cogfit.inference.comparison.ranking import require_comparable_theories
    from cogfit.inference.jobs import open_cluster
    from cogfit.inference.subjects.scores import require_subjects

    folds_source = click.get_current_context().get_parameter_source("folds")
    if not by and folds_source is not ParameterSource.DEFAULT:
        raise click.UsageError("--folds needs --cross-validate COLUMN.")
    if by_subject and outcome == "choice":
        raise click.UsageError(
            "--by-subject scores what the theories were fitted to. To score the choices of new "
            "subjects, use --outcome choice with --cross-validate subject."
        )
    table = open_data(data, reading)
    rivals = _prepare_theories(table, theories)
    require_comparable_theories(rivals, table, outcome)
    define_report_plots(rivals, [table], plot_by)
    table_names = [*FIT_TABLES, *list_comparison_tables("comparison", table)]
    if by_subject:
        require_subjects(table)
        table_names += SUBJECT_TABLES
    if by:
        table_names += list_comparison_tables("cross_validation", table)
    sources = list_sources(table, data, reading)
    prepare_output(output_directory, table.source_paths, sources, table_names)
    fits: list[cogfit.Fit] = []
    with save_fits_on_error(fits, output_directory), open_cluster(scheduler) as executor:
        cross_validation = None
        if by:
            cross_validation = cogfit.cross_validate(
                rivals,
                table,
                by=by,
                folds=folds,
                outcome=outcome,
                seed=seed,
                executor=executor,
                **sampling,
            )
            click.echo(f"\nCross-validation by {by}\n{cross_validation}")
        for theory in rivals:
            fits.append(cogfit.fit(theory, table, seed=seed, **sampling))
        if by_subject:
            comparison = cogfit.compare_subjects(fits, executor=executor)
        else:
            comparison = cogfit.compare(fits, outcome=outcome, executor=executor)
    report_path = cogfit.report(
        comparison, output_directory, cross_validation=cross_validation, plot_by=plot_by
    )
    _print_result(comparison, report_path)


@main.command("fit")
@options.data
@options.theories
@options.output_directory
@options.seed
@options.plot_by
@options.reading
@options.sampling
def fit_theory(
    data: tuple[str, ...],
    theories: TheoryOptions,
    output_directory: Path,
    seed: int,
    plot_by: list[list[str]],
    reading: NamedValues,
    sampling: SamplingOptions,
) -> None:
    """Fit one theory."""
    from cogfit.analyses.plots.by_columns import define_report_plots
    from cogfit.datasets.sources import open_data

    if len(theories["texts"]) > 1:
        raise click.UsageError("fit takes one --model. For several, use `cogfit compare`.")
    table = open_data(data, reading)
    (theory,) = _prepare_theories(table, theories)
    define_report_plots([theory], [table], plot_by)
    sources = list_sources(table, data, reading)
    prepare_output(output_directory, table.source_paths, sources, FIT_TABLES)
    fit = cogfit.fit(theory, table, seed=seed, **sampling)
    _print_result(fit, cogfit.report(fit, output_directory, plot_by=plot_by))


@main.command("report")
@click.argument("fit_paths", nargs=-1, required=True, metavar="FIT.nc...")
@options.output_directory
@options.plot_by
def report_fits(
    fit_paths: tuple[str, ...], output_directory: Path, plot_by: list[list[str]]
) -> None:
    """Report on saved fits, and compare them if there are several."""
    fits = [cogfit.load(path) for path in fit_paths]
    prepare_output(output_directory, fit_paths)
    click.echo(f"Report: {cogfit.report(fits, output_directory, plot_by=plot_by)}")


@main.command("reproduce")
@click.argument("paper", type=click.Choice(list(REPRODUCTIONS)))
@options.output_directory
@options.seed
def reproduce_paper(paper: str, output_directory: Path, seed: int) -> None:
    """Redo a paper's analyses, and test its claims."""
    prepare_output(output_directory)
    report = REPRODUCTIONS[paper].run(seed)
    _print_result(report.conclusion, report.write(output_directory))


@main.command("simulate")
@options.data
@options.theories
@click.option(
    "--out", "output_path", required=True, type=Path, metavar="FILE.csv", help="The file to write."
)
@click.option("--subjects", type=int, help="The number of simulated subjects.")
@options.true_values
@options.design
@options.seed
@options.reading
def simulate_responses(
    data: tuple[str, ...],
    theories: TheoryOptions,
    output_path: Path,
    subjects: int | None,
    values: NamedValues,
    design: NamedValues,
    seed: int,
    reading: NamedValues,
) -> None:
    """Simulate responses to a built-in design, or to the trials of DATA."""
    from cogfit.analyses.reports.output import reject_input_directory
    from cogfit.datasets.io.writing import write_table
    from cogfit.datasets.sources import open_design

    if len(theories["texts"]) > 1:
        raise click.UsageError("simulate takes one --model.")
    if subjects is not None:
        if "subjects" in design:
            raise click.UsageError("Give either --subjects or --design subjects=N.")
        design = {"subjects": subjects, **design}
    table = open_design(data, reading, design, seed)
    reject_input_directory(output_path.parent, list_sources(table, data, reading))
    (theory,) = _prepare_theories(table, theories)
    simulated = cogfit.simulate(theory, table, values=values, seed=seed)
    paths = write_table(simulated, output_path)
    click.echo("\n".join([*simulated.notes, *(f"Wrote {path}" for path in paths)]))


@main.command("recover")
@options.data
@options.theories
@options.output_directory
@click.option("--subjects", type=int, multiple=True, help="A sample size to try. Give several.")
@click.option("--datasets", default=50, show_default=True, help="For each theory and size.")
@options.true_values
@options.design
@options.seed
@options.scheduler
@options.reading
@options.sampling
def run_recovery(
    data: tuple[str, ...],
    theories: TheoryOptions,
    output_directory: Path,
    subjects: tuple[int, ...],
    datasets: int,
    values: NamedValues,
    design: NamedValues,
    seed: int,
    scheduler: str | None,
    reading: NamedValues,
    sampling: SamplingOptions,
) -> None:
    """Can this design recover parameters, and tell theories apart?"""
    from cogfit.datasets.sources import open_design
    from cogfit.inference.jobs import open_cluster

    table = open_design(data, reading, design, seed)
    rivals = _prepare_theories(table, theories)
    table_names = [*RECOVERY_TABLES, "confusion.csv"] if len(rivals) > 1 else RECOVERY_TABLES
    sources = list_sources(table, data, reading)
    prepare_output(output_directory, table.source_paths, sources, table_names)
    with open_cluster(scheduler) as executor:
        recovery = cogfit.recover(
            rivals,
            table,
            datasets=datasets,
            subjects=subjects,
            values=values,
            seed=seed,
            executor=executor,
            **sampling,
        )
    _print_result(recovery, cogfit.report(recovery, output_directory))


@main.command("datasets")
def list_datasets() -> None:
    """List the data sets, with citations and terms, and the built-in designs."""
    from cogfit.datasets.catalog.registry import DATASET_NAMES, get_source
    from cogfit.datasets.designs.registry import describe_designs

    descriptions = [str(get_source(name)) for name in DATASET_NAMES]
    click.echo("\n\n".join([*descriptions, describe_designs()]))


@main.command("models")
@click.argument("name", required=False)
def describe_theories(name: str | None) -> None:
    """List the theories, or show the options, parameters and priors of one."""
    from cogfit.models.overview import format_details, format_overview

    click.echo(format_details(name) if name else format_overview())


main.add_command(check_data)
main.add_command(manage_caches)
