"""Saving fits to an output directory, also when the report fails."""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from cogfit.analyses.reports.output import (
    is_input_file,
    protect_input_files,
    stage_output_directory,
)
from cogfit.inference.fit import Fit, load
from cogfit.utils.errors import InputError


def make_file_names(names: Iterable[str]) -> list[str]:
    """Make distinct file stems that are valid on any file system."""
    stems: list[str] = []
    for name in names:
        stem = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:80] or "fit"
        is_reserved = re.fullmatch(r"con|prn|aux|nul|(com|lpt)\d", stem)
        stems.append(f"{stem}_{len(stems) + 1}" if stem in stems or is_reserved else stem)
    return stems


def save_fits(fits: Sequence[Fit], staging_directory: Path) -> None:
    """Save `fits`, except those that were loaded from their own output path."""
    for fit, stem in zip(fits, make_file_names(fit.name for fit in fits), strict=True):
        published_path = staging_directory.parent / f"{stem}.nc"
        if not (is_input_file(published_path) and _is_saved_copy(published_path, fit)):
            fit.save(staging_directory / published_path.name)


def _is_saved_copy(path: Path, fit: Fit) -> bool:
    with suppress(InputError):
        saved = load(path)
        return saved.name == fit.name and saved.posterior.equals(fit.posterior)
    return False


@contextmanager
def save_fits_on_error(
    fits: Sequence[Fit], output_directory: str | os.PathLike[str]
) -> Iterator[None]:
    """If the block fails or is interrupted, save the current contents of `fits` to `rescued/`.

    Within the block, the source files of their tables are protected.
    """
    with protect_input_files({path for fit in fits for path in fit.data.source_paths}):
        try:
            yield
        except BaseException:
            if fits:
                rescue_directory = Path(output_directory, "rescued")
                # A failure to save must not replace the original exception.
                with suppress(InputError):
                    with stage_output_directory(rescue_directory) as staging_directory:
                        save_fits(fits, staging_directory)
                    print(f"The finished fits were saved in {rescue_directory}", file=sys.stderr)
            raise
