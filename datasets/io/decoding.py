"""Turn the bytes of a text file, which may be compressed with gzip, into a string."""

import codecs
import gzip
from contextlib import suppress
from pathlib import Path

import charset_normalizer

from cogfit.utils.errors import InputError

MAX_TEXT_BYTES = 500 * 2**20
# In order of precedence. Other 8-bit encodings cannot be told apart in a table of short cells.
DETECTED_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
# The leading bytes of formats that are not text tables, for error messages.
SIGNATURES = {
    b"PK\x03\x04": "a ZIP archive, or an office document",
    b"\xd0\xcf\x11\xe0": "a binary Microsoft Office or E-Prime (.edat) file",
    b"MATLAB 5": "a MATLAB file",
    b"MATLAB 7": "a MATLAB file",
    b"\x89HDF": "an HDF5 or netCDF file",
    b"%PDF": "a PDF document",
    b"\x89PNG": "a PNG image",
    b"\xff\xd8\xff": "a JPEG image",
    b"SQLite format": "an SQLite database",
    b"\x1f\x8b": "a gzip archive",
    b"{\\rtf": "an RTF document",
    b"<?xml": "an XML document",
    b"<!DOCTYPE": "an HTML page",
    b"<html": "an HTML page",
    **{bytes([0x80, protocol]): "a Python pickle, such as .psydat" for protocol in range(2, 6)},
}


def identify_format(content: bytes) -> str | None:
    """Name the format that `content` starts with, if it is in `SIGNATURES`."""
    if content.startswith(b"PK") and b"opendocument" in content[:200]:
        return "an OpenDocument file"
    return next((name for start, name in SIGNATURES.items() if content.startswith(start)), None)


def make_format_error(path: Path, description: str) -> InputError:
    return InputError(
        f"{path} is {description}, not a table that cogfit reads. Export its trials as CSV, or "
        "give the file the extension of its format."
    )


def read_bytes(path: Path) -> bytes:
    """Read and decompress at most one byte more than `MAX_TEXT_BYTES`."""
    if path.suffix.lower() != ".gz":
        return path.read_bytes()
    with gzip.open(path) as file:
        return file.read(MAX_TEXT_BYTES + 1)


def read_text(path: Path, encoding: str | None) -> tuple[str, str]:
    """Return the text of `path`, and its encoding. `encoding` may list several, as `A,B`."""
    content = read_bytes(path)
    if description := identify_format(content):
        raise make_format_error(path, description)
    encoding = encoding or _detect_encoding(path, content)
    if "," in encoding:
        lines = enumerate(content.splitlines(keepends=True), 1)
        text = "".join(_decode_bytes(path, line, encoding, number) for number, line in lines)
    else:
        text = _decode_bytes(path, content, encoding, 1)
    if "\0" in text:
        line_number = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(
            f"{path} is a binary file, not text: line {line_number} has a NUL byte. Export its "
            "trials as CSV or, if it is UTF-16 with no byte-order mark, use --encoding utf-16-le."
        )
    if text.lstrip("\ufeff").startswith("*** Header Start ***"):
        raise make_format_error(path, "an E-Prime log (E-Recovery and E-DataAid convert it)")
    if "," not in encoding and not is_unicode(encoding):
        _reject_utf8_lines(path, content, encoding)
    return text.replace("\ufeff", ""), encoding


def is_unicode(encoding: str) -> bool:
    return all(codecs.lookup(name).name.startswith("utf") for name in encoding.split(","))


def _detect_encoding(path: Path, content: bytes) -> str:
    # An infinite threshold accepts any text that decodes, however unlike prose it is.
    matches = charset_normalizer.from_bytes(
        content, cp_isolation=DETECTED_ENCODINGS, threshold=float("inf"), preemptive_behaviour=False
    )
    if not matches:
        raise InputError(
            f"{path} is a binary file, or text in neither Unicode nor Windows-1252. Export its "
            "trials as CSV, or name its encoding, as in --encoding shift-jis."
        )
    return min((match.encoding for match in matches), key=DETECTED_ENCODINGS.index)


def _decode_bytes(path: Path, content: bytes, encodings: str, line_number: int) -> str:
    """Decode with the first of `encodings` that fits. `content` starts at `line_number`."""
    for encoding in encodings.split(","):
        try:
            return content.decode(encoding)
        except UnicodeDecodeError as error:
            offset = error.start
    line_number += content.count(b"\n", 0, offset)
    raise InputError(
        f"{path}, line {line_number}: the text is not in {encodings}. Name its encoding, as in "
        "--encoding cp1252, or --encoding utf-8,cp1252 if lines differ."
    )


def _reject_utf8_lines(path: Path, content: bytes, encoding: str) -> None:
    """Raise if a file in an 8-bit encoding has UTF-8 lines, which would spell a name twice."""
    for number, line in enumerate(content.splitlines(), 1):
        with suppress(UnicodeDecodeError):
            if not line.decode().isascii():
                raise InputError(
                    f"{path}, line {number} is in UTF-8, and the file is read as {encoding}. To "
                    f"read each line in the first encoding that fits, use --encoding "
                    f"utf-8,{encoding} (in Python, encoding='utf-8,{encoding}')."
                )
