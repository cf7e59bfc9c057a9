"""A report, and its output as HTML, PNG, CSV and netCDF files."""

import os
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import matplotlib.pyplot as plt
import pandas as pd

from cogfit.analyses.reports.claims import Claim, tabulate_claims
from cogfit.analyses.reports.methods import format_methods, list_references
from cogfit.analyses.reports.output import stage_output_directory
from cogfit.analyses.reports.parts import Listing, Panel
from cogfit.analyses.reports.saving import save_fits, save_fits_on_error
from cogfit.datasets.io.writing import write_csv
from cogfit.datasets.table import WARNING_PREFIX
from cogfit.inference.fit import Fit

MAX_DISPLAYED_ROWS = 60


@dataclass(frozen=True, eq=False, kw_only=True)
class Report:
    """`notes` describe the data. `fits` are saved, and described in the methods."""

    title: str
    conclusion: str
    notes: Sequence[str] = ()
    claims: Sequence[Claim] = ()
    parts: Sequence[Panel | Listing] = ()
    fits: Sequence[Fit] = ()
    methods: str = ""
    citations: Sequence[str] = ()

    @property
    def panels(self) -> list[Panel]:
        return [part for part in self.parts if isinstance(part, Panel)]

    @property
    def listings(self) -> list[Listing]:
        return [part for part in self.parts if isinstance(part, Listing)]

    def write(self, output_directory: str | os.PathLike[str]) -> Path:
        """Write all files, and return the page's path. Existing results move to `earlier/`."""
        claims = tabulate_claims(self.claims)
        with (
            save_fits_on_error(self.fits, output_directory),
            stage_output_directory(Path(output_directory)) as staging_directory,
        ):
            save_fits(self.fits, staging_directory)
            for listing in self.listings:
                write_csv(listing.table, staging_directory / f"{listing.name}.csv")
            if self.claims:
                write_csv(claims, staging_directory / "claims.csv")
            images = []
            for panel in self.panels:
                path = staging_directory / f"{panel.name}.png"
                panel.figure.savefig(path, dpi=130)
                plt.close(panel.figure)
                images.append(b64encode(path.read_bytes()).decode())
            (staging_directory / "report.html").write_text(
                self._render_page(images, claims), encoding="utf-8"
            )
        return Path(output_directory) / "report.html"

    def _render_page(self, images: list[str], claims: pd.DataFrame) -> str:
        environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
        environment.filters["cell"] = _format_cell
        source = (
            files("cogfit.analyses.reports")
            .joinpath("report.html.jinja")
            .read_text(encoding="utf-8")
        )
        return environment.from_string(source).render(
            report=self,
            claims=claims,
            figures=zip(self.panels, images, strict=True),
            warning_prefix=WARNING_PREFIX,
            max_rows=MAX_DISPLAYED_ROWS,
            methods=" ".join([self.methods, format_methods(self.fits)]).strip(),
            references=sorted({*self.citations, *list_references(self.fits)} - {""}),
        )


def _format_cell(value: Any, column: str) -> str:
    if pd.isna(value):
        return ""
    if pd.api.types.is_bool(value):
        return "yes" if value else "no"
    if not pd.api.types.is_float(value):
        return str(value)
    return format(value, _get_format_spec(value, column)).replace("-", "−")


def _get_format_spec(value: float, column: str) -> str:
    if str(column).startswith(("elpd", "diff_", "subject_diff", "p_loo")):
        return ",.1f"
    if column == "r_hat":
        return ".3f"
    return ",.0f" if abs(value) >= 1000 else ".3g"
