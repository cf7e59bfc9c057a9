"""The command that shows how data are read, and checks their quality."""

import click

from cogfit.cli import options
from cogfit.cli.options import NamedValues

MAX_SUMMARY_ROWS = 1000


@click.command("check")
@options.data
@options.reading
def check_data(data: tuple[str, ...], reading: NamedValues) -> None:
    """Show how DATA is understood, and its quality by subject, without fitting."""
    from cogfit.datasets.quality import summarize_subjects
    from cogfit.datasets.sources import open_data

    table = open_data(data, reading)
    first_rows = table.rows.head(8).to_string(index=False, max_cols=16)
    summary = summarize_subjects(table).to_string(
        index=False, max_rows=MAX_SUMMARY_ROWS, na_rep="", float_format="{:.3f}".format
    )
    click.echo(f"{first_rows}\n\n{summary}\n\n{table}")
