"""Download public files once from a pinned URL, and verify their checksums on every use."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from cogfit.utils.errors import InputError

TIMEOUT_SECONDS = 30


class DownloadError(InputError):
    """A public file cannot be downloaded, or has the wrong checksum."""


@dataclass(frozen=True)
class DatasetSource:
    """The provenance and terms of use of a data set. `files` maps names to SHA-256 checksums.

    The files are stored in `directory`, which defaults to `name`.
    """

    name: str
    description: str
    citation: str
    terms: str
    url: str
    files: Mapping[str, str]
    directory: str = ""

    def __str__(self) -> str:
        return f"{self.name}: {self.description}\n  Cite: {self.citation}\n  Terms: {self.terms}"

    def get_path(self, file: str) -> Path:
        """Return the local path of `file`, whether or not it has been downloaded."""
        # Deferred, since that module imports pooch.
        from cogfit.utils.cache.directory import get_cache_directory

        data_directory = Path(os.environ.get("COGFIT_DATA") or get_cache_directory() / "data")
        return data_directory / (self.directory or self.name) / file

    def fetch(self, file: str) -> Path:
        """Return the local path of `file` after verifying it, downloading it if it is absent."""
        # Deferred, since it is slow to import and only public data sets need it.
        import pooch

        path = self.get_path(file)
        url = self.url + file
        checksum = self.files[file]
        if path.exists():
            if pooch.file_hash(str(path)) != checksum:
                raise DownloadError(
                    f"{path} is not the published file: its checksum differs. "
                    "Move or delete it, and it will be downloaded again."
                )
            return path
        downloader = pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS)
        try:
            pooch.retrieve(url, checksum, file, path.parent, downloader=downloader)
        except (OSError, ValueError) as error:
            reason = "its checksum differs" if type(error) is ValueError else type(error).__name__
            raise DownloadError(
                f"Could not download {file} ({reason}). Get it from {url} and save it as {path}, "
                f"or set COGFIT_DATA to a directory that contains {path.parent.name}/{file}."
            ) from error
        return path
