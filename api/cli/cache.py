"""`cogfit cache`: list and delete what cogfit keeps on disk."""

import os
from contextlib import suppress
from pathlib import Path

import click


@click.group("cache")
def manage_caches() -> None:
    """Show or clear the caches of fits, prepared arrays and compiled code."""


@manage_caches.command("info")
def print_info() -> None:
    """List each cache with its size and directory."""
    from cogfit.models.kernel.cache_directories import list_cache_directories

    rows = [(item.title, item.list_files(), item.path) for item in list_cache_directories()]
    rows.append(("downloaded data", _list_downloads(), _get_data_directory()))
    click.echo(f"{'cache':<16}{'files':>7}{'size':>11}  directory")
    for title, files, directory in rows:
        size = _format_size(sum(map(_get_size, files)))
        click.echo(f"{title:<16}{len(files):>7,}{size:>11}  {directory}")


@manage_caches.command("clear")
@click.option("--downloads", is_flag=True, help="Also delete public data sets, if downloaded.")
def clear_caches(downloads: bool) -> None:
    """Delete the cache files that cogfit wrote and can rebuild. Other files are kept."""
    from cogfit.models.kernel.cache_directories import list_cache_directories

    if downloads and os.environ.get("COGFIT_DATA"):
        raise click.UsageError(
            f"COGFIT_DATA is set to {_get_data_directory()}, and cogfit deletes no data there. "
            "Omit --downloads."
        )
    files = [path for directory in list_cache_directories() for path in directory.list_files()]
    if downloads:
        files += _list_downloads()
    deleted_sizes = []
    errors = []
    for path in files:
        size = _get_size(path)
        try:
            path.unlink(missing_ok=True)
        except OSError as error:
            errors.append(error)
        else:
            deleted_sizes.append(size)
    click.echo(f"Deleted {len(deleted_sizes):,} file(s), {_format_size(sum(deleted_sizes))}.")
    if errors:
        raise click.ClickException(
            f"Could not delete {len(errors):,} file(s), such as {errors[0].filename} "
            f"({errors[0].strerror}). Check the permissions of its directory."
        )


def _list_download_paths() -> list[Path]:
    from cogfit.datasets.catalog.registry import PUBLIC_DATASETS, get_source

    return [
        get_source(name).get_path(file)
        for name in PUBLIC_DATASETS
        for file in get_source(name).files
    ]


def _list_downloads() -> list[Path]:
    return [path for path in _list_download_paths() if path.is_file()]


def _get_data_directory() -> Path:
    return Path(os.path.commonpath(_list_download_paths()))


def _get_size(path: Path) -> int:
    # Another process may have removed the file since it was listed.
    with suppress(OSError):
        return path.stat().st_size
    return 0


def _format_size(byte_count: int) -> str:
    return f"{byte_count / 1e6:,.1f} MB"
