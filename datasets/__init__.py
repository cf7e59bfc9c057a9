"""Validated tables of trials, from users' files, the catalog of public data, or a design."""

from cogfit.datasets.catalog.registry import load
from cogfit.datasets.io.reading import read
from cogfit.datasets.quality import summarize_subjects
from cogfit.datasets.table import Table
from cogfit.utils.errors import InputError

__all__ = ["InputError", "Table", "load", "read", "summarize_subjects"]
